import type { Peer } from "../../src/protocol/layout.ts";

/** Tracks the peers whose report has not come, for actors that must not decide on half a picture. */
export class SyncBarrier {
  private readonly expected: ReadonlySet<Peer>;
  private readonly missing: Set<Peer>;
  private readonly postponed: (() => void)[] = [];

  constructor(peers: Iterable<Peer>) {
    this.expected = new Set(peers);
    this.missing = new Set(this.expected);
  }

  get isComplete(): boolean {
    return this.missing.size === 0;
  }

  linked(peer: Peer): void {
    if (this.expected.has(peer)) this.missing.add(peer);
  }

  reported(peer: Peer): void {
    this.missing.delete(peer);
    if (this.isComplete) for (const action of this.postponed.splice(0)) action();
  }

  /** For calls. The caller repeats a call that is never answered, so the oldest can be dropped. */
  whenComplete(action: () => void): void {
    if (this.isComplete) action();
    else if (this.postponed.push(action) > 1000) this.postponed.shift();
  }
}
