// What a stream of output is about: a whole job, one of its tasks, or one container.
import { HeddleError } from "../../model/errors.ts";
import type { ContainerId, JobId } from "../../model/ids.ts";
import { isFinished } from "../../model/job.ts";
import type { TaskChoice } from "../../protocol/job-queries.ts";
import type { ContainerView, JobView } from "../../protocol/jobs.ts";
import type { ClusterAccess } from "../cluster/cluster-access.ts";
import { findTask, stateOfTask } from "../jobs/tasks.ts";

const PAGE = 1000;

export interface Look {
  job: JobView;
  /** It will have no further containers or output. */
  isOver: boolean;
  /** In the order of their ids: those that were asked for, and perhaps others. */
  containers: AsyncIterable<ContainerView> | ContainerView[];
}

/** Looks at the containers that are `known`, and at all from `next` on. */
export type Subject = (known: ContainerId[], next: ContainerId) => Promise<Look>;

export function oneTask(cluster: ClusterAccess, id: JobId, choice: TaskChoice): Subject {
  return async () => {
    const found = await findTask(cluster, id, choice);
    return { job: found.job, isOver: isFinished(stateOfTask(cluster, found)), containers: found.containers };
  };
}

export function oneContainer(cluster: ClusterAccess, id: JobId, container: ContainerId): Subject {
  return async () => {
    const job = await cluster.job(id);
    const [found] = await cluster.containers(id, container, 1);
    if (found?.id !== container) throw new HeddleError("not-found", `job ${id} has no container ${container}`);
    return { job, isOver: found.end !== undefined, containers: [found] };
  };
}

export function wholeJob(cluster: ClusterAccess, id: JobId): Subject {
  return async (known, next) => {
    const job = await cluster.job(id);
    return { job, isOver: isFinished(job.state), containers: containersOf(cluster, job, known, next) };
  };
}

/**
 * The shard's containers, merged with the history's. The history is read only from the first that the shard no longer
 * has, so a task that runs for long does not make each look read all that ended after its start.
 *
 * The history is read later than the shard. So beyond the shard's highest id it may have a container whose predecessor
 * is in neither answer, and the shard is asked again before any such is given out.
 */
async function* containersOf(
  { caller, layout, history }: ClusterAccess,
  { id, state }: JobView,
  known: ContainerId[],
  next: ContainerId,
): AsyncGenerator<ContainerView> {
  let from = known.reduce((lowest, one) => Math.min(lowest, one), next);
  for (let highest = isFinished(state) ? Number.POSITIVE_INFINITY : next - 1; ; ) {
    const request = { id, from, limit: Number.MAX_SAFE_INTEGER };
    const { containers: recent } = await caller.ask(layout.jobShard(id), "job.containers", request);
    await history.catchUp();
    const onShard = new Set(recent.map((container) => container.id));
    const firstGone = known.reduce((lowest, one) => (onShard.has(one) ? lowest : Math.min(lowest, one)), next);
    const page = history.containersOf(id, Math.max(from, firstGone), PAGE);
    const pageEnd = page.at(-1)?.id ?? 0;
    highest = Math.max(highest, recent.at(-1)?.id ?? 0);
    const last = page.length < PAGE ? highest : Math.min(highest, pageEnd);
    const byId = new Map([...recent, ...page].map((container) => [container.id, container]));
    yield* [...byId.values()].filter((container) => container.id <= last).sort((a, b) => a.id - b.id);
    if (page.length < PAGE && pageEnd <= last) return;
    from = Math.max(from, last + 1);
    highest = Math.max(highest, pageEnd);
  }
}
