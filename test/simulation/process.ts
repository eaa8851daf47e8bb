import type { Cancel, Clock } from "../../src/runtime/ports.ts";
import type { VirtualClock } from "../../src/simulator/clock/virtual-clock.ts";

/** One life of a simulated process. All that happens to it goes through `run`, so it can be killed or paused. */
export class SimulatedProcess implements Clock {
  alive = true;
  /** Cut off from the bus and the journals. */
  isolated = false;
  /** Its beacons and those of other hosts pass each other by, while all else flows. Two owners then compete. */
  estranged = false;
  /** How far its clock is ahead. */
  skewMs = 0;
  private readonly clock: VirtualClock;
  private readonly cleanups: Cancel[] = [];
  private backlog: (() => void)[] | undefined;

  constructor(clock: VirtualClock) {
    this.clock = clock;
  }

  now(): number {
    return this.clock.now() + this.skewMs;
  }

  after(ms: number, action: () => void): Cancel {
    let cancelled = false;
    const cancel = this.clock.after(ms, () => this.run(() => cancelled || action()));
    return () => {
      cancelled = true;
      cancel();
    };
  }

  soon(action: () => void): void {
    this.clock.soon(() => this.run(action));
  }

  run(action: () => void): void {
    if (this.backlog) this.backlog.push(action);
    else if (this.alive) action();
  }

  onKill(cleanup: Cancel): void {
    this.cleanups.push(cleanup);
  }

  kill(): void {
    this.alive = false;
    this.backlog = undefined;
    for (const cleanup of this.cleanups) cleanup();
  }

  /** As SIGSTOP, then SIGCONT. */
  pause(ms: number): void {
    if (this.backlog || !this.alive) return;
    this.backlog = [];
    this.clock.after(ms, () => {
      const backlog = this.backlog ?? [];
      this.backlog = undefined;
      for (const action of backlog) this.run(action);
    });
  }
}
