import type { Cancel, Clock } from "../../runtime/ports.ts";

interface Event {
  at: number;
  order: number;
  action: (() => void) | undefined;
}

function isBefore(a: Event, b: Event): boolean {
  return a.at < b.at || (a.at === b.at && a.order < b.order);
}

/**
 * Time that jumps from one event to the next. Events wait in a binary heap, ordered by their time and then by when they
 * were scheduled, so every run takes them in the same order. A cancelled event stays in the heap without its action.
 */
export class VirtualClock implements Clock {
  private time: number;
  private scheduled = 0;
  private readonly heap: Event[] = [];

  constructor(start: number) {
    this.time = start;
  }

  now(): number {
    return this.time;
  }

  after(ms: number, action: () => void): Cancel {
    const event: Event = { at: this.time + Math.max(0, ms), order: this.scheduled++, action };
    const { heap } = this;
    let at = heap.push(event) - 1;
    for (let parent = heap[(at - 1) >> 1]; parent && isBefore(event, parent); parent = heap[(at - 1) >> 1]) {
      heap[at] = parent;
      at = (at - 1) >> 1;
    }
    heap[at] = event;
    return () => {
      event.action = undefined;
    };
  }

  soon(action: () => void): void {
    this.after(0, action);
  }

  /** Runs events for at most `ms`. Returns whether it stopped because `done` held. */
  run(ms: number, done: () => boolean = () => false): boolean {
    const end = this.time + ms;
    while (!done()) {
      const event = this.heap[0];
      if (!event || event.at > end) {
        if (Number.isFinite(end)) this.time = end;
        return false;
      }
      this.removeFirst();
      if (!event.action) continue;
      this.time = event.at;
      event.action();
    }
    return true;
  }

  private removeFirst(): void {
    const { heap } = this;
    const last = heap.pop();
    if (!last || heap.length === 0) return;
    let at = 0;
    for (;;) {
      const [left, right] = [heap[2 * at + 1], heap[2 * at + 2]];
      const child = left && right && isBefore(right, left) ? right : left;
      if (!child || !isBefore(child, last)) break;
      heap[at] = child;
      at = 2 * at + (child === left ? 1 : 2);
    }
    heap[at] = last;
  }
}
