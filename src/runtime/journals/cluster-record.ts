import { HeddleError, messageOf } from "../../model/errors.ts";
import { NewerFormatError, packVersioned, unpackVersioned } from "../../protocol/codec.ts";
import { type ClusterRecord, DEFAULT_SHARD_COUNT, Layout } from "../../protocol/layout.ts";
import type { Journals } from "../ports.ts";

export const CLUSTER_JOURNAL = "cluster";

/** Reads the cluster's layout. The first process to come makes the cluster, with `shardCount` shards. */
export async function openLayout(journals: Journals, shardCount = DEFAULT_SHARD_COUNT): Promise<Layout> {
  for (;;) {
    // Asked first: a shard is only ever written after the record, except by a restore.
    const hasShards = (await journals.last("scheduler")) > 0;
    const layout = await readLayout(journals);
    if (layout) return layout;
    if (hasShards) throw unopened("it has no cluster record, as after a restore that was cut short; restore it again");
    const record: ClusterRecord = { shardCount, createdAt: Date.now(), incarnation: 0 };
    await journals.append(CLUSTER_JOURNAL, packVersioned(record), 0);
  }
}

/** Undefined for an empty store. It writes nothing, so a store of a newer format is refused untouched. */
export async function readLayout(journals: Journals): Promise<Layout | undefined> {
  const [first] = await journals.read(CLUSTER_JOURNAL, 1, 1);
  if (!first) return undefined;
  const layout = new Layout(readRecord(first.bytes));
  await Promise.all([CLUSTER_JOURNAL, ...layout.shards].map((name) => refuseNewer(journals, name)));
  return layout;
}

function readRecord(bytes: Uint8Array): ClusterRecord {
  try {
    const record = unpackVersioned<ClusterRecord>(bytes);
    const { shardCount, createdAt, incarnation } = record;
    if ([shardCount, createdAt, incarnation].every(Number.isSafeInteger) && shardCount > 0) return record;
    throw new Error("a field is missing");
  } catch (error) {
    if (error instanceof NewerFormatError) throw unopened(error.message);
    throw unopened(`its first record is unreadable (${messageOf(error)}); restore a backup`);
  }
}

async function refuseNewer(journals: Journals, name: string): Promise<void> {
  const [last] = await journals.read(name, await journals.last(name), 1);
  try {
    if (last) unpackVersioned(last.bytes);
  } catch (error) {
    // Any other fault is for the shard's owner to set aside.
    if (error instanceof NewerFormatError) throw unopened(error.message);
  }
}

function unopened(cause: string): HeddleError {
  return new HeddleError("invalid", `cannot open the cluster's store: ${cause}`);
}
