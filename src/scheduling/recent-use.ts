import { dominantShare } from "../model/resource-vector.ts";
import type { Queue, User } from "./accounts.ts";
import { rankAll } from "./waiting.ts";

/** Ranks change slowly, and ranking sorts a whole leaf. */
const RANK_INTERVAL_MS = 1000;
/** In seconds of the whole partition. */
const NEGLIGIBLE = 1e-9;

/** One user's use of one leaf and partition, in seconds of the whole partition, fading with the leaf's half-life. */
export interface UseRecord {
  used: number;
  /** The share that the user has held since `at`. */
  share: number;
  at: number;
  halfLifeMs: number;
}

function usedBy({ used, share, at, halfLifeMs }: UseRecord, now: number): number {
  const kept = 2 ** (-Math.max(0, now - at) / halfLifeMs);
  return used * kept + (share * (1 - kept) * halfLifeMs) / 1000 / Math.LN2;
}

function keyOf(leaf: Queue, user: User): string {
  return JSON.stringify([leaf.spec.path, leaf.partition.name, user.name]);
}

/** What the `usage` order goes by. */
export class RecentUse {
  readonly records = new Map<string, UseRecord>();
  /** The keys of the records that have changed since they were saved. */
  readonly unsaved = new Set<string>();
  /** The leaves that have this order. */
  leaves: Queue[] = [];
  private rankedAt = Number.NEGATIVE_INFINITY;

  /** A record from an earlier scheduler. Its containers are counted again as they are reported. */
  restore(key: string, record: UseRecord, now: number): void {
    const used = usedBy(record, now);
    if (used > NEGLIGIBLE) this.records.set(key, { ...record, used, share: 0, at: now });
    this.unsaved.add(key);
  }

  /** Call it after a change of what the user holds. */
  note(leaf: Queue, user: User, now: number): void {
    const key = keyOf(leaf, user);
    const earlier = this.records.get(key);
    const share = dominantShare(user.used, leaf.partition.measure);
    if (share === (earlier?.share ?? 0)) return;
    const used = earlier ? usedBy(earlier, now) : 0;
    this.records.set(key, { used, share, at: now, halfLifeMs: leaf.spec.usageHalfLifeMs });
    this.unsaved.add(key);
  }

  weightedUseOf(leaf: Queue, user: User, now: number): number {
    const record = this.records.get(keyOf(leaf, user));
    return record ? usedBy(record, now) / (user.weight || NEGLIGIBLE) : 0;
  }

  rank(now: number): void {
    if (this.leaves.length === 0 || now < this.rankedAt + RANK_INTERVAL_MS) return;
    this.rankedAt = now;
    for (const leaf of this.leaves) {
      for (const user of leaf.users.values()) {
        // The partition may have changed its size.
        this.note(leaf, user, now);
        user.recentUse = this.weightedUseOf(leaf, user, now);
      }
      rankAll(leaf);
    }
  }
}
