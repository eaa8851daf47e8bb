import type { Proposal, Snapshot } from "../../protocol/preemption-snapshot.ts";
import { preemptionPolicyOf } from "../policies/preemption/registry.ts";
import { packEvictions } from "./planning/evictions.ts";
import { Round } from "./planning/round.ts";

/** One round of preemption, as the pool runs it. */
export function planRound(snapshot: Snapshot): Proposal {
  const round = new Round(snapshot);
  const outcome = preemptionPolicyOf(snapshot.settings).plan(round, snapshot);
  const ideal = round.totals.flatMap((_, at) => round.queues.flatMap(({ shares }) => shares[at]?.ideal ?? []));
  const spared = round.nodes.flatMap(({ containers }) =>
    containers.filter(({ isWarned, isTaken }) => isWarned && !isTaken),
  );
  return {
    ...outcome,
    evictions: packEvictions(outcome.evictions),
    spared: Float64Array.from(spared, ({ id }) => id),
    ideal: Float64Array.from(ideal),
  };
}
