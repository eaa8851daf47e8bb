import type { JobId } from "../../../src/model/ids.ts";
import type { Effects } from "../../../src/runtime/actor.ts";

/** Has the shard run `work` for a job, and look at the job when the turn ends. */
export type Handle = (id: JobId, work: () => void) => void;

/** One job's timers, by name. They are not saved: whoever sets one sets it again after a takeover. */
export class JobTimers {
  private readonly effects: Effects;
  private readonly id: JobId;
  private readonly handle: Handle;
  private keys: Set<string> | undefined;

  constructor(effects: Effects, id: JobId, handle: Handle) {
    this.effects = effects;
    this.id = id;
    this.handle = handle;
  }

  get now(): number {
    return this.effects.now;
  }

  /** Replaces the timer of that name. Even with no `action`, the job's demand is checked at that time. */
  at(name: string, atMs: number, action: () => void = () => {}): void {
    const key = `job/${this.id}/${name}`;
    this.keys ??= new Set();
    this.keys.add(key);
    this.effects.setTimer(key, atMs, () => {
      this.keys?.delete(key);
      this.handle(this.id, action);
    });
  }

  clear(name: string): void {
    const key = `job/${this.id}/${name}`;
    if (this.keys?.delete(key)) this.effects.clearTimer(key);
  }

  clearAll(): void {
    for (const key of this.keys ?? []) this.effects.clearTimer(key);
  }
}
