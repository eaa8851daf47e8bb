import { dominantShare } from "../../model/resource-vector.ts";
import type { Proposal, Snapshot } from "../../protocol/preemption-snapshot.ts";
import { planProportional } from "../policies/preemption/proportional.ts";
import { planTargeted } from "../policies/preemption/targeted.ts";
import { type Eviction, packEvictions } from "./planning/evictions.ts";
import { type Demand, Round } from "./planning/round.ts";
import type { Choice } from "./planning/victim-selection.ts";
import { Calculator } from "./planning/yarn-calculator.ts";

/** One round of preemption. With the policy off, it is what `targeted` would do. */
export function planRound(snapshot: Snapshot): Proposal {
  const round = new Round(snapshot);
  const outcome =
    snapshot.settings.policy === "proportional"
      ? outcomeOf(round, planProportional(round, new Calculator(snapshot.calculator, round.clusterTotal)))
      : { ...planTargeted(round), droppedHolds: [] };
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

function outcomeOf(
  round: Round,
  choices: Choice[],
): { evictions: Eviction[]; droppedHolds: number[]; isPartial: false } {
  const neediest = round.totals.map((_, partition) => neediestWant(round, partition));
  const evictions: Eviction[] = [];
  let last: Choice | undefined;
  for (const choice of choices.filter(({ container }) => !container.isHold && !container.isWarned)) {
    const { container, cause, taker } = choice;
    // A gang's members stay together, so that it is never warned in part.
    if (container.job.isGang && container.job === last?.container.job) evictions.at(-1)?.victims.push(container.id);
    else {
      const job = taker ?? neediest[container.node.partition]?.job;
      const beneficiary = job && { job: job.id, ask: job.wants[0]?.asks[0]?.ask ?? 0 };
      evictions.push({ cause, victims: [container.id], beneficiary, places: [] });
    }
    last = choice;
  }
  const droppedHolds = choices.filter(({ container }) => container.isHold).map(({ container }) => container.id);
  return { evictions, droppedHolds, isPartial: false };
}

/** `proportional` frees room for nobody in particular. This is who the scheduler is likely to give it to. */
function neediestWant(round: Round, partition: number): Demand | undefined {
  const served = ({ job }: Demand): number => {
    const share = job.queue.shares[partition];
    return share?.ideal.some((amount) => amount > 0) ? dominantShare(share.used, share.ideal) : Number.MAX_VALUE;
  };
  return round.wants.filter((want) => want.partition === partition).sort((a, b) => served(a) - served(b))[0];
}
