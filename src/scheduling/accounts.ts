import { ownValue, type QueueSpec } from "../model/queue-config.ts";
import { add, isZero, type Vector, zero } from "../model/resource-vector.ts";
import { Line, Ranked } from "./collections/sorted-list.ts";
import type { Hold } from "./holds.ts";
import type { Ask } from "./ledger.ts";
import type { Partition } from "./partition.ts";
import type { Shape } from "./shapes.ts";
import type { Shortlist } from "./shortlist.ts";

/** Asks of one user that differ only in rank. If the first cannot be placed none can, so a pass tries only that one. */
export class Lane extends Ranked {
  readonly shape: Shape;
  /** Those whose count is above zero. */
  readonly asks = new Line<Ask>();
  /** Under which its user finds it. An ask with rules, or of a gang, has a lane of its own and no key. */
  readonly key: string | undefined;
  /** How many asks belong here, waiting or not. */
  members = 0;
  /** Whether it is in its leaf's shortlist, if that has one. */
  isShortlisted = true;

  constructor(shape: Shape, key: string | undefined) {
    super();
    this.shape = shape;
    this.key = key;
  }

  get first(): Ask {
    return this.asks.members[0] as Ask;
  }
}

/** How many users without a job a leaf remembers, of those who have run something in it. */
const MOST_IDLE_USERS = 100;
const NO_LANES: readonly Lane[] = [];

/** The account of one user in one leaf and partition. */
export class User {
  readonly used: Vector = zero();
  /** Each change of `used`, times the second at which it happened. */
  readonly timedChanges: Vector = zero();
  containers = 0;
  /** How many jobs have a stake on this account. */
  jobs = 0;
  allocated = 0;
  released = 0;
  preempted = 0;
  /** Asks that wait, masters apart. */
  waiting = 0;
  waitingMasters = 0;
  weight = 1;
  /** Its recent use, as of the last time that a leaf with the `usage` order was ranked. */
  recentUse = 0;
  readonly masters: Vector = zero();
  readonly lanes = new Map<string, Lane>();
  readonly name: string;

  constructor(name: string) {
    this.name = name;
  }
}

/** What one user holds in a queue with a `userMaximum` and below it, in all partitions. */
export interface UserCap {
  path: string;
  user: string;
  /** How many stakes are charged to it. It is dropped with the last. */
  stakes: number;
  /** Infinite in the resources that are not capped. */
  maximum: Vector;
  used: Vector;
}

/** What the limits of a leaf's users have in common. The numbers but `weights` are shares of the partition. */
export interface Division {
  heldByActive: Vector;
  weights: number;
  /** The smallest container. */
  step: number;
  /** What `minimumUserLimitPercent` comes to. */
  least: number;
}

/** The account of one queue in one partition. */
export class Queue extends Ranked {
  parent: Queue | undefined;
  /** Includes all queues below, as does `containers`. */
  readonly used: Vector = zero();
  containers = 0;
  /** The children, or in a leaf the lanes, that have something waiting. The neediest is first. */
  readonly line = new Line<Queue | Lane>();
  /** No ask below is smaller in any dimension, so where this does not fit the whole subtree is passed over. */
  readonly least: Vector = zero();
  /** The cluster's `relief` for which `line.tried` and `barrier` hold. */
  triedAt = -1;
  shortlist: Shortlist | undefined;
  /** Whether a user limit has stopped one of the lanes tried. */
  metUserLimit = false;
  /** Asks with a time limit that wait. */
  timedAsks = 0;
  /** The cluster's `relief` when none of its asks could be given a hold. */
  unholdableAt = -1;
  /** The counted part of the guarantee, against which its load is measured. */
  measure: Vector = zero();
  /** The maximum, infinite where it is the whole partition, which the nodes enforce. Undefined if it is everywhere. */
  limit: Vector | undefined;
  /** Whether it or an ancestor has a limit. */
  isLimited = false;
  isLeaf = true;
  /** Whether its users' limits depend on each other. */
  dividesAmongUsers = false;
  /** Worked out when needed, and dropped when use, the waiting users or the partition change. */
  division: Division | undefined;
  /** The guarantee's dominant share of the partition. */
  guaranteedShare = 0;
  /** Users with an ask that waits, masters apart. */
  activeUsers = 0;
  spec: QueueSpec;
  readonly partition: Partition;
  /** In a leaf: the first lane that waits for room below a maximum, and the dimension. Those behind leave it that room. */
  barrier: { lane: Lane; dimension: number } | undefined;
  hold: Hold | undefined;
  guaranteed: Vector = zero();
  maximum: Vector = zero();
  children: Queue[] = [];
  /** In a leaf. */
  readonly masters: Vector = zero();
  /** Those who have a job here. */
  readonly users = new Map<string, User>();
  /** Those who had one, kept only for their counts. The longest idle is first. */
  readonly idleUsers = new Map<string, User>();
  /** The summed counts of the users who have dropped out of `idleUsers`. */
  formerUsers: User | undefined;

  constructor(spec: QueueSpec, partition: Partition) {
    super();
    this.spec = spec;
    this.partition = partition;
  }

  get isWaiting(): boolean {
    return this.line.members.length > 0;
  }

  /** Summed when read, so that a grant need not keep it. */
  get pending(): Vector {
    const pending = zero();
    for (const member of this.line.members) {
      if (member instanceof Queue) add(pending, member.pending, 1);
      else for (const ask of member.asks.members) add(pending, ask.shape.vector, ask.count);
    }
    return pending;
  }

  /** In a leaf: the lanes in the order in which they are served. */
  get lanes(): readonly Lane[] {
    return this.isLeaf ? (this.line.members as Lane[]) : NO_LANES;
  }

  user(name: string): User {
    let user = this.users.get(name);
    if (!user) {
      user = this.idleUsers.get(name) ?? new User(name);
      this.idleUsers.delete(name);
      this.users.set(name, user);
    }
    user.weight = ownValue(this.spec.userWeights, name) ?? 1;
    return user;
  }

  /** Takes a user who has no job here any more out of the scheduler's way. The queue's totals stay as they are. */
  retire(user: User): void {
    this.users.delete(user.name);
    user.recentUse = 0;
    if (user.allocated + user.released === 0 && isZero(user.timedChanges)) return;
    this.idleUsers.set(user.name, user);
    if (this.idleUsers.size <= MOST_IDLE_USERS) return;
    const oldest = this.idleUsers.values().next().value as User;
    this.idleUsers.delete(oldest.name);
    this.formerUsers ??= new User("");
    add(this.formerUsers.timedChanges, oldest.timedChanges, 1);
    this.formerUsers.allocated += oldest.allocated;
    this.formerUsers.released += oldest.released;
    this.formerUsers.preempted += oldest.preempted;
  }
}
