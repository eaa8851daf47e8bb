import { setImmediate as breathe } from "node:timers/promises";
import type { Database, RootDatabase } from "lmdb";
import type { ContainerId, JobId } from "../../model/ids.ts";
import { blockOf, type ContainerView } from "../../protocol/jobs.ts";
import { packEntry, unpackEntry } from "../../protocol/stored-values.ts";
import { END, ROWS_A_BREATH } from "./job-tables.ts";

type EntryKey = [JobId, block: number, first: ContainerId];

export function lastEndOf(containers: ContainerView[]): number {
  return containers.reduce((latest, { end }) => Math.max(latest, end?.at ?? 0), 0);
}

function containersIn(bytes: Uint8Array | undefined): ContainerView[] {
  const entry = bytes && unpackEntry(bytes);
  return entry?.kind === "containers" ? entry.containers : [];
}

/** Containers that have ended, by job and by time. A row is an entry of the history, so a repeat changes nothing. */
export class ContainerTables {
  private readonly entries: Database<Uint8Array, EntryKey>;
  private readonly byEnd: Database<true, [lastEndedAt: number, ...EntryKey]>;

  constructor(root: RootDatabase) {
    this.entries = root.openDB("containers", { encoding: "binary" });
    this.byEnd = root.openDB("containers-by-end", {});
  }

  add(containers: ContainerView[]): void {
    const [first] = containers;
    if (!first) return;
    const key: EntryKey = [first.job, blockOf(first.id), first.id];
    this.entries.put(key, packEntry({ kind: "containers", containers }));
    this.byEnd.put([lastEndOf(containers), ...key], true);
  }

  /** In the order of their ids. */
  of(job: JobId, from: ContainerId, limit = Number.POSITIVE_INFINITY): ContainerView[] {
    const found: ContainerView[] = [];
    let block = blockOf(from);
    for (const { key, value } of this.entries.getRange({ start: [job, block, 0], end: [job, END, 0] })) {
      if (key[1] > block && found.length >= limit) break;
      block = key[1];
      for (const container of containersIn(value)) if (container.id >= from) found.push(container);
    }
    return found.sort((a, b) => a.id - b.id).slice(0, limit);
  }

  async *endedSince(time: number): AsyncGenerator<ContainerView> {
    let rows = 0;
    for (const [, ...key] of this.byEnd.getKeys({ start: [time, 0, 0, 0], snapshot: false })) {
      for (const container of containersIn(this.entries.get(key))) {
        if ((container.end?.at ?? 0) >= time) yield container;
        if (++rows % ROWS_A_BREATH === 0) await breathe();
      }
    }
  }

  /** Removes some of the entries that ended before this time. Returns how many. */
  removeBefore(time: number): number {
    const keys = [...this.byEnd.getKeys({ end: [time, 0, 0, 0], limit: ROWS_A_BREATH })];
    for (const key of keys) {
      this.entries.remove([key[1], key[2], key[3]]);
      this.byEnd.remove(key);
    }
    return keys.length;
  }
}
