import type { Ordering, PendingRequest, Ranker, SavedRecords, UserAccount } from "./ordering.ts";

/** The jobs of the user who has used least lately go first. Use fades with the leaf's `usageHalfLife`. */
export const usage: Ordering = {
  name: "usage",
  aheadBecause: "belongs to a user who has used less",
  createRanker: () => new RecentUse(),
};

/** In seconds of the whole partition. */
const NEGLIGIBLE = 1e-9;
const PRUNE_INTERVAL_MS = 3_600_000;

/** One user's use of one leaf and partition, in seconds of the whole partition, fading with the leaf's half-life. */
interface UseRecord {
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

function keyOf({ queue, partition, user }: UserAccount): string {
  return JSON.stringify([queue.path, partition, user]);
}

class RecentUse implements Ranker, SavedRecords {
  /** Ranks change slowly, and ranking sorts a whole leaf. */
  readonly rerankIntervalMs = 1000;
  readonly saved = this;
  readonly prefix = "use/";
  readonly records = new Map<string, UseRecord>();
  readonly unsaved = new Set<string>();
  /** Use as it stood when first read in this interval, so that all requests of one user rank alike. */
  private readonly readings = new Map<string, number>();
  private prunedAt = Number.NEGATIVE_INFINITY;

  rank(request: PendingRequest, now: number): number {
    const key = keyOf(request);
    const record = this.records.get(key);
    const used = this.readings.get(key) ?? (record ? usedBy(record, now) : 0);
    this.readings.set(key, used);
    return used / (request.userWeight || NEGLIGIBLE);
  }

  beforeRerank(accounts: Iterable<UserAccount>, now: number): void {
    this.readings.clear();
    // A share also changes with the size of its partition.
    for (const account of accounts) this.usageChanged(account, now);
    if (now >= this.prunedAt + PRUNE_INTERVAL_MS) this.prune(now);
  }

  usageChanged(account: UserAccount, now: number): void {
    const key = keyOf(account);
    const earlier = this.records.get(key);
    const share = account.userShare;
    if (share === (earlier?.share ?? 0)) return;
    const used = earlier ? usedBy(earlier, now) : 0;
    this.records.set(key, { used, share, at: now, halfLifeMs: account.queue.usageHalfLifeMs });
    this.unsaved.add(key);
  }

  /** A record from an earlier scheduler. Its containers are counted again as they are reported. */
  restore(key: string, record: UseRecord, now: number): void {
    const used = usedBy(record, now);
    if (used > NEGLIGIBLE) this.records.set(key, { ...record, used, share: 0, at: now });
    this.unsaved.add(key);
  }

  /** Forgets the users who hold nothing and whose use has faded away. */
  private prune(now: number): void {
    this.prunedAt = now;
    for (const [key, record] of this.records) {
      if (record.share > 0 || usedBy(record, now) > NEGLIGIBLE) continue;
      this.records.delete(key);
      this.unsaved.add(key);
    }
  }
}
