import { ownValue, type QueueConfig } from "../../src/model/queue-config.ts";
import type { QueueCounts } from "../../src/protocol/control.ts";
import { leafPathOf } from "../../src/scheduling/reservations/shares.ts";
import { type Counted, Queue } from "../queue/queue.ts";

/** An unfinished job, with the queue that admitted it and the reservation that it names. */
export interface AdmittedJob extends Counted {
  queue: Queue;
  reservation?: string;
}

/**
 * Counts the jobs in each leaf that `withShares` has put below a reservable queue. Admission knows only the queue itself,
 * so the totals of finished jobs stay there.
 */
export function reservedLeafCounts(config: QueueConfig, jobs: Iterable<AdmittedJob>): QueueCounts[] {
  const { reserved } = config;
  if (!reserved) return [];
  const leaves = new Map<string, Queue>();
  for (const job of jobs) {
    if (!ownValue(reserved, job.queue.path)) continue;
    const path = leafPathOf(config, job.queue.path, job.reservation);
    const leaf = leaves.get(path) ?? new Queue({ ...job.queue.spec, path }, undefined);
    leaves.set(path, leaf);
    leaf.count(job, 1);
  }
  return Array.from(leaves.values(), ({ path, spec, counts, totals, countsByUser }) => ({
    path,
    leaf: true,
    state: spec.state === "stopped" ? "draining" : spec.state,
    created: true,
    ...counts,
    ...totals,
    jobsByUser: Array.from(countsByUser, ([user, ofUser]) => ({ user, ...ofUser })),
  }));
}
