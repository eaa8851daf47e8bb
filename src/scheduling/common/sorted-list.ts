import { invariant } from "../../model/errors.ts";

/** A place in a sorted list: the lower `tier` goes first, then the lower `load`, `since` and `serial`. */
export class Rank {
  tier = 0;
  load = 0;
  since = 0;
  /** Different for every member of a list. */
  serial = 0;
}

/**
 * A member has a rank instead of inheriting one. V8 reads a field several times more slowly at a place in the code that
 * has seen more than four classes, and more than four kinds of member are compared here.
 */
export interface Ranked {
  readonly rank: Rank;
}

export function precedes(a: Rank, b: Rank): boolean {
  if (a.tier !== b.tier) return a.tier < b.tier;
  if (a.load !== b.load) return a.load < b.load;
  return a.since !== b.since ? a.since < b.since : a.serial < b.serial;
}

export function hasSameRank(a: Rank, b: Rank): boolean {
  return a.serial === b.serial && a.load === b.load && a.tier === b.tier && a.since === b.since;
}

export function copyRank(from: Rank, to: Rank): void {
  to.tier = from.tier;
  to.load = from.load;
  to.since = from.since;
  to.serial = from.serial;
}

/** Below this distance, shifting by hand beats a splice. */
const SHORT_MOVE = 32;

/** Members in order of rank. An array, because a pass walks it in order and most lists are short. */
export class SortedList<T extends Ranked> {
  readonly members: T[] = [];
  /** How many at the front a pass has tried in vain. A change among them lowers it. */
  tried = 0;

  add(member: T): void {
    this.members.push(member);
    this.settle(this.members.length - 1);
  }

  remove(member: T): void {
    const at = this.indexOf(member);
    if (at < this.tried) this.tried--;
    this.shift(at, this.members.length - 1);
    this.members.pop();
  }

  /** Removes and returns the next `count` members that have not been tried. */
  removeUntried(count: number): T[] {
    return this.members.splice(this.tried, count);
  }

  /** Call it before changing a member's rank, and `settle` after. */
  indexOf(member: T): number {
    const { members } = this;
    const at = members.length <= SHORT_MOVE ? members.indexOf(member) : this.search(member.rank, 0, members.length);
    invariant(members[at] === member, "a member of a list is where its rank puts it");
    return at;
  }

  /** Moves the member at this index to where it now belongs. */
  settle(from: number): void {
    const { members } = this;
    const { rank } = members[from] as T;
    const rises = from > 0 && precedes(rank, (members[from - 1] as T).rank);
    const sinks = !rises && from + 1 < members.length && precedes((members[from + 1] as T).rank, rank);
    let to = from;
    if (rises) to = this.search(rank, 0, from - 1);
    else if (sinks) to = this.search(rank, from + 2, members.length) - 1;
    this.tried = Math.min(this.tried, from, to);
    this.shift(from, to);
  }

  /** For when many ranks have changed at once. */
  sort(): void {
    this.members.sort((a, b) => (precedes(a.rank, b.rank) ? -1 : 1));
    this.tried = 0;
  }

  private shift(from: number, to: number): void {
    const { members } = this;
    const member = members[from] as T;
    if (Math.abs(to - from) > SHORT_MOVE) {
      members.splice(from, 1);
      members.splice(to, 0, member);
      return;
    }
    const step = to > from ? 1 : -1;
    for (let at = from; at !== to; at += step) members[at] = members[at + step] as T;
    members[to] = member;
  }

  /** The first index from `start` and below `end` whose member does not precede this rank. */
  private search(rank: Rank, start: number, end: number): number {
    let low = start;
    let high = end;
    while (low < high) {
      const middle = (low + high) >>> 1;
      if (precedes((this.members[middle] as T).rank, rank)) low = middle + 1;
      else high = middle;
    }
    return low;
  }
}
