/**
 * Keeps requests that fit no node out of the way of a pass, as kube-scheduler's unschedulable pool does.
 *
 * A pass parks a request class when no node has the capacity for its shape. A leaf in which all is parked is inactive, and
 * costs a pass one step at most. Only these events can help a parked class, and each wakes the leaves that it could help:
 *
 * - a node gains capacity, or a claim on it eases: the leaves that have parked a shape which now fits;
 * - a leaf's usage falls, its guarantee changes, or it gets a new ask: that leaf, if a hold may now give way to it.
 *
 * Waking moves nothing. One freed node may fit 100,000 parked requests and take only one, so to put them all back would
 * cost far more than the grant. A pass that reaches a woken leaf unparks the first class that can start, one at a time,
 * and puts the leaf back to sleep when none is left. For the same reason, a shape that is parked in many leaves does not
 * wake them all at once: the pass wakes each as it comes to it, until the capacity is used up, and goes by the subtrees
 * whose smallest parked shape is still too large.
 *
 * Invariant: no parked class of a sleeping leaf fits an open node that is not held, unless it fits `mostGained`.
 */

import { fits, raise, VCORES, type Vector, zero } from "../../model/resource-vector.ts";
import type { Shape } from "../common/shapes.ts";
import { precedes, Rank, type Ranked, SortedList } from "../common/sorted-list.ts";
import type { RequestClass } from "../jobs/job.ts";
import type { Node } from "../nodes/node.ts";
import type { Nodes } from "../nodes/nodes.ts";
import type { Partition } from "../nodes/partition.ts";
import { ParkedClasses, type ShapeGroup } from "./parked-classes.ts";
import type { PendingQueue } from "./pending-queue.ts";

/** A shape that is parked in more leaves than this is widespread. */
const FEW_LEAVES = 8;

/** One shape that is parked somewhere in a partition. It is ranked by vcores, so that a search can stop early. */
class ParkedShape implements Ranked {
  readonly rank = new Rank();
  readonly shape: Shape;
  readonly leaves = new Set<PendingQueue>();

  constructor(shape: Shape, serial: number) {
    this.shape = shape;
    this.rank.tier = shape.counted[VCORES] ?? 0;
    this.rank.serial = serial;
  }
}

/** All that is parked in one partition. */
class ParkedInPartition {
  readonly byShape = new Map<Shape, ParkedShape>();
  readonly shapes = new SortedList<ParkedShape>();
  /** The leaves that have parked classes and are not woken. */
  readonly sleeping = new Set<PendingQueue>();
  /** No node that has gained capacity has more free than this. Undefined once every gain has been followed up. */
  mostGained: Vector | undefined;
  /** The widespread shapes that may fit one of those nodes. Their leaves have not been woken. */
  widespread: ParkedShape[] = [];
}

/** What holds leave to others. An answer may err towards yes, which only wakes a leaf in vain. */
export interface Lending {
  /** Whether an ask of the leaf that is at least this large may take capacity on a held node. */
  mayLendIn(leaf: PendingQueue, least: Vector): boolean;
  /** The same for all the leaves of a partition, whose jobs have this priority at most. */
  mayLendAnywhereIn(partition: Partition, least: Vector, priority: number): boolean;
}

/** Whether a node has this much free that the leaf may use, constraints and limits apart. What has none is parked. */
export interface CapacityTest {
  isFree(leaf: PendingQueue, size: Vector): boolean;
  /** The same for many shapes in a row, while nothing changes. */
  forShapesIn(leaf: PendingQueue): (shape: Shape) => boolean;
}

export class Parking {
  /** Only the partitions in which something is parked. */
  private readonly partitions = new Map<Partition, ParkedInPartition>();
  private readonly lending: Lending;
  /** How many asks wait with each priority above zero. */
  private readonly prioritized = new Map<number, number>();
  private serial = 0;

