import { mkdirSync, rmSync } from "node:fs";
import { type Database, open, type RootDatabase } from "lmdb";
import { messageOf } from "../../model/errors.ts";
import type { ContainerId, JobId } from "../../model/ids.ts";
import type { JobSpec } from "../../model/job.ts";
import type { JobFilter } from "../../protocol/job-search.ts";
import type { ContainerView, HistoryEntry, JobView } from "../../protocol/jobs.ts";
import type { ClusterRecord } from "../../protocol/layout.ts";
import { surviveFailedCommits } from "../../runtime/embedded/failed-commits.ts";
import { HISTORY_JOURNAL, readHistoryRecord } from "../../runtime/journals/archive.ts";
import type { JournalRecord, Journals, Log } from "../../runtime/ports.ts";
import { ContainerTables, lastEndOf } from "./container-tables.ts";
import { sealIndex, unsealIndex } from "./index-file.ts";
import { JobTables } from "./job-tables.ts";

/** Raise it when the tables change: an index of another version is thrown away and built again. */
const INDEX_VERSION = 3;
const RECORDS_A_READ = 256;
export const DEFAULT_RETENTION_MS = 90 * 86_400_000;

function endOf(entry: HistoryEntry): number {
  return entry.kind === "job" ? (entry.job.endedAt ?? 0) : lastEndOf(entry.containers);
}

/** A gateway's own index of the history journal. It can be deleted at any time. */
export class HistoryIndex {
  readonly jobs: JobTables;
  readonly containers: ContainerTables;
  private readonly directory: string;
  private readonly journals: Journals;
  private readonly log: Log;
  private readonly root: RootDatabase;
  private readonly meta: Database<number | string, string>;
  /** For each record of the journal, when the last thing in it ended. */
  private readonly recordEnds: Database<number, number>;
  private reading: Promise<void> = Promise.resolve();
  private queued: Promise<void> | undefined;

  private constructor(directory: string, journals: Journals, log: Log) {
    this.directory = directory;
    this.journals = journals;
    this.log = log;
    surviveFailedCommits();
    // It holds the jobs' environments.
    mkdirSync(directory, { recursive: true, mode: 0o700 });
    this.root = open({ path: directory, noSubdir: false, maxDbs: 32 });
    this.meta = this.root.openDB("meta", {});
    this.recordEnds = this.root.openDB("record-ends", {});
    this.jobs = new JobTables(this.root);
    this.containers = new ContainerTables(this.root);
  }

  static async open(directory: string, cluster: ClusterRecord, journals: Journals, log: Log): Promise<HistoryIndex> {
    const source = `${INDEX_VERSION} ${cluster.createdAt} ${cluster.incarnation}`;
    if (!unsealIndex(directory)) {
      log.warn({ directory }, "the history index is damaged or was changed, and is built again from the journal");
      rmSync(directory, { recursive: true });
    }
    let index = new HistoryIndex(directory, journals, log);
    if ((index.meta.get("source") ?? source) !== source) {
      await index.close();
      rmSync(directory, { recursive: true });
      index = new HistoryIndex(directory, journals, log);
    }
    await index.meta.put("source", source);
    return index;
  }

  /** Resolves once the index holds all that the journal held when this was called. */
  catchUp(): Promise<void> {
    const start = (): Promise<void> => {
      this.queued = undefined;
      this.reading = this.read();
      return this.reading;
    };
    this.queued ??= this.reading.then(start, start);
    return this.queued;
  }

  job(id: JobId): JobView | undefined {
    return this.jobs.views.get(id);
  }

  spec(id: JobId): JobSpec | undefined {
    return this.jobs.specs.get(id);
  }

  /** Newest first. */
  async findJobs(filter: JobFilter, limit: number): Promise<JobView[]> {
    const found: JobView[] = [];
    for await (const job of this.jobs.find(filter)) if (found.push(job) >= limit) break;
    return found;
  }

  containersOf(job: JobId, from: ContainerId, limit: number): ContainerView[] {
    return this.containers.of(job, from, limit);
  }

  /** Drops what ended before this time, from the index and from the journal behind it. */
  async forgetBefore(time: number): Promise<void> {
    await this.catchUp();
    while (this.jobs.removeBefore(time) + this.containers.removeBefore(time) > 0) await this.root.committed;
    const expired: number[] = [];
    for (const { key, value } of this.recordEnds.getRange()) {
      if (value >= time) break;
      expired.push(key);
    }
    const last = expired.at(-1);
    if (last === undefined) return;
    // A journal always keeps its last record, which carries its sequence.
    await this.journals.trim(HISTORY_JOURNAL, Math.min(last + 1, Number(this.meta.get("next")) - 1));
    await Promise.all(expired.map((sequence) => this.recordEnds.remove(sequence)));
  }

  async close(): Promise<void> {
    await Promise.allSettled([this.queued, this.reading]);
    await this.root.close();
    sealIndex(this.directory);
  }

  private async read(): Promise<void> {
    for (;;) {
      const records = await this.journals.read(HISTORY_JOURNAL, Number(this.meta.get("next") ?? 1), RECORDS_A_READ);
      const last = records.at(-1);
      if (!last) return;
      // Writes of one event turn form one transaction, so the position never runs ahead of the entries.
      for (const record of records) this.add(record);
      await this.meta.put("next", last.sequence + 1);
    }
  }

  private add({ sequence, bytes }: JournalRecord): void {
    let latestEnd = 0;
    try {
      for (const [index, entry] of readHistoryRecord(bytes).entries()) {
        if (entry.kind === "job") this.jobs.add(entry.job, entry.spec);
        else this.containers.add(entry.containers, [sequence, index]);
        latestEnd = Math.max(latestEnd, endOf(entry));
      }
    } catch (error) {
      this.log.error({ journal: HISTORY_JOURNAL, sequence, cause: messageOf(error) }, "a journal record is unreadable");
      // It is kept for a full retention, in which a newer release or an operator may read it.
      latestEnd = Date.now();
    }
    this.recordEnds.put(sequence, latestEnd);
  }
}
