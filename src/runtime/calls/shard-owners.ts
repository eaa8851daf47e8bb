import type { Beacon, ReplyFrame } from "../../protocol/frames.ts";
import type { Callee, ShardName } from "../../protocol/layout.ts";

export interface ShardOwner {
  manager: string;
  epoch: number;
  heardAt: number;
}

/** What a caller knows of who holds each shard, from the managers' beacons and from replies. */
export class ShardOwners {
  readonly byShard = new Map<ShardName, ShardOwner>();
  /** A new owner can reply before its beacon is heard, and from then on the old one must not be believed. */
  private readonly highestEpochs = new Map<Callee, number>();
  /** By host, as of its last beacon. */
  private readonly malformedByHost = new Map<string, number>();

  get malformedFrames(): number {
    return [...this.malformedByHost.values()].reduce((sum, count) => sum + count, 0);
  }

  /** Returns the shards that have a new owner. */
  heard({ host, manager, owned, malformed }: Beacon, now: number): ShardName[] {
    if (malformed) this.malformedByHost.set(host, malformed);
    const moved: ShardName[] = [];
    for (const [shard, epoch] of owned) {
      const known = this.byShard.get(shard)?.epoch ?? 0;
      if (epoch < known) continue;
      this.byShard.set(shard, { manager, epoch, heardAt: now });
      this.highestEpochs.set(shard, Math.max(epoch, this.highestEpochs.get(shard) ?? 0));
      if (epoch > known) moved.push(shard);
    }
    return moved;
  }

  /** Whether the replies come from the shard's latest known owner. Their epoch counts as known from now on. */
  isCurrent({ from, epoch }: ReplyFrame): boolean {
    if (epoch < (this.highestEpochs.get(from) ?? 0)) return false;
    this.highestEpochs.set(from, epoch);
    return true;
  }
}
