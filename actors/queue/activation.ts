import { ownValue, type QueueConfig } from "../../src/model/queue-config.ts";
import type { Reason } from "../../src/model/reasons.ts";
import { copyRank, precedes, Rank, type Ranked, SortedList } from "../../src/scheduling/common/sorted-list.ts";
import type { Queue } from "./queue.ts";
import type { QueuedJob } from "./queued-job.ts";

/** A limit on active jobs: that of a queue, or of one user in the whole cluster. */
interface ParallelLimit {
  /** With a user, `queue` is the root. */
  queue: Queue;
  user?: string;
  most: number;
}

/** The waiting jobs of one user in one leaf. The same limits apply to all, so only the first is ever tried. */
class WaitingClass implements Ranked {
  readonly rank = new Rank();
  readonly jobs = new SortedList<QueuedJob>();
  readonly limits: ParallelLimit[];
  /** The key of the line that it stands in. */
  parkedAt = UNTRIED;

  constructor(limits: ParallelLimit[]) {
    this.limits = limits;
  }
}

const UNTRIED = "";
const keyOf = ({ queue, user }: Pick<ParallelLimit, "queue" | "user">): string =>
  user === undefined ? queue.path : ` ${user}`;
const activeAt = ({ queue, user }: ParallelLimit): number =>
  (user === undefined ? queue.counts : queue.countsByUser.get(user))?.activeJobs ?? 0;
const isFull = (limit: ParallelLimit): boolean => activeAt(limit) >= limit.most;

/**
 * Lets admitted jobs become active within the limits on parallel jobs, by priority and then age.
 *
 * Trying every waiting job whenever one ends would cost as much as there are jobs. So jobs wait in classes, and a class
 * is parked at the limit that stopped it. A job that leaves opens the limits that counted it, and only the classes that
 * are parked at those are tried again.
 */
export class Activation {
  private readonly config: QueueConfig;
  private readonly classes = new Map<string, WaitingClass>();
  private readonly parked = new Map<string, SortedList<WaitingClass>>();
  private readonly opened = new Set<string>();

  constructor(config: QueueConfig) {
    this.config = config;
  }

  /** Returns false if no limit applies to the job, which may then be active at once. */
  enqueue(queued: QueuedJob): boolean {
    const limits = this.limitsOf(queued);
    if (limits.length === 0) return false;
    const waiting = this.classes.get(classKey(queued)) ?? new WaitingClass(limits);
    this.classes.set(classKey(queued), waiting);
    this.reorder(waiting, () => waiting.jobs.add(queued), UNTRIED);
    queued.isQueued = true;
    this.opened.add(UNTRIED);
    return true;
  }

  dequeue(queued: QueuedJob): void {
    const waiting = queued.isQueued && this.classes.get(classKey(queued));
    if (!waiting) return;
    queued.isQueued = false;
    this.reorder(waiting, () => waiting.jobs.remove(queued));
    if (waiting.jobs.members.length === 0) this.classes.delete(classKey(queued));
  }

  /** An active job is leaving its queue. */
  released(queued: QueuedJob): void {
    if (this.classes.size > 0) for (const limit of this.limitsOf(queued)) this.opened.add(keyOf(limit));
  }

  /** The next job that may become active. The caller counts it as such before asking again. */
  next(): QueuedJob | undefined {
    for (let waiting = this.firstClass(); waiting; waiting = this.firstClass()) {
      const full = waiting.limits.find(isFull);
      const [first] = waiting.jobs.members;
      if (first && !full) {
        this.dequeue(first);
        return first;
      }
      if (full) this.reorder(waiting, () => {}, keyOf(full));
    }
    return undefined;
  }

  reasons(queued: QueuedJob): Reason[] {
    return (queued.isQueued ? this.limitsOf(queued) : []).filter(isFull).map((limit): Reason => {
      const [who, setting] =
        limit.user === undefined
          ? [limit.queue.path, `maxParallelApplications (max-parallel-apps) of ${limit.queue.path}`]
          : [
              `user ${limit.user}`,
              `users.${limit.user}.maxParallelApplications (user.${limit.user}.max-parallel-apps)`,
            ];
      const message = `${who} has ${activeAt(limit)} of the ${limit.most} jobs that may be active at once`;
      return { code: "parallel-limit", message, remedy: `wait for one to end, or raise ${setting}` };
    });
  }

  /** The best class among those parked at a limit that is no longer reached. */
  private firstClass(): WaitingClass | undefined {
    const firsts = [...this.opened].flatMap((key) => {
      const waiting = this.parked.get(key)?.members[0];
      if (waiting && !waiting.limits.some((limit) => keyOf(limit) === key && isFull(limit))) return [waiting];
      this.opened.delete(key);
      return [];
    });
    return firsts.sort((a, b) => (precedes(a.rank, b.rank) ? -1 : 1))[0];
  }

  /** A class ranks as its first job does. */
  private reorder(waiting: WaitingClass, change: () => void, parkAt = waiting.parkedAt): void {
    const before = this.parked.get(waiting.parkedAt);
    if (waiting.jobs.members.length > 0) before?.remove(waiting);
    if (before?.members.length === 0) this.parked.delete(waiting.parkedAt);
    change();
    const [first] = waiting.jobs.members;
    if (!first) return;
    copyRank(first.rank, waiting.rank);
    waiting.parkedAt = parkAt;
    const line = this.parked.get(parkAt) ?? new SortedList<WaitingClass>();
    this.parked.set(parkAt, line);
    line.add(waiting);
  }

  private limitsOf({ queue: leaf, user }: QueuedJob): ParallelLimit[] {
    const limits: ParallelLimit[] = [];
    for (const queue of leaf.lineage) {
      const most = queue.spec.maxParallelApplications;
      if (most !== undefined) limits.push({ queue, most });
    }
    const most =
      ownValue(this.config.users, user)?.maxParallelApplications ?? this.config.maxParallelApplicationsPerUser;
    if (most !== undefined) limits.push({ queue: leaf.lineage.at(-1) ?? leaf, user, most });
    return limits;
  }
}

function classKey({ queue, user }: QueuedJob): string {
  return `${queue.path} ${user}`;
}
