import type { Effects } from "../../src/runtime/actor.ts";
import type { Node } from "./node.ts";

const MISSED_HEARTBEATS = 3;

/** Where heartbeats end. It passes on only the changes: silent, heard again, and lost. */
export class Liveness {
  private readonly effects: Effects;
  private readonly heardAt = new Map<Node, number>();

  constructor(effects: Effects) {
    this.effects = effects;
  }

  /** Starts the node's clock, whether or not its agent has ever spoken. */
  watch(node: Node): void {
    if (this.heardAt.has(node)) return;
    if (this.heardAt.size === 0) this.scheduleSweep();
    this.heardAt.set(node, this.effects.now);
  }

  heard(node: Node): void {
    if (this.heardAt.size === 0) this.scheduleSweep();
    this.heardAt.set(node, this.effects.now);
    node.heard();
  }

  private scheduleSweep(): void {
    this.effects.setTimer("liveness", this.effects.now + this.effects.timings.heartbeatMs, () => this.sweep());
  }

  /** Silence counts only while this host could have heard, so an outage or a pause here loses no node. */
  private sweep(): void {
    const { now, hearingSince = now, timings } = this.effects;
    for (const [node, heardAt] of this.heardAt) {
      const silenceMs = now - Math.max(heardAt, hearingSince);
      const isSilent = silenceMs > MISSED_HEARTBEATS * timings.heartbeatMs || silenceMs >= timings.nodeLossMs;
      if (isSilent && node.silentFor(silenceMs)) this.heardAt.delete(node);
    }
    if (this.heardAt.size > 0) this.scheduleSweep();
  }
}
