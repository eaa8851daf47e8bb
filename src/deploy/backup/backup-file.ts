import { createReadStream, createWriteStream } from "node:fs";
import { open, rename, rm } from "node:fs/promises";
import { pipeline } from "node:stream/promises";
import { createGunzip, createGzip } from "node:zlib";
import { codeOf, HeddleError, messageOf } from "../../model/errors.ts";
import { NewerFormatError, packVersioned, unpackVersioned } from "../../protocol/codec.ts";
import type { BackupItem } from "./backup.ts";

/** A backup is the gzip of this, then of each item behind its length. Gzip's checksum covers it all. */
const MAGIC = Buffer.from("heddle backup\n");
const LENGTH_BYTES = 4;
const LARGEST_ITEM_BYTES = 256 * 2 ** 20;

/** The file appears whole or not at all, and only its owner can read it. */
export async function writeBackup(file: string, items: AsyncIterable<BackupItem>): Promise<void> {
  async function* encoded(): AsyncGenerator<Uint8Array> {
    yield MAGIC;
    for await (const item of items) {
      const bytes = packVersioned(item);
      const length = Buffer.alloc(LENGTH_BYTES);
      length.writeUInt32BE(bytes.length);
      yield Buffer.concat([length, bytes]);
    }
  }
  const draft = `${file}.${process.pid}.part`;
  try {
    await pipeline(encoded, createGzip(), createWriteStream(draft, { mode: 0o600, flags: "wx" }));
    const handle = await open(draft, "r+");
    await handle.sync().finally(() => handle.close());
    await rename(draft, file);
  } catch (error) {
    await rm(draft, { force: true }).catch(() => {});
    throw error instanceof HeddleError
      ? error
      : new HeddleError("invalid", `cannot write ${file}: ${messageOf(error)}`);
  }
}

export async function* readBackup(file: string): AsyncGenerator<BackupItem> {
  const unzipped = createGunzip();
  pipeline(createReadStream(file), unzipped).catch(() => {});
  let rest: Buffer = Buffer.alloc(0);
  let hasBegun = false;
  let last: BackupItem | undefined;
  try {
    for await (const chunk of unzipped) {
      rest = Buffer.concat([rest, chunk]);
      if (!hasBegun && rest.length < MAGIC.length) continue;
      if (!hasBegun && !rest.subarray(0, MAGIC.length).equals(MAGIC)) break;
      if (!hasBegun) rest = rest.subarray(MAGIC.length);
      hasBegun = true;
      while (rest.length >= LENGTH_BYTES) {
        const end = LENGTH_BYTES + rest.readUInt32BE();
        if (end > LARGEST_ITEM_BYTES) throw new Error("an item is too large");
        if (rest.length < end) break;
        last = unpackVersioned<BackupItem>(rest.subarray(LENGTH_BYTES, end));
        rest = rest.subarray(end);
        yield last;
      }
    }
    if (last?.kind !== "end") throw new Error("it is cut short");
  } catch (error) {
    throw new HeddleError("invalid", `cannot restore from ${file}: ${faultOf(error, hasBegun)}`);
  }
}

function faultOf(error: unknown, hasBegun: boolean): string {
  const code = codeOf(error);
  if (code === "ENOENT") return "no such file";
  if (error instanceof NewerFormatError || code?.startsWith("E")) return messageOf(error);
  return hasBegun ? `it is damaged (${messageOf(error)})` : "it is not a file that heddle backup wrote, or is damaged";
}
