import type { JobId } from "../../../src/model/ids.ts";
import type { Effects } from "../../../src/runtime/actor.ts";

/** Calls that are held until a job ends, or their time is up. */
export class Waiters {
  private readonly effects: Effects;
  private readonly byJob = new Map<JobId, Map<string, () => void>>();
  private count = 0;

  constructor(effects: Effects) {
    this.effects = effects;
  }

  add(job: JobId, waitMs: number, answer: () => void): void {
    const timer = `waiter/${++this.count}`;
    const waiters = this.byJob.get(job) ?? new Map<string, () => void>();
    this.byJob.set(job, waiters.set(timer, answer));
    this.effects.setTimer(timer, this.effects.now + waitMs, () => {
      waiters.delete(timer);
      if (waiters.size === 0) this.byJob.delete(job);
      answer();
    });
  }

  release(job: JobId): void {
    for (const [timer, answer] of this.byJob.get(job) ?? []) {
      this.effects.clearTimer(timer);
      answer();
    }
    this.byJob.delete(job);
  }
}
