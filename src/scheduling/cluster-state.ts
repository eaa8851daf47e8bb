import { DEFAULT_RACK } from "../model/constraints.ts";
import { invariant } from "../model/errors.ts";
import type { ContainerId, JobId, NodeName } from "../model/ids.ts";
import { DEFAULT_PARTITION, DEFAULT_QUEUE_CONFIG, mayUseLabel, type QueueConfig } from "../model/queue-config.ts";
import { add, Dimensions } from "../model/resource-vector.ts";
import type { AskSpec, Beneficiary, ContainerChange, JobInfo, NodeOffer } from "../protocol/scheduling-terms.ts";
import { Books } from "./books.ts";
import { Changes } from "./changes.ts";
import { ContainerTable } from "./container-table.ts";
import { Demands } from "./demands.ts";
import { Holds, isHolder } from "./holds.ts";
import { KeptRoom } from "./kept-room.ts";
import { type Ask, Container, type ContainerWatcher, type Job, Node, type Placement, type Terms } from "./ledger.ts";
import { Neighbours } from "./neighbours.ts";
import { NodeChoice } from "./node-choice.ts";
import { unfile } from "./node-index.ts";
import { Opportunists } from "./opportunists.ts";
import { labelsIn, ParkedAsks, type UnknownName } from "./parked-asks.ts";
import { Partition } from "./partition.ts";
import { RuleBook } from "./rules.ts";
import { Selection } from "./selection.ts";
import { Shapes } from "./shapes.ts";
import { rerankBySize } from "./waiting.ts";

/** A container that an earlier scheduler granted. */
export interface Granted extends Terms, Omit<ContainerChange, "version"> {
  node: NodeName;
  version?: number;
  ask?: number;
  grantedAt?: number;
}

/** All of an offer that rules and entitlements depend on. */
function traitsOf(offer: NodeOffer | undefined): string {
  return offer ? JSON.stringify([offer.capacity, offer.partition, offer.host, offer.rack, offer.attributes]) : "";
}

/** The scheduler's picture of the cluster. */
export class ClusterState {
  /** The time of the event being handled. */
  now = 0;
  config: QueueConfig = DEFAULT_QUEUE_CONFIG;
  /** Rises with every change after which something that could not be placed might be. */
  relief = 0;
  /** Rises when a container ends or changes, or a node does. */
  gains = 0;
  lastGrant: ContainerId = 0;
  watcher: ContainerWatcher | undefined;
  readonly dimensions = new Dimensions();
  readonly shapes = new Shapes(this.dimensions);
  readonly nodes = new Map<NodeName, Node>();
  readonly jobs = new Map<JobId, Job>();
  readonly containers = new ContainerTable();
  readonly defaultPartition = new Partition(DEFAULT_PARTITION, this.config, this.dimensions, this.shapes);
  /** Their guarantees and maxima may be out of date; those of `partitions` are not. */
  partitionList = [this.defaultPartition];
  /** The labels that the queue file names. A job may ask for them before any node has them. */
  declaredLabels = labelsIn(this.config);
  readonly parked = new ParkedAsks();
  readonly books = new Books(this);
  readonly neighbours = new Neighbours();
  readonly rules = new RuleBook(this.neighbours);
  readonly choice = new NodeChoice(this);
  readonly holds = new Holds(this);
  readonly kept = new KeptRoom(this);
  readonly opportunists = new Opportunists(this);
  readonly changes = new Changes(this);
  private readonly demands = new Demands(this);
  private readonly selection = new Selection(this);

  /** The default one is first. */
  get partitions(): readonly Partition[] {
    for (const partition of this.partitionList) partition.refresh();
    return this.partitionList;
  }

  unknownNamesIn({ partition = DEFAULT_PARTITION, resources }: AskSpec): UnknownName[] {
    const unknown = this.dimensions.unknownIn(resources).map((name): UnknownName => ({ kind: "resource", name }));
    const isKnown = this.declaredLabels.has(partition) || this.partitionList.some(({ name }) => name === partition);
    return isKnown ? unknown : [{ kind: "partition", name: partition }, ...unknown];
  }

  /** Makes it if need be. Ask `unknownNamesIn` first about a name that comes from a job. */
  partition(name: string): Partition {
    let partition = this.partitionList.find((known) => known.name === name);
    if (!partition) {
      partition = new Partition(name, this.config, this.dimensions, this.shapes);
      this.partitionList.push(partition);
      this.books.findUsageLeaves();
    }
    return partition;
  }

