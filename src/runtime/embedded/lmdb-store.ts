import { randomUUID } from "node:crypto";
import { mkdirSync, statfsSync } from "node:fs";
import { join } from "node:path";
import { type Database, open, type RootDatabase } from "lmdb";
import { HeddleError } from "../../model/errors.ts";
import type { BlobInfo, Blobs, JournalRecord, Journals } from "../ports.ts";
import { isFailedCommit, surviveFailedCommits } from "./failed-commits.ts";
import { DATA_FILE, isReadable, looksWhole } from "./lmdb-file.ts";

type NumberedKey = [name: string, number: number];

const END = Number.MAX_SAFE_INTEGER;
const READ_BYTES = 8_000_000;
/** After a failure no write is tried with less than this free, since lmdb prints each failure at length. */
const FREE_BYTES_TO_RETRY = 2 ** 20;

/** The embedded journals and blobs. Only the main thread may hold it: lmdb hangs if a writing thread is terminated. */
export class LmdbStore {
  readonly journals: LmdbJournals;
  readonly blobs: LmdbBlobs;
  private readonly root: RootDatabase;

  constructor(directory: string) {
    if (!looksWhole(directory) && !isReadable(directory)) {
      const fix = `restore a backup (heddle restore FILE --replace), or move ${directory} away to start an empty cluster`;
      throw new HeddleError("invalid", `${join(directory, DATA_FILE)} is truncated or damaged; ${fix}`);
    }
    surviveFailedCommits();
    // It holds the jobs' environments.
    mkdirSync(directory, { recursive: true, mode: 0o700 });
    // Without overlapping, a write resolves only once it is on the disk.
    this.root = open({ path: directory, noSubdir: false, overlappingSync: false });
    this.journals = new LmdbJournals(this.root.openDB("journals", { encoding: "binary" }), directory);
    this.blobs = new LmdbBlobs(this.root, directory);
  }

  close(): Promise<void> {
    return this.root.close();
  }
}

export class LmdbJournals implements Journals {
  private readonly records: Database<Uint8Array, NumberedKey>;
  /** The last append to each journal. The next one waits for it, to learn its sequence. */
  private readonly tails = new Map<string, Promise<unknown>>();

  private readonly directory: string;
  private hasFailed = false;

  constructor(records: Database<Uint8Array, NumberedKey>, directory: string) {
    this.directory = directory;
    this.records = records;
  }

  async last(name: string): Promise<number> {
    const [key] = this.records.getKeys({ start: [name, END], end: [name, 0], reverse: true, limit: 1 });
    return key?.[1] ?? 0;
  }

  append(name: string, bytes: Uint8Array, expectedLast?: number): Promise<number | undefined> {
    const write = async (): Promise<number | undefined> => {
      const last = await this.last(name);
      if (expectedLast !== undefined && expectedLast !== last) return undefined;
      await this.put([name, last + 1], bytes);
      return last + 1;
    };
    const tail = this.tails.get(name)?.then(write, write) ?? write();
    this.tails.set(name, tail);
    return tail;
  }

  async read(name: string, from: number, limit: number): Promise<JournalRecord[]> {
    const records: JournalRecord[] = [];
    let size = 0;
    for (const { key, value } of this.records.getRange({ start: [name, from], end: [name, END], limit })) {
      records.push({ sequence: key[1], bytes: new Uint8Array(value) });
      size += value.length;
      if (size > READ_BYTES) break;
    }
    return records;
  }

  async names(): Promise<string[]> {
    const names: string[] = [];
    for (let [key] = this.records.getKeys({ limit: 1 }); key; ) {
      names.push(key[0]);
      [key] = this.records.getKeys({ start: [key[0], END], limit: 1 });
    }
    return names;
  }

  async trim(name: string, before: number): Promise<void> {
    await removeRange(this.records, name, before);
  }

  private async put(key: NumberedKey, bytes: Uint8Array): Promise<void> {
    if (this.hasFailed) checkFreeSpace(this.directory);
    try {
      await this.records.put(key, bytes);
      this.hasFailed = false;
    } catch (error) {
      this.hasFailed = true;
      checkFreeSpace(this.directory);
      throw isFailedCommit(error) ? new Error(`${this.directory} cannot be written`) : error;
    }
  }
}

