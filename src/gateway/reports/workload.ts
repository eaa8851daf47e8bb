import type { Workload } from "../../api/usage.ts";
import type { ContainerId } from "../../model/ids.ts";
import type { JobSpec } from "../../model/job.ts";
import { countReason, type TraceGroup, type TraceJob } from "../../model/trace.ts";
import type { ContainerView, JobView } from "../../protocol/job-views.ts";
import type { ClusterAccess } from "../cluster/cluster-access.ts";
import { HandOvers } from "./hand-overs.ts";

/** Runs that the cluster cut short. A replay makes its own. */
const CUT_SHORT = new Set(["preempted", "lost", "abandoned", "shutdown", "displaced", "drained", "returned"]);

/** The jobs submitted in a period, as work that a simulation can run again. It holds no command and no environment. */
export async function workloadOf(cluster: ClusterAccess, since: number, until: number): Promise<Workload> {
  const { caller, layout, history } = cluster;
  const filter = { since, until };
  const recent = await Promise.all(
    layout.jobShards.map((shard) => caller.ask(shard, "jobs.list", { filter, limit: 1_000_000 })),
  );
  await history.catchUp();
  const unfinished = new Set(recent.flatMap(({ jobs }) => jobs.map(({ id }) => id)));
  const handOvers = new HandOvers();
  for await (const job of history.jobs.find(filter)) {
    for (const container of history.containers.of(job.id, 0)) handOvers.add(container, job.submittedAt);
  }
  const handOversMs = handOvers.delaysMs();
  const skipped = new Map<string, number>();
  const jobs: TraceJob[] = [];
  for await (const job of history.jobs.find(filter)) {
    unfinished.delete(job.id);
    const groups = groupsOf(history.containers.of(job.id, 0), history.spec(job.id), handOversMs);
    if (groups.length === 0) countReason(skipped, "it ended before any task had run");
    else jobs.push(traceJob(job, history.spec(job.id), groups));
  }
  if (unfinished.size > 0) countReason(skipped, "it has not finished", unfinished.size);
  return { jobs: jobs.reverse(), skipped: [...skipped] };
}

function traceJob(job: JobView, spec: JobSpec | undefined, groups: TraceGroup[]): TraceJob {
  const limits = spec?.groups.map(({ timeLimitMs = Number.POSITIVE_INFINITY }) => timeLimitMs) ?? [];
  const longestRunMs = groups.flatMap(({ durationsMs }) => durationsMs).reduce((most, ms) => Math.max(most, ms), 0);
  const timeLimitMs = spec?.master || limits.length === 0 ? undefined : Math.max(...limits, longestRunMs);
  // A job that was held, or waited for another, comes to the scheduler only when that is over.
  const freed = job.events?.findLast(
    ({ kind, at }) => (kind === "ready" || kind === "released") && at <= (job.startedAt ?? 0),
  );
  const { user, queue, priority, gang } = job;
  return {
    user,
    queue,
    priority,
    gang,
    submitMs: freed?.at ?? job.submittedAt,
    timeLimitMs: Number.isFinite(timeLimitMs) ? timeLimitMs : undefined,
    groups,
  };
}

/** A task that was tried several times keeps its resources for all of the tries together. */
function groupsOf(
  containers: ContainerView[],
  spec: JobSpec | undefined,
  handOversMs: Map<ContainerId, number>,
): TraceGroup[] {
  const groups = new Map<string, { first: ContainerView; tasks: Map<number, number> }>();
  for (const container of containers) {
    const { group, resources, task, id, grantedAt, end } = container;
    if (!end || CUT_SHORT.has(end.reason)) continue;
    const heldMs = Math.max(0, end.at - grantedAt) + (handOversMs.get(id) ?? 0);
    const key = JSON.stringify([group, resources]);
    const { first, tasks } = groups.get(key) ?? { first: container, tasks: new Map<number, number>() };
    groups.set(key, { first, tasks: tasks.set(task, (tasks.get(task) ?? 0) + heldMs) });
  }
  return Array.from(groups.values(), ({ first: { group, resources, partition }, tasks }) => ({
    count: tasks.size,
    resources,
    partition: partition || undefined,
    throttle: spec?.groups.find(({ name }) => name === group)?.throttle,
    durationsMs: [...tasks.values()],
  }));
}
