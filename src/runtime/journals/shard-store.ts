/**
 * A shard's saved keys and values, kept in memory over an append-only journal.
 *
 * Opening. The store replays the journal, then appends a takeover record on condition that nothing has been written since
 * the last record that it read. That record's sequence gives the owner its epoch. Every later append also names the
 * sequence that it must follow, so once another host has taken over, this one can write nothing more. The journal is thus
 * the only lock, and no lease or clock is trusted.
 *
 * Committing. All changes since the last commit are written as one group, cut into several records if it is large. A
 * replay applies a group only if all of its records are there. One commit is in flight at a time.
 *
 * Snapshots. Writing the whole state at once would stall the shard, so a snapshot saves every key again, a few with each
 * commit, each with the value that it has then. After the last, the journal is trimmed to where the snapshot began: from
 * there on it holds every live key. A snapshot that a crash cuts short has trimmed nothing, and does no harm.
 */
import { messageOf } from "../../model/errors.ts";
import { NewerFormatError, pack, packVersioned } from "../../protocol/codec.ts";
import type { Layout, ShardName } from "../../protocol/layout.ts";
import type { Change, ShardRecord } from "../../protocol/shard-records.ts";
import type { Recovery } from "../actor.ts";
import { DEFAULT_THRESHOLDS, type Thresholds, type World } from "../ports.ts";
import { FencedJournal } from "./fenced-journal.ts";
import { changeOf, Replay } from "./replay.ts";

const READ_RETRY_MS = 250;
/** A replay is given up only when this many reads in a row have failed. On a busy thread, time-outs are common. */
const MOST_FAILED_READS = 10;
const SNAPSHOT_AFTER_BYTES = 8_000_000;
const SNAPSHOT_BYTES_A_COMMIT = 4_000_000;

export interface StoreOwner {
  /** The takeover record is stored. Decoding the values comes next, and may hold the thread for long. */
  taken(): void;
  opened(): void;
  /** Another host owns the shard, or its journal cannot be read. Nothing more will be written. */
  lost(cause: string): void;
  /** The journal is of a newer format. Nothing was written, and another try cannot help. */
  refused(cause: string): void;
}

/** `bytes` is the msgpack of the commit's changes. */
export function commitRecords(
  bytes: Uint8Array,
  epoch: number,
  startsSnapshot: boolean,
  { recordBytes } = DEFAULT_THRESHOLDS,
): Uint8Array[] {
  const parts = Math.ceil(bytes.length / recordBytes);
  return Array.from({ length: parts }, (_, part) =>
    packVersioned({
      kind: "commit",
      epoch,
      part,
      parts,
      snapshot: (startsSnapshot && part === 0) || undefined,
      bytes: bytes.subarray(part * recordBytes, (part + 1) * recordBytes),
    } satisfies ShardRecord),
  );
}

export class ShardStore {
  epoch = 0;
  /** The live values. They are the actors' own objects, so this costs no copy. */
  values = new Map<string, unknown>();
  private readonly world: World;
  private readonly thresholds: Thresholds;
  private readonly layout: Layout;
  private readonly shard: ShardName;
  private readonly recovery: Recovery;
  private readonly owner: StoreOwner;
  private readonly journal: FencedJournal;
  /** Undefined erases. */
  private changed = new Map<string, unknown>();
  private sinceSnapshot = { records: 0, bytes: 0 };
  private lastSnapshotBytes = 0;
  /** The snapshot in progress: the sequence at which it began, and the keys that it has yet to save. */
  private snapshot: { from: number; keys: string[] } | undefined;
  private closed = false;

  constructor(world: World, layout: Layout, shard: ShardName, recovery: Recovery, owner: StoreOwner) {
    this.world = world;
    this.thresholds = world.thresholds;
    this.layout = layout;
    this.shard = shard;
    this.recovery = recovery;
    this.owner = owner;
    this.journal = new FencedJournal(world, shard, 0, () => this.lose("another manager has taken the shard"));
  }

  get hasChanges(): boolean {
    return this.changed.size > 0 || this.snapshot !== undefined;
  }

  /** Why the commit in flight keeps failing, if it does. */
  get trouble(): string | undefined {
    return this.journal.trouble;
  }

  /** Replays, then appends the takeover record right behind what it read, so that nothing lies between unseen. */
  open(attempt: string): void {
    this.replay(new Replay(this.recovery), attempt);
  }

  save(key: string, value: unknown): void {
    this.values.set(key, value);
    this.changed.set(key, value);
  }

  erase(key: string): void {
    if (this.values.delete(key)) this.changed.set(key, undefined);
  }