function checkFreeSpace(directory: string): void {
  const { bavail, bsize } = statfsSync(directory);
  if (bavail * bsize < FREE_BYTES_TO_RETRY) throw new Error(`the disk of ${directory} is full; free some space`);
}

/** Content lies in chunks under a random id, so that a reader never sees half of a replacement. */
interface BlobHead extends BlobInfo {
  content: string;
  chunks: number;
}

export class LmdbBlobs implements Blobs {
  private readonly heads: Database<BlobHead, string>;
  private readonly chunks: Database<Uint8Array, NumberedKey>;
  /** A key for each blob, oldest first. */
  private readonly byAge: Database<true, [storedAt: number, name: string]>;
  private readonly directory: string;

  constructor(root: RootDatabase, directory: string) {
    this.heads = root.openDB("blobs", {});
    this.chunks = root.openDB("chunks", { encoding: "binary" });
    this.byAge = root.openDB("blobs-by-age", {});
    this.directory = directory;
  }

  async put(name: string, content: AsyncIterable<Uint8Array> | Iterable<Uint8Array>): Promise<BlobInfo> {
    const head: BlobHead = { name, size: 0, storedAt: Date.now(), content: randomUUID(), chunks: 0 };
    try {
      for await (const chunk of content) {
        await this.chunks.put([head.content, head.chunks++], chunk);
        head.size += chunk.length;
      }
    } catch (error) {
      await removeRange(this.chunks, head.content, END);
      throw error;
    }
    const replaced = this.heads.get(name);
    await Promise.all([
      replaced && this.discard(replaced),
      this.heads.put(name, head),
      this.byAge.put([head.storedAt, name], true),
    ]);
    return infoOf(head);
  }

  async get(name: string): Promise<AsyncIterable<Uint8Array> | undefined> {
    const head = this.heads.get(name);
    return head && this.contentOf(head);
  }

  async list(prefix: string): Promise<BlobInfo[]> {
    const found: BlobInfo[] = [];
    for (const { key, value } of this.heads.getRange({ start: prefix })) {
      if (!key.startsWith(prefix)) break;
      found.push(infoOf(value));
    }
    return found;
  }

  async delete(name: string): Promise<void> {
    const head = this.heads.get(name);
    if (head) await Promise.all([this.heads.remove(name), this.discard(head)]);
  }

  async expire(prefix: string, before: number): Promise<void> {
    await this.indexAges();
    const expired = [...this.byAge.getKeys({ end: [before] })].filter(([, name]) => name.startsWith(prefix));
    for (const [storedAt, name] of expired) {
      if (this.heads.get(name)?.storedAt === storedAt) await this.delete(name);
      else await this.byAge.remove([storedAt, name]);
    }
  }

  async check(): Promise<void> {
    checkFreeSpace(this.directory);
  }

  private discard({ name, storedAt, content }: BlobHead): Promise<unknown> {
    return Promise.all([this.byAge.remove([storedAt, name]), removeRange(this.chunks, content, END)]);
  }

  /** Release 0.1 stored blobs without their keys by age. */
  private async indexAges(): Promise<void> {
    if (entryCount(this.byAge) >= entryCount(this.heads)) return;
    for (const { value } of this.heads.getRange()) this.byAge.put([value.storedAt, value.name], true);
    await this.byAge.committed;
  }

  private async *contentOf(head: BlobHead): AsyncIterable<Uint8Array> {
    for (let index = 0; index < head.chunks; index++) {
      const chunk = this.chunks.get([head.content, index]);
      if (!chunk) throw new Error(`the blob ${head.name} was replaced or deleted while it was read`);
      yield chunk;
    }
  }
}

function entryCount(database: { getStats(): object }): number {
  return (database.getStats() as { entryCount: number }).entryCount;
}

function infoOf({ name, size, storedAt }: BlobHead): BlobInfo {
  return { name, size, storedAt };
}

function removeRange(database: Database<Uint8Array, NumberedKey>, name: string, before: number): Promise<unknown> {
  const keys = [...database.getKeys({ start: [name, 0], end: [name, before] })];
  return Promise.all(keys.map((key) => database.remove(key)));
}
