import { DEFAULT_RACK } from "../../model/constraints.ts";
import type { NodeName } from "../../model/ids.ts";
import { DEFAULT_PARTITION } from "../../model/queue-config.ts";
import { add, fits, type Vector } from "../../model/resource-vector.ts";
import type { NodeOffer } from "../../protocol/scheduling-terms.ts";
import type { Environment } from "../common/environment.ts";
import { Signal } from "../common/signal.ts";
import { Node, type Occupant } from "./node.ts";
import { removeFromIndex } from "./node-index.ts";
import { Partition } from "./partition.ts";

/** All of an offer that constraints and guarantees depend on. */
function traitsOf(offer: NodeOffer | undefined): string {
  return offer ? JSON.stringify([offer.capacity, offer.partition, offer.host, offer.rack, offer.attributes]) : "";
}

/** Whether the offer changes the node's capacity, label or attributes, rather than only opening or closing it. */
export function alters(offer: NodeOffer | undefined, node: Node): boolean {
  return traitsOf(offer) !== traitsOf(node.offer);
}

/**
 * Owns the nodes, their partitions and their free capacity. Nothing else writes a node, so every change reaches the node
 * index, and every gain of capacity is announced to those who wait for one.
 */
export class Nodes {
  /** A container has left the node, or its offer has changed. */
  readonly freed = new Signal<Node>();
  /** A claim on the node has ended, or gives way to more work than it did. */
  readonly claimEased = new Signal<Node>();
  /** A container has come to the node. */
  readonly occupied = new Signal<Node>();
  readonly defaultPartition: Partition;
  /** The default one is first. */
  partitions: readonly Partition[];
  private readonly byName = new Map<NodeName, Node>();
  private readonly environment: Environment;

  constructor(environment: Environment) {
    this.environment = environment;
    this.defaultPartition = new Partition(DEFAULT_PARTITION, environment);
    this.partitions = [this.defaultPartition];
  }

  get size(): number {
    return this.byName.size;
  }

  get(name: NodeName): Node | undefined {
    return this.byName.get(name);
  }

  values(): IterableIterator<Node> {
    return this.byName.values();
  }

  /** Makes it if need be, since a job can report a container before its node is reported. */
  named(name: NodeName): Node {
    let node = this.byName.get(name);
    if (!node) {
      node = new Node(name, this.defaultPartition);
      this.byName.set(name, node);
    }
    return node;
  }

  findPartition(name: string): Partition | undefined {
    return this.partitions.find((partition) => partition.name === name);
  }

  /** Makes it if need be. Ask `UnknownNames` first about a name that comes from a job. */
  partition(name: string): Partition {
    let partition = this.findPartition(name);
    if (!partition) {
      partition = new Partition(name, this.environment);
      this.partitions = [...this.partitions, partition];
    }
    return partition;
  }

  /** Applies a new configuration, and drops the partitions that have no node and are not among `inUse`. */
  configure(inUse: Iterable<Partition>): void {
    const ofNodes = Array.from(this.values(), ({ partition }) => partition);
    this.partitions = [...new Set([this.defaultPartition, ...ofNodes, ...inUse])];
    for (const partition of this.partitions) partition.configure();
  }

  /** A node that is gone stays in its partition and rack, where its containers still count. */
  setOffer(node: Node, offer: NodeOffer | undefined): void {
    const { dimensions } = this.environment;
    add(node.free, dimensions.vectorOf(node.offer?.unclaimed ?? {}), 1);
    add(node.free, dimensions.vectorOf(offer?.unclaimed ?? {}), -1);
    if (node.isOpen) add(node.partition.open, node.capacity, -1);
    if (alters(offer, node)) {
      if (node.offer) node.partition.count(node, -1);
      add(node.free, node.capacity, -1);
      node.capacity = dimensions.vectorOf(offer?.capacity ?? {});
      add(node.free, node.capacity, 1);
      if (offer) {
        node.rack = offer.rack ?? DEFAULT_RACK;
        node.partition = this.partition(offer.partition ?? DEFAULT_PARTITION);
        node.partition.count(node, 1);
      }
    }
    node.offer = offer;
    node.isOpen = offer?.open === true;
    if (node.isOpen) add(node.partition.open, node.capacity, 1);
    node.incarnation = offer?.incarnation ?? "";
    this.reindex(node, true);
    this.freed.emit(node);
  }

  forgetIfUnused(node: Node): void {
    if (!node.offer && node.containers.length + node.opportunistic.length === 0) this.byName.delete(node.name);
  }

  occupy(node: Node, container: Occupant): void {
    if (container.opportunistic) node.opportunistic = [...node.opportunistic, container];
    else {
      add(node.free, container.shape.vector, -1);
      container.slot = node.containers.push(container) - 1;
    }
    this.reindex(node, false);
    this.occupied.emit(node);
  }

  vacate(node: Node, container: Occupant): void {
    if (container.opportunistic) node.opportunistic = node.opportunistic.filter((one) => one !== container);
    else {
      add(node.free, container.shape.vector, 1);
      const last = node.containers.pop() as Occupant;
      if (last !== container) {
        node.containers[container.slot] = last;
        last.slot = container.slot;
      }
    }
    this.reindex(node, true);
    this.freed.emit(node);
  }

  countVictims(node: Node, more: number): void {
    node.reclaiming += more;
  }

  /** Takes capacity on trial, or gives it back. The caller gives all of it back before anything else looks. */
  takeOnTrial(node: Node, amount: Vector, sign: 1 | -1): void {
    add(node.free, amount, -sign);
    this.reindex(node, false);
  }

  /** Takes capacity out of `free` for a firm claim, or gives it back. */
  keep(node: Node, amount: Vector, sign: 1 | -1): void {
    add(node.free, amount, -sign);
    add(node.kept, amount, sign);
    this.reindex(node, sign < 0);
    if (sign < 0) this.claimEased.emit(node);
  }

  /** Sets what a hold needs of the node. Undefined makes it an ordinary node again. */
  setHeld(node: Node, held: Vector | undefined): void {
    const earlier = node.held;
    node.held = held;
    if (!earlier || !held) this.reindex(node, true);
    if (earlier && !(held && fits(earlier, held))) this.claimEased.emit(node);
  }

  private reindex(node: Node, gained: boolean): void {
    if (!node.isOpen) removeFromIndex(node);
    else (node.held ? node.partition.heldIndex : node.partition.index).update(node, gained);
  }
}
