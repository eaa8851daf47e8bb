import type { UsageReport } from "../../api/usage.ts";
import type { JobId } from "../../model/ids.ts";
import type { ContainerView, QueueStay } from "../../protocol/job-views.ts";
import type { UsageQuery } from "../../protocol/usage-report.ts";
import type { ClusterAccess } from "../cluster/cluster-access.ts";
import { wasCutShort } from "../history/cut-short.ts";
import { type Tenure, UsageTotals } from "./usage-totals.ts";

/** One for each size that the container has had, in each queue. One that still runs counts up to `now`. */
export function tenuresOf(container: ContainerView, name: string, now: number): Tenure[] {
  const { job, user = "", queue = "", end, earlier = [], earlierQueues } = container;
  // A master's container is held from its grant, whether or not anything is launched in it.
  let from = container.ask ? container.grantedAt : (container.startedAt ?? container.grantedAt);
  const shared = {
    job,
    container: container.id,
    name,
    user,
    queue,
    wasted: wasCutShort(end),
    killedForMemory: end?.reason === "memory",
  };
  const tenures = [...earlier, { resources: container.resources, until: end?.at ?? now }].map(
    ({ resources, until }) => {
      const tenure = {
        ...shared,
        resources,
        from,
        to: Math.max(from, until),
        use: earlier.length === 0 ? end?.use : undefined,
      };
      from = tenure.to;
      return tenure;
    },
  );
  return earlierQueues ? tenures.flatMap((tenure) => splitByQueue(tenure, earlierQueues)) : tenures;
}

/** CPU time is measured only for the whole, so each queue gets its share by time. */
function splitByQueue(whole: Tenure, earlierQueues: QueueStay[]): Tenure[] {
  const parts: Tenure[] = [];
  let { from } = whole;
  for (const { queue, until } of [...earlierQueues, { queue: whole.queue, until: whole.to }]) {
    const to = Math.min(until, whole.to);
    if (to <= from) continue;
    const share = (to - from) / (whole.to - whole.from);
    const use = whole.use && { ...whole.use, cpuSeconds: whole.use.cpuSeconds * share };
    parts.push({ ...whole, queue, from, to, use });
    from = to;
  }
  return parts.length > 0 ? parts : [whole];
}

/** Sums the containers that have ended and those that still run. */
export async function usageOf({ caller, layout, history }: ClusterAccess, query: UsageQuery): Promise<UsageReport> {
  const replies = await Promise.all(layout.jobShards.map((shard) => caller.ask(shard, "jobs.containers", {})));
  await history.catchUp();
  const recent = new Map(replies.flatMap(({ containers }) => containers).map((container) => [container.id, container]));
  const names = new Map<JobId, string>(replies.flatMap((reply) => reply.names));
  const totals = new UsageTotals(query);
  const now = Date.now();
  const add = (container: ContainerView): void => {
    const { job } = container;
    if (query.by === "job" && !names.has(job)) names.set(job, history.job(job)?.name ?? "");
    for (const tenure of tenuresOf(container, names.get(job) ?? "", now)) totals.add(tenure);
  };
  for await (const container of query.job === undefined
    ? history.containers.endedSince(query.since)
    : history.containers.of(query.job, 0)) {
    recent.delete(container.id);
    add(container);
  }
  for (const container of recent.values()) add(container);
  return totals.report();
}
