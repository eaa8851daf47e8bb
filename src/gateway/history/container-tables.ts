import { setImmediate as breathe } from "node:timers/promises";
import type { Database, RootDatabase } from "lmdb";
import type { ContainerId, JobId } from "../../model/ids.ts";
import { blockOf, type ContainerView } from "../../protocol/jobs.ts";
import { packEntry, unpackEntry } from "../../protocol/stored-values.ts";
import { END, ROWS_A_BREATH } from "./job-tables.ts";

/** Where an entry stands in the history journal. */
type Place = [sequence: number, index: number];
type EntryKey = [JobId, block: number, ...Place];

export function lastEndOf(containers: ContainerView[]): number {
  return containers.reduce((latest, { end }) => Math.max(latest, end?.at ?? 0), 0);
}

function containersIn(bytes: Uint8Array): ContainerView[] {
  const entry = unpackEntry(bytes);
  return entry.kind === "containers" ? entry.containers : [];
}

/**
 * Containers that have ended, by job and by time. A row is an entry of the history. After a crash or a restore one
 * container can be in two, so a block is always read whole, and the later word counts.
 */
export class ContainerTables {
  private readonly entries: Database<Uint8Array, EntryKey>;
  private readonly byEnd: Database<true, [lastEndedAt: number, ...EntryKey]>;

  constructor(root: RootDatabase) {
    this.entries = root.openDB("containers", { encoding: "binary" });
    this.byEnd = root.openDB("containers-by-end", {});
  }

  add(containers: ContainerView[], place: Place): void {
    const [first] = containers;
    if (!first) return;
    const key: EntryKey = [first.job, blockOf(first.id), ...place];
    this.entries.put(key, packEntry({ kind: "containers", containers }));
    this.byEnd.put([lastEndOf(containers), ...key], true);
  }

  /** In the order of their ids. */
  of(job: JobId, from: ContainerId, limit = Number.POSITIVE_INFINITY): ContainerView[] {
    const found: ContainerView[] = [];
    for (let block = blockOf(from); found.length < limit; block++) {
      const [next] = this.entries.getKeys({ start: [job, block, 0, 0], end: [job, END, 0, 0], limit: 1 });
      if (!next) break;
      block = next[1];
      found.push(...this.inBlock(job, block).filter(({ id }) => id >= from));
    }
    return found.sort((a, b) => a.id - b.id).slice(0, limit);
  }

  async *endedSince(time: number): AsyncGenerator<ContainerView> {
    const read = new Set<string>();
    let rows = 0;
    for (const [, job, block] of this.byEnd.getKeys({ start: [time, 0, 0, 0, 0], snapshot: false })) {
      if (read.has(`${job}/${block}`)) continue;
      read.add(`${job}/${block}`);
      for (const container of this.inBlock(job, block)) {
        if ((container.end?.at ?? 0) >= time) yield container;
        if (++rows % ROWS_A_BREATH === 0) await breathe();
      }
    }
  }

  /** Removes some of the entries that ended before this time. Returns how many. */
  removeBefore(time: number): number {
    const keys = [...this.byEnd.getKeys({ end: [time, 0, 0, 0, 0], limit: ROWS_A_BREATH })];
    for (const key of keys) {
      this.entries.remove([key[1], key[2], key[3], key[4]]);
      this.byEnd.remove(key);
    }
    return keys.length;
  }

  private inBlock(job: JobId, block: number): ContainerView[] {
    const byId = new Map<ContainerId, ContainerView>();
    for (const { value } of this.entries.getRange({ start: [job, block, 0, 0], end: [job, block, END, 0] })) {
      for (const container of containersIn(value)) byId.set(container.id, container);
    }
    return [...byId.values()];
  }
}
