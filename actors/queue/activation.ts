import { ownValue, type QueueConfig } from "../../src/model/queue-config.ts";
import type { Reason } from "../../src/model/reasons.ts";
import { Line, Ranked } from "../../src/scheduling/collections/sorted-list.ts";
import type { Member } from "./member.ts";
import type { Queue } from "./queue.ts";

/** A limit on active jobs: that of a queue, or of one user in the whole cluster. */
interface Gate {
  /** With a user, `queue` is the root. */
  queue: Queue;
  user?: string;
  limit: number;
}

/** The waiting jobs of one user in one leaf. The same gates hold them all, so only the first is ever tried. */
class Lane extends Ranked {
  readonly jobs = new Line<Member>();
  readonly gates: Gate[];
  /** The key of the line that it stands in. */
  parkedAt = UNTRIED;

  constructor(gates: Gate[]) {
    super();
    this.gates = gates;
  }
}

const UNTRIED = "";
const keyOf = ({ queue, user }: Pick<Gate, "queue" | "user">): string => (user === undefined ? queue.path : ` ${user}`);
const activeAt = ({ queue, user }: Gate): number =>
  (user === undefined ? queue.counts : queue.countsByUser.get(user))?.activeJobs ?? 0;
const isFull = (gate: Gate): boolean => activeAt(gate) >= gate.limit;

/**
 * Lets admitted jobs become active within the limits on parallel jobs, by priority and then age. A lane is parked at
 * the gate that stopped it, and looked at again only when a job leaves that gate.
 */
export class Activation {
  private readonly config: QueueConfig;
  private readonly lanes = new Map<string, Lane>();
  private readonly parked = new Map<string, Line<Lane>>();
  private readonly opened = new Set<string>();

  constructor(config: QueueConfig) {
    this.config = config;
  }

  /** Returns false if no limit applies to the job, which may then be active at once. */
  enqueue(member: Member): boolean {
    const gates = this.gatesOf(member);
    if (gates.length === 0) return false;
    const lane = this.lanes.get(laneKey(member)) ?? new Lane(gates);
    this.lanes.set(laneKey(member), lane);
    this.reorder(lane, () => lane.jobs.add(member), UNTRIED);
    member.isQueued = true;
    this.opened.add(UNTRIED);
    return true;
  }

  dequeue(member: Member): void {
    const lane = member.isQueued && this.lanes.get(laneKey(member));
    if (!lane) return;
    member.isQueued = false;
    this.reorder(lane, () => lane.jobs.remove(member));
    if (lane.jobs.members.length === 0) this.lanes.delete(laneKey(member));
  }

  /** An active job is leaving its queue. */
  released(member: Member): void {
    if (this.lanes.size > 0) for (const gate of this.gatesOf(member)) this.opened.add(keyOf(gate));
  }

  /** The next job that may become active. The caller counts it as such before asking again. */
  next(): Member | undefined {
    for (let lane = this.firstLane(); lane; lane = this.firstLane()) {
      const full = lane.gates.find(isFull);
      const [first] = lane.jobs.members;
      if (first && !full) {
        this.dequeue(first);
        return first;
      }
      if (full) this.reorder(lane, () => {}, keyOf(full));
    }
    return undefined;
  }

  reasons(member: Member): Reason[] {
    return (member.isQueued ? this.gatesOf(member) : []).filter(isFull).map((gate): Reason => {
      const [who, setting] =
        gate.user === undefined
          ? [gate.queue.path, `maxParallelApplications (max-parallel-apps) of ${gate.queue.path}`]
          : [`user ${gate.user}`, `users.${gate.user}.maxParallelApplications (user.${gate.user}.max-parallel-apps)`];
      const message = `${who} has ${activeAt(gate)} of the ${gate.limit} jobs that may be active at once`;
      return { code: "parallel-limit", message, remedy: `wait for one to end, or raise ${setting}` };
    });
  }

  /** The best lane among those whose gate has room. */
  private firstLane(): Lane | undefined {
    const firsts = [...this.opened].flatMap((key) => {
      const lane = this.parked.get(key)?.members[0];
      if (lane && !lane.gates.some((gate) => keyOf(gate) === key && isFull(gate))) return [lane];
      this.opened.delete(key);
      return [];
    });
    return firsts.sort((a, b) => a.load - b.load || a.since - b.since || a.serial - b.serial)[0];
  }

  /** A lane ranks as its first job does. */
  private reorder(lane: Lane, change: () => void, parkAt = lane.parkedAt): void {
    const before = this.parked.get(lane.parkedAt);
    if (lane.jobs.members.length > 0) before?.remove(lane);
    if (before?.members.length === 0) this.parked.delete(lane.parkedAt);
    change();
    const [first] = lane.jobs.members;
    if (!first) return;
    Object.assign(lane, { load: first.load, since: first.since, serial: first.serial, parkedAt: parkAt });
    const line = this.parked.get(parkAt) ?? new Line<Lane>();
    this.parked.set(parkAt, line);
    line.add(lane);
  }

  private gatesOf({ queue: leaf, user }: Member): Gate[] {
    const gates: Gate[] = [];
    for (const queue of leaf.lineage) {
      const limit = queue.spec.maxParallelApplications;
      if (limit !== undefined) gates.push({ queue, limit });
    }
    const limit =
      ownValue(this.config.users, user)?.maxParallelApplications ?? this.config.maxParallelApplicationsPerUser;
    if (limit !== undefined) gates.push({ queue: leaf.lineage.at(-1) ?? leaf, user, limit });
    return gates;
  }
}

function laneKey({ queue, user }: Member): string {
  return `${queue.path} ${user}`;
}
