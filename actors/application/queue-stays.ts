import type { QueueStay } from "../../src/protocol/job-views.ts";
import type { Job } from "./job.ts";

/** They are saved with the job's progress and with each container, so their number has a bound. */
const MOST_STAYS = 64;

/** Notes that the job leaves this queue now, so that its running containers are charged there up to this moment. */
export function recordDeparture(job: Job, queue: string): void {
  let firstGrantAt = job.now;
  for (const { grantedAt } of job.containers.values()) firstGrantAt = Math.min(firstGrantAt, grantedAt);
  const stays = staysSince([...(job.progress.earlierQueues ?? []), { queue, until: job.now }], firstGrantAt);
  if (stays && stays.length > MOST_STAYS) stays.splice(shortestOf(stays, firstGrantAt), 1);
  job.progress.earlierQueues = stays;
}

export function staysSince(stays: QueueStay[] | undefined, time: number): QueueStay[] | undefined {
  const later = stays?.filter(({ until }) => until > time);
  return later?.length ? later : undefined;
}

/** Dropping a stay gives its time to the next one, and the shortest makes the smallest error. */
function shortestOf(stays: QueueStay[], since: number): number {
  const lengths = stays.map(({ until }, at) => until - (stays[at - 1]?.until ?? since));
  return lengths.indexOf(Math.min(...lengths));
}
