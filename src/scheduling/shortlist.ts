import { fits, type Vector } from "../model/resource-vector.ts";
import type { Lane } from "./accounts.ts";
import { Line } from "./collections/sorted-list.ts";

/** A leaf with no more lanes than this is walked whole. */
export const SHORT_LINE = 8;

/**
 * The lanes of a leaf that are worth trying. The rest were found to fit no node, and cost a pass a check of their
 * smallest sizes, however many they are.
 */
export class Shortlist {
  readonly line = new Line<Lane>();
  /** Each lane that is left out is at least as large as one of these. */
  smallest: Vector[] = [];
  /** Whether one of those may fit now, so that the whole line has to be walked. */
  isBypassed = false;
  /** Lanes tried in vain. Once that has cost as much as a new shortlist, one is made. */
  misses = 0;

  constructor(lanes: readonly Lane[], isWorthTrying: (lane: Lane) => boolean) {
    for (const lane of lanes) {
      lane.isShortlisted = isWorthTrying(lane);
      if (lane.isShortlisted) this.line.members.push(lane);
      else this.leaveOut(lane.shape.counted);
    }
  }

  private leaveOut(size: Vector): void {
    if (this.smallest.some((other) => fits(other, size))) return;
    this.smallest = [...this.smallest.filter((other) => !fits(size, other)), size];
  }
}
