import { assign, fits, lower, type Vector, zero } from "../../model/resource-vector.ts";
import { Heap } from "../common/heap.ts";
import type { Shape } from "../common/shapes.ts";
import { copyRank, hasSameRank, precedes, Rank, type Ranked, SortedList } from "../common/sorted-list.ts";
import type { RequestClass } from "../jobs/job.ts";

/** The parked classes of one leaf that have one shape. It ranks as the first of them does. */
export class ShapeGroup implements Ranked {
  readonly rank = new Rank();
  readonly shape: Shape;
  readonly classes = new SortedList<RequestClass>();

  constructor(shape: Shape) {
    this.shape = shape;
  }

  get first(): RequestClass {
    return this.classes.members[0] as RequestClass;
  }
}

/** A place in one of several sorted lists that are being merged. */
interface MergeCursor {
  members: readonly RequestClass[];
  at: number;
}

function byRank(a: MergeCursor, b: MergeCursor): number {
  return precedes((a.members[a.at] as RequestClass).rank, (b.members[b.at] as RequestClass).rank) ? -1 : 1;
}

/**
 * The request classes of one leaf that fit no node. They are grouped by shape, so that finding the first one that a freed
 * node could take costs a step for each shape, however many jobs and users wait.
 */
export class ParkedClasses {
  /** Its `tried` counts the groups that this pass has found to fit nowhere still. */
  readonly groups = new SortedList<ShapeGroup>();
  /** No parked class is smaller in any dimension. */
  readonly least: Vector = zero();
  private readonly byShape = new Map<Shape, ShapeGroup>();

  get isEmpty(): boolean {
    return this.groups.members.length === 0;
  }

  get first(): RequestClass | undefined {
    return this.groups.members[0]?.first;
  }

  /** Returns whether it is the first of its shape. */
  add(requestClass: RequestClass): boolean {
    const { shape } = requestClass;
    const known = this.byShape.get(shape);
    requestClass.isParked = true;
    if (known) {
      known.classes.add(requestClass);
      this.followFirst(known);
      return false;
    }
    if (this.isEmpty) assign(this.least, shape.counted);
    else lower(this.least, shape.counted);
    const group = new ShapeGroup(shape);
    group.classes.add(requestClass);
    copyRank(requestClass.rank, group.rank);
    this.groups.add(group);
    this.byShape.set(shape, group);
    return true;
  }

  /** Returns whether it was the last of its shape. */
  remove(requestClass: RequestClass): boolean {
    const group = this.byShape.get(requestClass.shape) as ShapeGroup;
    requestClass.isParked = false;
    group.classes.remove(requestClass);
    if (group.classes.members.length > 0) {
      this.followFirst(group);
      return false;
    }
    this.groups.remove(group);
    this.byShape.delete(group.shape);
    // A small shape that has come and gone must not make every later wake-up search all the large ones.
    if (fits(group.shape.counted, this.least)) this.tightenLeast();
    return true;
  }

  /** Gives a parked class the rank of its first ask. */
  rerank(requestClass: RequestClass): void {
    const group = this.byShape.get(requestClass.shape) as ShapeGroup;
    const at = group.classes.indexOf(requestClass);
    copyRank(requestClass.first.rank, requestClass.rank);
    group.classes.settle(at);
    this.followFirst(group);
  }

  /** For when many classes' ranks have changed at once. */
  sort(): void {
    for (const group of this.groups.members) {
      group.classes.sort();
      copyRank(group.first.rank, group.rank);
    }
    this.groups.sort();
  }

  /** Makes `least` exact again after removals. */
  tightenLeast(): void {
    const { members } = this.groups;
    assign(this.least, members[0]?.shape.counted ?? []);
    for (const { shape } of members) lower(this.least, shape.counted);
  }

  /** The parked classes of the shapes that pass the test, merged with the sorted `others`. Reading the first few is cheap. */
  *mergedWith(others: readonly RequestClass[], includes: (shape: Shape) => boolean): Generator<RequestClass> {
    const cursors = new Heap<MergeCursor>(byRank);
    function* takeUpTo(bound: ShapeGroup | undefined): Generator<RequestClass> {
      for (let cursor = cursors.peek(); cursor; cursor = cursors.peek()) {
        const next = cursor.members[cursor.at] as RequestClass;
        if (bound && precedes(bound.rank, next.rank)) return;
        cursors.pop();
        if (++cursor.at < cursor.members.length) cursors.push(cursor);
        yield next;
      }
    }
    if (others.length > 0) cursors.push({ members: others, at: 0 });
    for (const group of this.groups.members) {
      if (!includes(group.shape)) continue;
      cursors.push({ members: group.classes.members, at: 0 });
      yield* takeUpTo(group);
    }
    yield* takeUpTo(undefined);
  }

  private followFirst(group: ShapeGroup): void {
    if (hasSameRank(group.first.rank, group.rank)) return;
    const at = this.groups.indexOf(group);
    copyRank(group.first.rank, group.rank);
    this.groups.settle(at);
  }
}
