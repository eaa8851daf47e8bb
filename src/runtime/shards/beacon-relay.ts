/**
 * Repeats a host's last beacon from another thread, while the host's own thread is too busy to send the next.
 *
 * Building a large shard's actors, or taking in a peer's whole report, holds a thread for as long as it takes. Without
 * beacons another host would take the shards, fall just as silent over the same work, and lose them in its turn. The
 * relay lives in the host's process, so a manager that dies or is stopped still falls silent at once.
 */
import { packVersioned } from "../../protocol/codec.ts";
import type { Beacon } from "../../protocol/frames.ts";
import type { Cancel, Clock } from "../ports.ts";

/** A thread that is silent for longer is taken to hang, and its shards are left to others. */
const LONGEST_BUSY_MS = 120_000;

export class BeaconRelay {
  private readonly clock: Clock;
  private readonly publish: (bytes: Uint8Array) => void;
  private readonly intervalMs: number;
  private cancelTimer: Cancel | undefined;

  constructor(clock: Clock, beaconMs: number, publish: (bytes: Uint8Array) => void) {
    this.clock = clock;
    this.publish = publish;
    // So that it stays quiet beside a host that is on time.
    this.intervalMs = 1.5 * beaconMs;
  }

  /** The host has just sent this beacon itself. */
  announced(beacon: Beacon): void {
    this.stop();
    this.repeat({ ...beacon, released: [] }, LONGEST_BUSY_MS);
  }

  stop(): void {
    this.cancelTimer?.();
  }

  private repeat(beacon: Beacon, leftMs: number): void {
    if (leftMs < this.intervalMs) return;
    this.cancelTimer = this.clock.after(this.intervalMs, () => {
      this.publish(packVersioned(beacon));
      this.repeat(beacon, leftMs - this.intervalMs);
    });
  }
}
