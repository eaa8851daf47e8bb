import type { PreemptionPlan, Victim } from "../../src/protocol/preemption.ts";
import type { Proposal } from "../../src/protocol/preemption-snapshot.ts";
import type { ClusterState } from "../../src/scheduling/cluster-state.ts";
import type { Container } from "../../src/scheduling/ledger.ts";
import { unpackEvictions } from "../../src/scheduling/preemption/planning/evictions.ts";
import { resolve } from "../../src/scheduling/preemption/review.ts";
import type { Mirror } from "../../src/scheduling/preemption/snapshot-tables.ts";
import { explain } from "./preemptor-notices.ts";

const MOST_LISTED = 1000;

export function planView(state: ClusterState, mirror: Mirror, { evictions }: Proposal): PreemptionPlan {
  const { policy, observeOnly, graceMs } = state.config.preemption;
  const describe = ({ id, job, node, shape, grantedAt }: Container, forJob: number, reason?: string): Victim => ({
    ...{ container: id, job: job.id, user: job.standing.user, queue: job.standing.queue, node: node.name },
    ...{ resources: shape.resources, grantedAt, forJob, forQueue: state.jobs.get(forJob)?.standing.queue, reason },
  });
  const planned = [...unpackEvictions(evictions)].flatMap((eviction) => {
    const taking = resolve(state, mirror, eviction);
    return taking?.victims.map((victim) => ({ victim, taking })) ?? [];
  });
  return {
    ...{ policy, observeOnly, graceMs },
    counts: { victims: planned.length, warned: mirror.warned.size },
    victims: planned
      .slice(0, MOST_LISTED)
      .map(({ victim, taking }) => describe(victim, taking.ask.job.id, explain(taking))),
    warned: [...mirror.warned].slice(0, MOST_LISTED).map((victim) => describe(victim, victim.reclaimedFor?.job ?? 0)),
  };
}
