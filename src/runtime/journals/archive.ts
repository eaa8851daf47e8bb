import type { JobId } from "../../model/ids.ts";
import { packVersioned, unpackVersioned } from "../../protocol/codec.ts";
import { blockOf, type ContainerView, type Finished, type HistoryEntry } from "../../protocol/jobs.ts";
import { HISTORY_PREFIX, packEntry, unpackEntry } from "../../protocol/stored-values.ts";
import { savedUnder } from "../actor.ts";
import { type Cancel, DEFAULT_THRESHOLDS, LARGEST_RECORD_BYTES, type World } from "../ports.ts";
import type { ShardStore } from "./shard-store.ts";

export const HISTORY_JOURNAL = "history";
/** Entries gather this long, so that history adds few writes to the path of a job. */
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
  /** By block and job, the latest entry of containers, until the turn ends and encodes it. */
  private open = new Map<number, Map<JobId, ContainerView[]>>();
  private unsealed: [key: string, entry: HistoryEntry][] = [];
  /** The entries that no crash can undo any more, oldest first. */
  private readonly committed: Packed[];
  private busy: Cancel | undefined;
  private closed = false;

  constructor(world: World, store: ShardStore, wake: () => void) {
    this.world = world;
    this.store = store;
    this.wake = wake;
    this.entries = new Map(savedUnder<HistoryEntry>(store.values, HISTORY_PREFIX));
    this.committed = Array.from(this.entries, packed);
    this.schedule(GATHER_MS);
  }

  add(finished: Finished): void {
    if (finished.kind === "job") this.enter(`job/${finished.job.id}`, finished);
    else this.addContainer(finished.container);
  }

  /** The caller commits, then calls the result. */
  seal(): () => void {
    const sealed = this.unsealed.map(packed);
    for (const { key, bytes } of sealed) this.store.save(HISTORY_PREFIX + key, bytes);
    this.unsealed = [];
    if (this.open.size > 0) this.open = new Map();
    return () => {
      for (const entry of sealed) this.committed.push(entry);
      this.schedule(GATHER_MS);
    };
  }

  close(): void {
    this.closed = true;
    this.busy?.();
  }

  private addContainer(container: ContainerView): void {
    const block = blockOf(container.id);
    const byJob = this.open.get(block) ?? new Map<JobId, ContainerView[]>();
    const open = byJob.get(container.job);
    // An entry must fit a record, so one whose size has no small bound starts a new one.
    const isSmall =
      container.end?.message === undefined && container.earlier === undefined && container.earlierQueues === undefined;
    if (isSmall && open && open.length < (this.world.thresholds ?? DEFAULT_THRESHOLDS).historyBatch) {
      open.push(container);
      return;
    }
    const containers = [container];
    this.open.set(block, byJob.set(container.job, containers));
    this.enter(`container/${container.id}`, { kind: "containers", containers });
  }

  private enter(key: string, entry: HistoryEntry): void {
    this.entries.set(key, entry);
    this.unsealed.push([key, entry]);
  }

  private schedule(delayMs: number): void {
    if (this.committed.length > 0 && !this.closed) this.busy ??= this.world.clock.after(delayMs, () => this.append());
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
      this.busy = undefined;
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
