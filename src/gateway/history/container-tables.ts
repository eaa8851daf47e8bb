import { setImmediate as breathe } from "node:timers/promises";
import type { Database, RootDatabase } from "lmdb";
import type { ContainerId, JobId, NodeName } from "../../model/ids.ts";
import { blockOf, type ContainerView } from "../../protocol/jobs.ts";
import { packEntry, unpackEntry } from "../../protocol/stored-values.ts";
import { END, ROWS_A_BREATH } from "./job-tables.ts";

/** Where an entry stands in the history journal. */
type Place = [sequence: number, index: number];
type EntryKey = [JobId, block: number, ...Place];

type TaskKey = [JobId, taskRange: number, block: number, ...Place];

/** Neighbouring tasks mostly end together, so they share a row. */
function taskRangeOf(task: number): number {
  return Math.floor(task / 256);
}

function taskKeysOf(containers: ContainerView[], [job, ...rest]: EntryKey): TaskKey[] {
  return Array.from(new Set(containers.map(({ task }) => taskRangeOf(task))), (range) => [job, range, ...rest]);
}

function nodesIn(containers: ContainerView[]): Set<NodeName> {
  return new Set(containers.map(({ node }) => node));
}

export function lastEndOf(containers: ContainerView[]): number {
  return containers.reduce((latest, { end }) => Math.max(latest, end?.at ?? 0), 0);
}

function containersIn(bytes: Uint8Array | undefined): ContainerView[] {
  const entry = bytes && unpackEntry(bytes);
  return entry?.kind === "containers" ? entry.containers : [];
}

/**
 * Containers that have ended, by job, by task and by time. A row is an entry of the history. After a crash or a restore one
 * container can be in two, so a block is always read whole, and the later word counts.
 */
export class ContainerTables {
  private readonly entries: Database<Uint8Array, EntryKey>;
  private readonly byEnd: Database<true, [lastEndedAt: number, ...EntryKey]>;
  private readonly byTask: Database<true, TaskKey>;
  /** For each job and node, the last end in the latest entry that names both. */
  private readonly nodes: Database<number, [JobId, NodeName]>;

  constructor(root: RootDatabase) {
    this.entries = root.openDB("containers", { encoding: "binary" });
    this.byEnd = root.openDB("containers-by-end", {});
    this.byTask = root.openDB("containers-by-task", {});
    this.nodes = root.openDB("nodes-by-job", {});
  }

  add(containers: ContainerView[], place: Place): void {
    const [first] = containers;
    if (!first) return;
    const key: EntryKey = [first.job, blockOf(first.id), ...place];
    this.entries.put(key, packEntry({ kind: "containers", containers }));
    const lastEnd = lastEndOf(containers);
    this.byEnd.put([lastEnd, ...key], true);
    for (const taskKey of taskKeysOf(containers, key)) this.byTask.put(taskKey, true);
    for (const node of nodesIn(containers)) this.nodes.put([first.job, node], lastEnd);
  }

  /** Those of every group that have this index, in any order. */
  ofTask(job: JobId, task: number): ContainerView[] {
    const range = taskRangeOf(task);
    const keys = this.byTask.getKeys({ start: [job, range, 0, 0, 0], end: [job, range, END, 0, 0] });
    const byId = new Map<ContainerId, ContainerView>();
    // The keys come in the order of the journal within a block, so the later word counts here too.
    for (const [, , ...entry] of keys) {
      for (const container of containersIn(this.entries.get([job, ...entry]))) {
        if (container.task === task) byId.set(container.id, container);
      }
    }
    return [...byId.values()];
  }

  nodesOf(job: JobId): NodeName[] {
    return Array.from(this.nodes.getKeys({ start: [job, ""], end: [job + 1, ""] }), ([, node]) => node);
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
      const [, ...entryKey] = key;
      const [job] = entryKey;
      const containers = containersIn(this.entries.get(entryKey));
      for (const taskKey of taskKeysOf(containers, entryKey)) this.byTask.remove(taskKey);
      for (const node of nodesIn(containers)) {
        if ((this.nodes.get([job, node]) ?? 0) < time) this.nodes.remove([job, node]);
      }
      this.entries.remove(entryKey);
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
