import { packVersioned, unpackVersioned } from "../../protocol/codec.ts";
import type { Finished, HistoryEntry } from "../../protocol/jobs.ts";
import { HISTORY_PREFIX, packEntry, unpackEntry } from "../../protocol/stored-values.ts";
import { type HistoryBatcher, savedUnder } from "../actor.ts";
import { type Cancel, LARGEST_RECORD_BYTES, type World } from "../ports.ts";
import type { ShardStore } from "./shard-store.ts";

export const HISTORY_JOURNAL = "history";
/** Entries gather this long, so that the history costs few writes. */
const GATHER_MS = 100;

export function readHistoryRecord(bytes: Uint8Array): HistoryEntry[] {
  return unpackVersioned<Uint8Array[]>(bytes).map(unpackEntry);
}

interface Packed {
  key: string;
  bytes: Uint8Array;
}

function packed([key, entry]: [string, HistoryEntry]): Packed {
  return { key, bytes: packEntry(entry) };
}

/** Moves entries to the history journal. Each stays saved in its shard until it is there, so a crash only repeats it. */
export class Archive {
  readonly entries: Map<string, HistoryEntry>;
  private readonly world: World;
  private readonly store: ShardStore;
  private readonly wake: () => void;
  private readonly batcher: HistoryBatcher;
  private unsealed: [key: string, entry: HistoryEntry][] = [];
  /** The entries that no crash can undo any more, oldest first. */
  private readonly committed: Packed[];
  /** Set from when an append is scheduled until it has ended. */
  private cancelAppend: Cancel | undefined;
  private closed = false;

  constructor(world: World, store: ShardStore, batcher: HistoryBatcher, wake: () => void) {
    this.world = world;
    this.store = store;
    this.batcher = batcher;
    this.wake = wake;
    this.entries = new Map(savedUnder<HistoryEntry>(store.values, HISTORY_PREFIX));
    this.committed = Array.from(this.entries, packed);
    this.schedule(GATHER_MS);
  }

  add(finished: Finished): void {
    const opened = this.batcher.add(finished);
    if (!opened) return;
    this.entries.set(opened[0], opened[1]);
    this.unsealed.push(opened);
  }

  /** The caller commits, then calls the result. */
  seal(): () => void {
    const sealed = this.unsealed.map(packed);
    for (const { key, bytes } of sealed) this.store.save(HISTORY_PREFIX + key, bytes);
    this.unsealed = [];
    this.batcher.seal();
    return () => {
      for (const entry of sealed) this.committed.push(entry);
      this.schedule(GATHER_MS);
    };
  }

  close(): void {
    this.closed = true;
    this.cancelAppend?.();
  }

  private schedule(delayMs: number): void {
    if (this.committed.length > 0 && !this.closed)
      this.cancelAppend ??= this.world.clock.after(delayMs, () => this.append());
  }

  private append(): void {
    const batch: Uint8Array[] = [];
    let size = 0;
    for (const { bytes } of this.committed) {
      size += bytes.length + 5;
      if (size > LARGEST_RECORD_BYTES - 16 && batch.length > 0) break;
      batch.push(bytes);
    }
    const next = (delayMs: number): void => {
      this.cancelAppend = undefined;
      this.schedule(delayMs);
    };
    this.world.journals.append(HISTORY_JOURNAL, packVersioned(batch)).then(
      () => {
        if (this.closed) return;
        for (const { key } of this.committed.splice(0, batch.length)) {
          this.entries.delete(key);
          this.store.erase(HISTORY_PREFIX + key);
        }
        this.wake();
        next(size > LARGEST_RECORD_BYTES / 2 ? 0 : GATHER_MS);
      },
      () => next(5 * GATHER_MS),
    );
  }
}
