import type { PreemptionPlan, Victim } from "../../src/protocol/preemption.ts";
import type { Proposal } from "../../src/protocol/preemption-snapshot.ts";
import type { ClusterState } from "../../src/scheduling/cluster-state.ts";
import type { Container } from "../../src/scheduling/jobs/job.ts";
import { unpackEvictions } from "../../src/scheduling/preemption/planning/evictions.ts";
import { resolve } from "../../src/scheduling/preemption/review.ts";
import type { SnapshotTables } from "../../src/scheduling/preemption/snapshot-tables.ts";
import { explain } from "./preemptor-notices.ts";

const MOST_LISTED = 1000;

export function planView(state: ClusterState, tables: SnapshotTables, { evictions }: Proposal): PreemptionPlan {
  const { policy, observeOnly, graceMs } = state.config.preemption;
  const victimView = ({ id, job, node, shape, grantedAt }: Container, forJob: number, reason?: string): Victim => ({
    container: id,
    job: job.id,
    user: job.info.user,
    queue: job.info.queue,
    node: node.name,
    resources: shape.resources,
    grantedAt,
    forJob,
    forQueue: state.jobs.get(forJob)?.info.queue,
    reason,
  });
  const planned = [...unpackEvictions(evictions)].flatMap((eviction) => {
    const checked = resolve(state, tables, eviction);
    return checked?.victims.map((victim) => ({ victim, checked })) ?? [];
  });
  return {
    policy,
    observeOnly,
    graceMs,
    counts: { victims: planned.length, warned: tables.warned.size },
    victims: planned
      .slice(0, MOST_LISTED)
      .map(({ victim, checked }) => victimView(victim, checked.ask.job.id, explain(checked))),
    warned: [...tables.warned].slice(0, MOST_LISTED).map((victim) => victimView(victim, victim.reclaimedFor?.job ?? 0)),
  };
}