  configure(config: QueueConfig): void {
    const inUse = new Set([this.defaultPartition]);
    for (const { partition } of this.nodes.values()) inUse.add(partition);
    for (const job of this.jobs.values()) {
      this.demands.unseat(job);
      for (const { partition } of job.stakes) inUse.add(partition);
    }
    this.config = config;
    this.declaredLabels = labelsIn(config);
    this.shapes.countVcores(config.calculator === "dominant");
    this.partitionList = [...inUse];
    for (const partition of this.partitionList) {
      partition.configure(config);
      partition.refresh();
    }
    this.books.findUsageLeaves();
    this.rules.nodesChanged();
    for (const job of this.jobs.values()) this.demands.seat(job);
    this.books.retireIdleUsers();
    this.demands.wake([...this.parked.byJob.keys()]);
    this.relief++;
  }

  setNode(name: NodeName, offer: NodeOffer | undefined): void {
    const node = this.node(name);
    const isAltered = traitsOf(offer) !== traitsOf(node.offer);
    add(node.free, this.dimensions.vectorOf(node.offer?.unclaimed ?? {}), 1);
    add(node.free, this.dimensions.vectorOf(offer?.unclaimed ?? {}), -1);
    if (node.isOpen) add(node.partition.open, node.capacity, -1);
    if (isAltered) this.alter(node, offer);
    node.offer = offer;
    node.isOpen = offer?.open === true;
    if (node.isOpen) add(node.partition.open, node.capacity, 1);
    node.incarnation = offer?.incarnation ?? "";
    if (isAltered && offer) this.demands.wakeFor(node, offer);
    this.gained(node);
  }

  /** Grants after `lastGrant` had not reached the job when it counted its asks. */
  setDemand(standing: JobInfo, asks: readonly AskSpec[], lastGrant: ContainerId, changes?: ContainerChange[]): void {
    this.changes.set(this.demands.set(standing, asks, lastGrant), changes);
    this.relief++;
  }

  /** Frees its containers too: a job that has ended can hold only grants that it will decline. */
  removeJob(job: Job): void {
    this.demands.withdraw(job);
    this.holds.endFor(job);
    this.changes.set(job, undefined);
    while (job.newest) this.release(job.newest);
    for (const stake of job.stakes) this.books.close(stake);
    this.books.retireIdleUsers();
    this.jobs.delete(job.id);
    this.relief++;
  }

  /** One container, or all of a gang. Grant each before asking again. */
  nextPlacements(): Placement[] | undefined {
    for (const partition of this.partitionList) partition.refresh();
    this.books.recentUse.rank(this.now);
    return this.selection.next();
  }

  grant(id: ContainerId, { ask, node }: Placement): Container {
    const { job, shape, spec } = ask;
    invariant(ask.count > 0, "a grant answers an ask that waits");
    invariant(id > this.lastGrant, "container ids rise");
    this.demands.setCount(ask, ask.count - 1);
    if (job.stakes.length > 1) rerankBySize(job);
    shape.uses++;
    const stake = node.partition === ask.stake.partition ? ask.stake : this.books.stakeOf(job, node.partition);
    const container = new Container(id, stake, node, shape, spec, ask.id, this.now);
    container.opportunistic = ask.isOpportunistic;
    if (stake.user) stake.user.allocated++;
    for (const hold of this.holds.all) if (isHolder(hold, ask)) this.holds.end(hold);
    this.lastGrant = id;
    shape.lastGrant = id;
    this.reliefBy(ask);
    return this.admit(container);
  }

  /** Takes in a container that an earlier scheduler granted, or corrects the picture of one. */
  adopt(job: Job, granted: Granted): Container {
    const { id, version = 0, resources, ask, grantedAt = this.now } = granted;
    const known = this.containers.get(id);
    if (known && known.version !== version) this.change(known, { ...granted, version });
    if (known) return known;
    const node = this.node(granted.node);
    const stake = this.books.stakeOf(job, node.partition);
    const container = new Container(id, stake, node, this.shapes.acquire(resources), granted, ask, grantedAt);
    container.opportunistic = granted.opportunistic === true;
    container.version = version;
    return this.admit(container);
  }

  release(container: Container): void {
    const { job, older, newer, stake, node } = container;
    this.containers.remove(container);
    if (older) older.newer = newer;
    if (newer) newer.older = older;
    else job.newest = older;
    if (stake.user) stake.user.released++;
    if (container.reclaimedFor) {
      node.reclaiming--;
      if (stake.user) stake.user.preempted++;
    }
    this.charge(container, -1);
    this.shapes.release(container.shape);
    this.watcher?.removed(container);
    this.gained(node);
  }

  change(container: Container, { version, resources, opportunistic }: ContainerChange): void {
    this.charge(container, -1);
    container.version = version;
    this.shapes.release(container.shape);
    container.shape = this.shapes.acquire(resources);
    container.opportunistic = opportunistic === true;
    this.charge(container, 1);
    this.watcher?.changed(container);
    this.gained(container.node);
  }