  constructor(nodes: Pick<Nodes, "freed" | "claimEased">, lending: Lending) {
    this.lending = lending;
    nodes.freed.listen((node) => this.noteGain(node));
    nodes.claimEased.listen((node) => this.noteGain(node));
  }

  /** Counts an ask with a priority above zero that starts or stops waiting. A hold may give way to it. */
  countPrioritized(priority: number, sign: 1 | -1): void {
    const count = (this.prioritized.get(priority) ?? 0) + sign;
    if (count > 0) this.prioritized.set(priority, count);
    else this.prioritized.delete(priority);
  }

  /** Parks the next `count` classes of the leaf that the pass has not tried. */
  parkUntried(leaf: PendingQueue, count: number): void {
    const { partition } = leaf.account;
    const here = this.partitions.get(partition) ?? new ParkedInPartition();
    this.partitions.set(partition, here);
    const parked = leaf.parked ?? new ParkedClasses();
    if (!leaf.parked) here.sleeping.add(leaf);
    for (const requestClass of leaf.list.removeUntried(count) as RequestClass[]) {
      if (parked.add(requestClass)) this.parkedShape(here, requestClass.shape).leaves.add(leaf);
    }
    leaf.setParked(parked);
    leaf.updateActivity();
  }

  /** Takes a class out of the parked ones. The caller puts it in the leaf's list, or drops it. */
  remove(leaf: PendingQueue, requestClass: RequestClass): void {
    const parked = leaf.parked as ParkedClasses;
    if (!parked.remove(requestClass)) return;
    const { partition } = leaf.account;
    const here = this.partitions.get(partition) as ParkedInPartition;
    const parkedShape = here.byShape.get(requestClass.shape) as ParkedShape;
    parkedShape.leaves.delete(leaf);
    if (parkedShape.leaves.size === 0) {
      here.byShape.delete(parkedShape.shape);
      here.shapes.remove(parkedShape);
    }
    if (here.byShape.size === 0) this.partitions.delete(partition);
    if (!parked.isEmpty) return;
    here.sleeping.delete(leaf);
    leaf.setParked(undefined);
    leaf.isWoken = false;
  }

  /** In a woken leaf, unparks the first class that can start, if it comes before the next one that the pass would try. */
  unparkNext(leaf: PendingQueue, capacity: CapacityTest): void {
    const parked = leaf.parked as ParkedClasses;
    const { groups } = parked;
    const next = leaf.list.members[leaf.list.tried];
    if (capacity.isFree(leaf, parked.least)) {
      const isFreeFor = capacity.forShapesIn(leaf);
      for (; groups.tried < groups.members.length; groups.tried++) {
        const group = groups.members[groups.tried] as ShapeGroup;
        if (next && precedes(next.rank, group.rank)) return;
        if (!isFreeFor(group.shape)) continue;
        const { first } = group;
        this.remove(leaf, first);
        leaf.list.add(first);
        return;
      }
      parked.tightenLeast();
    }
    this.putToSleep(leaf);
  }

  /** Wakes the leaves that the gains since the last call could help. Gains are gathered, so that a burst costs one search. */
  wakeForGains(): void {
    for (const [partition, here] of this.partitions) {
      const { mostGained } = here;
      if (!mostGained) continue;
      here.widespread = [];
      for (const parkedShape of here.shapes.members) {
        const { shape, leaves, rank } = parkedShape;
        if (rank.tier > (mostGained[VCORES] ?? 0)) break;
        if (!fits(shape.counted, mostGained)) continue;
        if (leaves.size > FEW_LEAVES) here.widespread.push(parkedShape);
        else if (this.mayBeFree(partition, shape.counted)) for (const leaf of leaves) this.setWoken(leaf, here, true);
      }
      if (here.widespread.length === 0) here.mostGained = undefined;
    }
  }

