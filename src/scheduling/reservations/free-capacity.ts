import { timesIn, type Vector } from "../../model/resource-vector.ts";
import type { Step } from "./timeline.ts";

/** What is free over a window of time, while the stages of one request are put into it. */
export class FreeCapacity {
  private readonly steps: Step[];

  /** The steps have no gaps, and their amounts are what is free. */
  constructor(steps: Step[]) {
    this.steps = [...steps];
  }

  /** The first time from `from` on at which `size` is free for `durationMs`. */
  earliest(size: Vector, durationMs: number, from: number): number | undefined {
    let startAt = from;
    for (let at = this.indexAt(from); at < this.steps.length; at++) {
      const step = this.steps[at] as Step;
      if (timesIn(size, step.amount) < 1) startAt = step.endAt;
      else if (step.endAt - startAt >= durationMs) return startAt;
    }
    return undefined;
  }

  /** Takes `size` as many times as is free throughout, up to `most`. Returns how many. */
  take(size: Vector, most: number, startAt: number, endAt: number): number {
    const [first, end] = [this.cut(startAt), this.cut(endAt)];
    const covered = this.steps.slice(first, end);
    const times = covered.reduce((least, { amount }) => Math.min(least, timesIn(size, amount)), most);
    for (const [at, step] of covered.entries()) {
      this.steps[first + at] = { ...step, amount: step.amount.map((free, of) => free - times * (size[of] ?? 0)) };
    }
    return times;
  }

  /** Makes a step start at `time`, and returns its index. */
  private cut(time: number): number {
    const at = this.indexAt(time);
    const step = this.steps[at];
    if (!step || step.startAt >= time) return at;
    this.steps.splice(at, 1, { ...step, endAt: time }, { ...step, startAt: time });
    return at + 1;
  }

  /** The first step that ends after `time`. */
  private indexAt(time: number): number {
    let [low, high] = [0, this.steps.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if ((this.steps[middle]?.endAt ?? 0) > time) high = middle;
      else low = middle + 1;
    }
    return low;
  }
}
