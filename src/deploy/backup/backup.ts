import { recovery } from "../../../actors/recovery.ts";
import { HeddleError } from "../../model/errors.ts";
import { pack, packVersioned } from "../../protocol/codec.ts";
import { type ClusterRecord, EPOCHS_AN_INCARNATION, Layout, type ShardName } from "../../protocol/layout.ts";
import { CLUSTER_JOURNAL, readLayout } from "../../runtime/journals/cluster-record.ts";
import { changeOf, Replay } from "../../runtime/journals/replay.ts";
import { commitRecords } from "../../runtime/journals/shard-store.ts";
import type { Blobs, JournalRecord, Journals } from "../../runtime/ports.ts";

const READ_BATCH = 256;
const VALUES_A_COMMIT = 500;

/** All of a cluster's durable state, in either form. */
export interface Store {
  journals: Journals & { names(): Promise<string[]> };
  blobs: Blobs;
}

/** A backup is a head, then these in any number. A shard is saved as its values, and any other journal as it is. */
export type BackupItem =
  | { kind: "head"; cluster: ClusterRecord; takenAt: number }
  | { kind: "shard"; name: ShardName; last: number }
  | { kind: "value"; key: string; value: unknown }
  | { kind: "record"; journal: string; bytes: Uint8Array }
  | { kind: "blob"; name: string }
  | { kind: "chunk"; bytes: Uint8Array }
  | { kind: "end" };

/** It only reads, so the cluster may be running. A job moves from its shard to the history, so they are read in that order. */
export async function* backUp({ journals, blobs }: Store): AsyncGenerator<BackupItem> {
  const layout = await readLayout(journals);
  if (!layout) throw new HeddleError("not-found", "the store holds no cluster, so there is nothing to back up");
  yield { kind: "head", cluster: layout.record, takenAt: Date.now() };
  // The queues come after the jobs, so that a job's queue is not missed for being new.
  for (const name of layout.shards.toReversed()) {
    const replay = new Replay(recovery);
    for await (const record of recordsOf(journals, name)) replay.add(record);
    const { values, damage } = replay.result();
    yield { kind: "shard", name, last: replay.next - 1 };
    for (const [key, value] of [...values, ...damage]) yield { kind: "value", key, value };
  }
  const taken = new Set([CLUSTER_JOURNAL, ...layout.shards]);
  for (const journal of (await journals.names()).filter((name) => !taken.has(name))) {
    for await (const { bytes } of recordsOf(journals, journal)) yield { kind: "record", journal, bytes };
  }
  for (const { name } of await blobs.list("")) {
    const content = await blobs.get(name);
    if (!content) continue;
    yield { kind: "blob", name };
    for await (const bytes of content) yield { kind: "chunk", bytes };
  }
  yield { kind: "end" };
}

/** Up to an end that was seen after the last trim: a snapshot that trims the journal meanwhile is whole only there. */
async function* recordsOf(journals: Journals, name: string): AsyncGenerator<JournalRecord> {
  let last = await journals.last(name);
  for (let next = 1; next <= last; ) {
    const records = await journals.read(name, next, READ_BATCH);
    if (records.length === 0) return;
    for (const record of records) {
      if (record.sequence > next) last = await journals.last(name);
      next = record.sequence + 1;
      yield record;
    }
  }
}

/** Fills an empty store. The cluster's record is written last, so nothing starts on half of a restore. */
export async function restore(source: AsyncIterator<BackupItem>, store: Store, nowMs: number): Promise<Layout> {
  const items = new Items(source);
  const head = await items.take("head");
  if (!head) throw new HeddleError("invalid", "the backup has no head");
  const ageSeconds = Math.max(0, Math.ceil((nowMs - head.takenAt) / 1000));
  const backup = { ageSeconds, shardCount: head.cluster.shardCount };
  let longest = 0;
  for (let shard = await items.take("shard"); shard; shard = await items.take("shard")) {
    const values = new Map<string, unknown>();
    for await (const { key, value } of items.run("value")) values.set(key, value);
    for (const [key, value] of recovery.afterRestore(shard.name, values, backup)) values.set(key, value);
    await writeShard(store.journals, shard.name, [...values]);
    longest = Math.max(longest, shard.last);
  }
  for await (const { journal, bytes } of items.run("record")) await store.journals.append(journal, bytes);
  for (let blob = await items.take("blob"); blob; blob = await items.take("blob")) {
    await store.blobs.put(blob.name, bytesOf(items.run("chunk")));
  }
  if (!(await items.take("end"))) throw new HeddleError("invalid", "the backup is cut short");
  // By the clock, so that a second restore of the same backup outranks the first.
  const age = Math.ceil((nowMs - head.cluster.createdAt) / 1000);
  const incarnation = Math.max(age, head.cluster.incarnation + Math.ceil(longest / EPOCHS_AN_INCARNATION)) + 1;
  const record = { ...head.cluster, incarnation };
  if ((await store.journals.append(CLUSTER_JOURNAL, packVersioned(record), 0)) === undefined) {
    throw new HeddleError("conflict", "a manager or gateway started during the restore; stop it, and restore again");
  }
  return new Layout(record);
}

async function writeShard(journals: Journals, name: string, values: [string, unknown][]): Promise<void> {
  for (let at = 0; at < values.length; at += VALUES_A_COMMIT) {
    const changes = values.slice(at, at + VALUES_A_COMMIT).map(([key, value]) => changeOf(key, value));
    for (const record of commitRecords(pack(changes), 0, false)) await journals.append(name, record);
  }
}

async function* bytesOf(chunks: AsyncIterable<{ bytes: Uint8Array }>): AsyncGenerator<Uint8Array> {
  for await (const { bytes } of chunks) yield bytes;
}

/** The items of a backup, with one of look-ahead. */
class Items {
  private readonly source: AsyncIterator<BackupItem>;
  private ahead: BackupItem | undefined;

  constructor(source: AsyncIterator<BackupItem>) {
    this.source = source;
  }

  /** The next item, if it is of this kind. */
  async take<Kind extends BackupItem["kind"]>(kind: Kind): Promise<(BackupItem & { kind: Kind }) | undefined> {
    const item: BackupItem | undefined = this.ahead ?? (await this.source.next()).value;
    const matches = item?.kind === kind;
    this.ahead = matches ? undefined : item;
    return matches ? (item as BackupItem & { kind: Kind }) : undefined;
  }

  async *run<Kind extends BackupItem["kind"]>(kind: Kind): AsyncGenerator<BackupItem & { kind: Kind }> {
    for (let item = await this.take(kind); item; item = await this.take(kind)) yield item;
  }
}