  /** Whether a widespread shape still fits a node. The pass must then wake each leaf that it comes to, if it `mayGain`. */
  isWakingAll(partition: Partition): boolean {
    const here = this.partitions.get(partition);
    if (!here || here.widespread.length === 0) return false;
    for (let last = here.widespread.at(-1); last; last = here.widespread.at(-1)) {
      if (last.leaves.size > 0 && this.mayBeFree(partition, last.shape.counted)) return true;
      here.widespread.pop();
    }
    here.mostGained = undefined;
    return false;
  }

  /** False only if nothing that is parked in the queue or below it fits a node. */
  mayGain(queue: PendingQueue): boolean {
    return queue.parkedLeaves > 0 && this.mayBeFree(queue.account.partition, queue.leastParked);
  }

  /** After a walk that placed nothing. It may have skipped leaves at their maximum, and they must not miss the gain. */
  finishWakingAll(partition: Partition): void {
    const here = this.partitions.get(partition);
    if (!here) return;
    for (const leaf of [...here.sleeping]) if (this.mayGain(leaf)) this.setWoken(leaf, here, true);
    here.widespread = [];
    here.mostGained = undefined;
  }

  wake(leaf: PendingQueue): void {
    this.setWoken(leaf, this.partitions.get(leaf.account.partition) as ParkedInPartition, true);
  }

  /** For a leaf in which no parked class can start. */
  putToSleep(leaf: PendingQueue): void {
    this.setWoken(leaf, this.partitions.get(leaf.account.partition) as ParkedInPartition, false);
  }

  /** After a change in the leaf that may make a hold give way to it. */
  wakeForHeldNodes(leaf: PendingQueue): void {
    const { parked, isWoken } = leaf;
    if (!parked || isWoken || !this.mayBeLent(leaf.account.partition, parked.least)) return;
    if (this.lending.mayLendIn(leaf, parked.least)) this.wake(leaf);
  }

  /** For the recount: whether a gain for this shape would find the leaf, and whether one has been noted already. */
  wakeStatus(leaf: PendingQueue, shape: Shape): { isListed: boolean; isPending: boolean } {
    const here = this.partitions.get(leaf.account.partition);
    return {
      isListed: here?.byShape.get(shape)?.leaves.has(leaf) === true,
      isPending: leaf.isWoken || (here?.mostGained !== undefined && fits(shape.counted, here.mostGained)),
    };
  }

  /** For the recount. */
  sleepingLeavesIn(partition: Partition): number {
    return this.partitions.get(partition)?.sleeping.size ?? 0;
  }

  private noteGain(node: Node): void {
    const here = node.isOpen ? this.partitions.get(node.partition) : undefined;
    if (!here) return;
    here.mostGained ??= zero();
    raise(here.mostGained, node.free);
  }

  /** Whether some leaf might be given this much on one node. Capacity that gathers for a hold wakes nobody. */
  private mayBeFree(partition: Partition, size: Vector): boolean {
    return partition.index.find(size, false) !== undefined || this.mayBeLent(partition, size);
  }

  private mayBeLent(partition: Partition, size: Vector): boolean {
    let highest = 0;
    for (const priority of this.prioritized.keys()) highest = Math.max(highest, priority);
    return this.lending.mayLendAnywhereIn(partition, size, highest);
  }

  private setWoken(leaf: PendingQueue, here: ParkedInPartition, isWoken: boolean): void {
    if (leaf.isWoken === isWoken) return;
    leaf.isWoken = isWoken;
    if (isWoken) here.sleeping.delete(leaf);
    else here.sleeping.add(leaf);
    (leaf.parked as ParkedClasses).groups.tried = 0;
    leaf.updateActivity();
  }

  private parkedShape(here: ParkedInPartition, shape: Shape): ParkedShape {
    let parkedShape = here.byShape.get(shape);
    if (!parkedShape) {
      parkedShape = new ParkedShape(shape, this.serial++);
      here.byShape.set(shape, parkedShape);
      here.shapes.add(parkedShape);
    }
    return parkedShape;
  }
}