  /** Writes all changes as one atomic group. The caller keeps one commit in flight. */
  commit(done: () => void): void {
    const startsSnapshot = this.startSnapshotIfDue();
    const changes = this.nextOfSnapshot();
    for (const [key, value] of this.changed) changes.push(changeOf(key, value));
    this.changed = new Map();
    const bytes = pack(changes);
    const records = commitRecords(bytes, this.epoch, startsSnapshot, this.thresholds);
    this.sinceSnapshot.records += records.length;
    this.sinceSnapshot.bytes += bytes.length;
    const write = (): void => {
      const record = records.shift();
      if (record) {
        this.journal.append(record, write);
        return;
      }
      this.finishSnapshot();
      done();
    };
    write();
  }

  close(): void {
    this.closed = true;
    this.journal.close();
  }

  private replay(replay: Replay, attempt: string, failedReads = 0): void {
    this.world.journals.read(this.shard, replay.next, this.thresholds.replayBatch).then(
      (records) => {
        if (this.closed) return;
        try {
          for (const record of records) replay.add(record);
        } catch (error) {
          if (!(error instanceof NewerFormatError)) throw error;
          this.close();
          this.owner.refused(`cannot open the journal ${this.shard}: ${error.message}`);
          return;
        }
        if (records.length > 0) this.replay(replay, attempt);
        else this.takeOver(replay, attempt);
      },
      (error) => {
        if (failedReads + 1 >= MOST_FAILED_READS) this.lose(`its journal cannot be read: ${messageOf(error)}`);
        else this.world.clock.after(READ_RETRY_MS, () => this.closed || this.replay(replay, attempt, failedReads + 1));
      },
    );
  }

  private takeOver(replay: Replay, attempt: string): void {
    this.journal.last = replay.next - 1;
    this.journal.append(packVersioned({ kind: "takeover", attempt } satisfies ShardRecord), () => {
      this.epoch = this.layout.epochAt(this.journal.last);
      this.owner.taken();
      // After what the owner has just published has left.
      this.world.clock.soon(() => {
        if (this.closed) return;
        this.adopt(replay);
        this.sinceSnapshot.records = replay.records;
        this.owner.opened();
      });
    });
  }

  private adopt(replay: Replay): void {
    const { values, damage } = replay.result();
    this.values = values;
    for (const [name, damaged] of damage) {
      const { bytes: _, ...view } = damaged;
      const message = `${this.recovery.describe(view)} is unreadable, and was set aside`;
      this.world.log.warn({ journal: this.shard, ...view }, message);
      this.save(name, damaged);
      if (view.key !== undefined) this.changed.set(view.key, values.get(view.key));
    }
    if (damage.size === 0) return;
    for (const [key, value] of this.recovery.afterDamage(this.shard, values)) this.save(key, value);
  }

  /** Returns whether this commit starts a snapshot. */
  private startSnapshotIfDue(): boolean {
    const { records, bytes } = this.sinceSnapshot;
    const due =
      records > this.thresholds.snapshotAfterRecords + this.values.size / 4 ||
      bytes > SNAPSHOT_AFTER_BYTES + 2 * this.lastSnapshotBytes;
    const starts = due && !this.snapshot;
    if (starts) {
      this.snapshot = { from: this.journal.last + 1, keys: [...this.values.keys()].reverse() };
      this.sinceSnapshot = { records: 0, bytes: 0 };
    }
    return starts;
  }

  /** This commit's share of the snapshot, less the keys that it saves anyway. */
  private nextOfSnapshot(): Change[] {
    const changes: Change[] = [];
    for (let bytes = 0; changes.length < this.thresholds.snapshotKeysPerCommit && bytes < SNAPSHOT_BYTES_A_COMMIT; ) {
      const key = this.snapshot?.keys.pop();
      if (key === undefined) break;
      if (this.changed.has(key)) continue;
      const change = changeOf(key, this.values.get(key));
      changes.push(change);
      bytes += change[1]?.length ?? 0;
    }
    return changes;
  }

  private finishSnapshot(): void {
    if (this.snapshot?.keys.length !== 0) return;
    this.lastSnapshotBytes = this.sinceSnapshot.bytes;
    this.world.journals.trim(this.shard, this.snapshot.from).then(
      () => {},
      (error) => this.world.log.warn({ journal: this.shard, cause: messageOf(error) }, "a journal was not trimmed"),
    );
    this.snapshot = undefined;
  }

  private lose(cause: string): void {
    if (this.closed) return;
    this.close();
    this.owner.lost(cause);
  }
}
