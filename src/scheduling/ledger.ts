import { DEFAULT_RACK } from "../model/constraints.ts";
import type { ContainerId, JobId, NodeName } from "../model/ids.ts";
import { type Vector, zero } from "../model/resource-vector.ts";
import type { AskSpec, Beneficiary, JobInfo, NodeOffer } from "../protocol/scheduling-terms.ts";
import type { Lane, Queue, User, UserCap } from "./accounts.ts";
import { Ranked } from "./collections/sorted-list.ts";
import type { Hold } from "./holds.ts";
import type { Tally } from "./neighbours.ts";
import type { Cell } from "./node-index.ts";
import type { Partition } from "./partition.ts";
import type { Rules } from "./rules.ts";
import type { Shape } from "./shapes.ts";

/** The scheduler's record of a machine. It lasts while the node is offered or any container names it. */
export class Node {
  readonly name: NodeName;
  partition: Partition;
  /** Capacity less all that is charged or kept. It can be negative. */
  readonly free: Vector = zero();
  isOpen = false;
  incarnation = "";
  cell: Cell | undefined;
  slot = 0;
  /** The guaranteed ones, in no order. */
  readonly containers: Container[] = [];
  /** The hold that it is part of, and how much of it that hold needs. */
  hold: Hold | undefined;
  held: Vector | undefined;
  offer: NodeOffer | undefined;
  capacity: Vector = zero();
  rack = DEFAULT_RACK;
  /** Containers that are being taken back. */
  reclaiming = 0;
  /** In the order granted. */
  opportunistic: Container[] = [];

  constructor(name: NodeName, partition: Partition) {
    this.name = name;
    this.partition = partition;
  }

  get host(): string {
    return this.offer?.host ?? this.name;
  }
}

export class Job {
  readonly id: JobId;
  standing: JobInfo;
  /** In the order in which they are served. */
  asks: Ask[] = [];
  /** Its containers form a list in the order of their ids. */
  newest: Container | undefined;
  stakes: readonly Stake[] = [];
  /** Where its containers are, by tag, for the tags that its rules have asked about. */
  tallies: Map<string | undefined, Tally> | undefined;

  constructor(standing: JobInfo) {
    this.id = standing.id;
    this.standing = standing;
  }

  get priority(): number {
    return this.standing.priority ?? 0;
  }

  get isGang(): boolean {
    return this.standing.gang === true;
  }
}

/** What a job holds in one partition, and the accounts that this is charged to. */
export class Stake {
  readonly job: Job;
  readonly partition: Partition;
  /** Undefined while the configuration has no such leaf. Its containers are then charged to their nodes alone. */
  queue: Queue | undefined;
  user: User | undefined;
  caps: readonly UserCap[] = [];
  readonly used: Vector = zero();
  containers = 0;
  readonly masters: Vector = zero();

  constructor(job: Job, partition: Partition) {
    this.job = job;
    this.partition = partition;
  }
}

/** What a container keeps of its ask. */
export type Terms = Pick<AskSpec, "partition" | "priority" | "master" | "timeLimitMs" | "tags">;

export class Ask extends Ranked {
  readonly job: Job;
  readonly id: number;
  readonly shape: Shape;
  /** Its count is out of date; its partition is the one that applies. */
  spec: AskSpec;
  readonly askedPartition: string | undefined;
  /** In the partition that it asks for. */
  stake: Stake;
  count = 0;
  /** Where it waits while its count is above zero. Undefined if it is opportunistic, or cannot be served at all. */
  lane: Lane | undefined;
  rules: Rules | undefined;

  constructor(stake: Stake, spec: AskSpec, shape: Shape) {
    super();
    this.job = stake.job;
    this.id = spec.id;
    this.shape = shape;
    this.spec = spec;
    this.askedPartition = spec.partition;
    this.stake = stake;
  }

  get queue(): Queue | undefined {
    return this.stake.queue;
  }

  /** A gang starts together, which queues on nodes cannot promise. */
  get isOpportunistic(): boolean {
    return this.spec.opportunistic === true && !this.job.isGang;
  }
}

export class Container {
  readonly id: ContainerId;
  nextInSlot: Container | undefined;
  readonly job: Job;
  readonly node: Node;
  /** In its node's partition. */
  stake: Stake;
  shape: Shape;
  readonly terms: Terms;
  readonly ask: number | undefined;
  readonly grantedAt: number;
  opportunistic = false;
  /** Whether its node and its accounts count it. */
  isCharged = false;
  version = 0;
  reclaimedFor: Beneficiary | undefined;
  older: Container | undefined;
  newer: Container | undefined;
  /** Its index in its node's containers. */
  slot = 0;
  /** For the watcher's own use. */
  row = -1;

  constructor(
    id: ContainerId,
    stake: Stake,
    node: Node,
    shape: Shape,
    terms: Terms,
    ask: number | undefined,
    at: number,
  ) {
    this.id = id;
    this.job = stake.job;
    this.node = node;
    this.stake = stake;
    this.shape = shape;
    this.terms = terms;
    this.ask = ask;
    this.grantedAt = at;
  }

  /** It asked for no label, and runs on a shareable partition's idle room. */
  get isBorrowed(): boolean {
    return (this.terms.partition ?? "") !== this.node.partition.name;
  }

  get endsBy(): number {
    return this.grantedAt + (this.terms.timeLimitMs ?? Number.POSITIVE_INFINITY);
  }
}

/** One container of an ask, on a node. */
export interface Placement {
  ask: Ask;
  node: Node;
}

/** Told of every container, opportunistic ones too. */
export interface ContainerWatcher {
  added(container: Container): void;
  removed(container: Container): void;
  /** Its size, kind, partition or reclaim has changed, or its job's standing. */
  changed(container: Container): void;
}