  markReclaimed(container: Container, beneficiary: Beneficiary | undefined): void {
    if (!beneficiary && !container.reclaimedFor) return;
    container.node.reclaiming += Number(beneficiary !== undefined) - Number(container.reclaimedFor !== undefined);
    container.reclaimedFor = beneficiary;
    if (!beneficiary) this.relief++;
    this.watcher?.changed(container);
  }

  askOf({ job, ask }: Beneficiary): Ask | undefined {
    return this.jobs.get(job)?.asks.find(({ id }) => id === ask);
  }

  /** Whether its queue exists and may use its partition. */
  isServed({ stake: { queue, partition } }: Ask): boolean {
    return queue !== undefined && mayUseLabel(queue.spec, partition.name);
  }

  /** Whether the node would do if it had the room: it is open, in the ask's partition and within its rules. */
  mayRunOn(ask: Ask, node: Node): boolean {
    return node.isOpen && node.partition === ask.stake.partition && this.rules.allows(ask, node);
  }

  /** Call it when the time in `choice.relaxesAt` has come, so that asks which held out are tried again. */
  localityDelayPassed(): void {
    this.choice.relaxesAt = Number.POSITIVE_INFINITY;
    this.relief++;
  }

  /** Call it after a change of the node's free room or hold. */
  refile(node: Node, gained: boolean): void {
    if (!node.isOpen) unfile(node);
    else (node.hold ? node.partition.heldIndex : node.partition.index).file(node, gained);
  }

  /** One more container can bring another within its rules, raise other users' limits, or end a barrier. */
  private reliefBy({ spec, job, stake: { queue, caps } }: Ask): void {
    const attracts = job.tallies && job.asks.some(({ rules }) => rules?.neighbourRules.some(({ least }) => least));
    if (spec.tags || attracts || caps.length > 0) this.relief++;
    else if (queue?.metUserLimit || queue?.barrier)
      for (let up: Ask["queue"] = queue; up; up = up.parent) up.triedAt = -1;
  }

  private admit(container: Container): Container {
    const { job, node } = container;
    container.older = job.newest;
    if (job.newest) job.newest.newer = container;
    job.newest = container;
    this.containers.add(container);
    this.charge(container, 1);
    this.watcher?.added(container);
    this.refile(node, false);
    this.opportunists.review(node);
    return container;
  }

  private charge(container: Container, sign: 1 | -1): void {
    const { job, node, shape, terms } = container;
    invariant(container.isCharged === sign < 0, "a container is charged once, and refunded once");
    container.isCharged = sign > 0;
    this.neighbours.count(job, terms, node, sign);
    if (container.opportunistic) {
      node.opportunistic =
        sign > 0 ? [...node.opportunistic, container] : node.opportunistic.filter((one) => one !== container);
      return;
    }
    this.books.charge(container, sign);
    add(node.free, shape.vector, -sign);
    if (sign > 0) container.slot = node.containers.push(container) - 1;
    else {
      const last = node.containers.pop() as Container;
      if (last === container) return;
      node.containers[container.slot] = last;
      last.slot = container.slot;
    }
  }

  private gained(node: Node): void {
    this.relief++;
    this.gains++;
    this.refile(node, true);
    this.opportunists.review(node);
    if (!node.offer && node.containers.length + node.opportunistic.length === 0) this.nodes.delete(node.name);
  }

  /** Its containers move with it to its new partition and rack. A node that is gone stays where it was. */
  private alter(node: Node, offer: NodeOffer | undefined): void {
    const containers = [...node.containers, ...node.opportunistic];
    for (const container of containers) this.charge(container, -1);
    if (node.hold) this.holds.end(node.hold);
    if (node.offer) node.partition.count(node, -1);
    add(node.free, node.capacity, -1);
    node.capacity = this.dimensions.vectorOf(offer?.capacity ?? {});
    add(node.free, node.capacity, 1);
    if (offer) {
      node.rack = offer.rack ?? DEFAULT_RACK;
      node.partition = this.partition(offer.partition ?? DEFAULT_PARTITION);
      node.partition.count(node, 1);
    }
    for (const container of containers) {
      container.stake = this.books.stakeOf(container.job, node.partition);
      this.charge(container, 1);
      this.watcher?.changed(container);
    }
    this.rules.nodesChanged();
  }

  private node(name: NodeName): Node {
    let node = this.nodes.get(name);
    if (!node) {
      node = new Node(name, this.defaultPartition);
      this.nodes.set(name, node);
    }
    return node;
  }
}
