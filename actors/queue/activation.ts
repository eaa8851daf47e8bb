import { ownValue, type QueueConfig } from "../../src/model/queue-config.ts";
import type { Reason } from "../../src/model/reasons.ts";
import { Line, Ranked } from "../../src/scheduling/collections/sorted-list.ts";
import type { Queue } from "./queue.ts";
import type { QueuedJob } from "./queued-job.ts";

/** A limit on active jobs: that of a queue, or of one user in the whole cluster. */
interface ParallelLimit {
  /** With a user, `queue` is the root. */
  queue: Queue;
  user?: string;
  limit: number;
}

/** The waiting jobs of one user in one leaf. The same limits hold them all, so only the first is ever tried. */
class WaitingClass extends Ranked {
  readonly jobs = new Line<QueuedJob>();
  readonly limits: ParallelLimit[];
  /** The key of the line that it stands in. */
  parkedAt = UNTRIED;

  constructor(limits: ParallelLimit[]) {
    super();
    this.limits = limits;
  }
}

const UNTRIED = "";
const keyOf = ({ queue, user }: Pick<ParallelLimit, "queue" | "user">): string =>
  user === undefined ? queue.path : ` ${user}`;
const activeAt = ({ queue, user }: ParallelLimit): number =>
  (user === undefined ? queue.counts : queue.countsByUser.get(user))?.activeJobs ?? 0;
const isFull = (gate: ParallelLimit): boolean => activeAt(gate) >= gate.limit;

/**
 * Lets admitted jobs become active within the limits on parallel jobs, by priority and then age. A waiting is parked at
 * the gate that stopped it, and looked at again only when a job leaves that gate.
 */
export class Activation {
  private readonly config: QueueConfig;
  private readonly classes = new Map<string, WaitingClass>();
  private readonly parked = new Map<string, Line<WaitingClass>>();
  private readonly opened = new Set<string>();

  constructor(config: QueueConfig) {
    this.config = config;
  }

  /** Returns false if no limit applies to the job, which may then be active at once. */
  enqueue(member: QueuedJob): boolean {
    const limits = this.limitsOf(member);
    if (limits.length === 0) return false;
    const waiting = this.classes.get(classKey(member)) ?? new WaitingClass(limits);
    this.classes.set(classKey(member), waiting);
    this.reorder(waiting, () => waiting.jobs.add(member), UNTRIED);
    member.isQueued = true;
    this.opened.add(UNTRIED);
    return true;
  }

  dequeue(member: QueuedJob): void {
    const waiting = member.isQueued && this.classes.get(classKey(member));
    if (!waiting) return;
    member.isQueued = false;
    this.reorder(waiting, () => waiting.jobs.remove(member));
    if (waiting.jobs.members.length === 0) this.classes.delete(classKey(member));
  }

  /** An active job is leaving its queue. */
  released(member: QueuedJob): void {
    if (this.classes.size > 0) for (const gate of this.limitsOf(member)) this.opened.add(keyOf(gate));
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

  reasons(member: QueuedJob): Reason[] {
    return (member.isQueued ? this.limitsOf(member) : []).filter(isFull).map((gate): Reason => {
      const [who, setting] =
        gate.user === undefined
          ? [gate.queue.path, `maxParallelApplications (max-parallel-apps) of ${gate.queue.path}`]
          : [`user ${gate.user}`, `users.${gate.user}.maxParallelApplications (user.${gate.user}.max-parallel-apps)`];
      const message = `${who} has ${activeAt(gate)} of the ${gate.limit} jobs that may be active at once`;
      return { code: "parallel-limit", message, remedy: `wait for one to end, or raise ${setting}` };
    });
  }

  /** The best waiting among those whose gate has room. */
  private firstClass(): WaitingClass | undefined {
    const firsts = [...this.opened].flatMap((key) => {
      const waiting = this.parked.get(key)?.members[0];
      if (waiting && !waiting.limits.some((gate) => keyOf(gate) === key && isFull(gate))) return [waiting];
      this.opened.delete(key);
      return [];
    });
    return firsts.sort((a, b) => a.load - b.load || a.since - b.since || a.serial - b.serial)[0];
  }

  /** A waiting ranks as its first job does. */
  private reorder(waiting: WaitingClass, change: () => void, parkAt = waiting.parkedAt): void {
    const before = this.parked.get(waiting.parkedAt);
    if (waiting.jobs.members.length > 0) before?.remove(waiting);
    if (before?.members.length === 0) this.parked.delete(waiting.parkedAt);
    change();
    const [first] = waiting.jobs.members;
    if (!first) return;
    Object.assign(waiting, { load: first.load, since: first.since, serial: first.serial, parkedAt: parkAt });
    const line = this.parked.get(parkAt) ?? new Line<WaitingClass>();
    this.parked.set(parkAt, line);
    line.add(waiting);
  }

  private limitsOf({ queue: leaf, user }: QueuedJob): ParallelLimit[] {
    const limits: ParallelLimit[] = [];
    for (const queue of leaf.lineage) {
      const limit = queue.spec.maxParallelApplications;
      if (limit !== undefined) limits.push({ queue, limit });
    }
    const limit =
      ownValue(this.config.users, user)?.maxParallelApplications ?? this.config.maxParallelApplicationsPerUser;
    if (limit !== undefined) limits.push({ queue: leaf.lineage.at(-1) ?? leaf, user, limit });
    return limits;
  }
}

function classKey({ queue, user }: QueuedJob): string {
  return `${queue.path} ${user}`;
}
