/**
 * Finds damage to an lmdb file before it is opened. lmdb maps the file into memory and trusts it, so a missing page ends
 * the process with SIGBUS, which cannot be caught. The file's header tells cheaply whether all pages are there. That is
 * no proof of damage, since lmdb may leave free pages at the end unwritten, so a child process then tries the file.
 */
import { spawnSync } from "node:child_process";
import { closeSync, existsSync, fstatSync, openSync, readSync, statSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";

export const DATA_FILE = "data.mdb";
const MAGIC = 0xbeefc0de;
/** Where the fields lie in each of the two header pages, on a 64-bit little-endian machine. */
const HEADER = { magicAt: 24, pageBytesAt: 48, lastPageAt: 144, bytes: 152 };

/** Reads every value, and tries a write, which is what reads the list of free pages. It changes nothing. */
const TRIAL = `
  const { open, ABORT } = require(process.argv[1]);
  const root = open({ path: process.argv[2], noSubdir: false, overlappingSync: false, encoding: "binary", maxDbs: 64 });
  for (const name of [...root.getKeys()]) {
    const table = root.openDB(name, { encoding: "binary", keyEncoding: "binary" });
    let count = 0;
    for (const _ of table.getRange()) count++;
    if (count !== table.getStats().entryCount) process.exit(1);
  }
  root.transactionSync(() => {
    root.putSync("trial", Buffer.alloc(2 ** 20));
    return ABORT;
  });
`;

/** Whether the file has all the pages that its header counts. True if there is no file yet. */
export function looksWhole(directory: string): boolean {
  const path = join(directory, DATA_FILE);
  if (!existsSync(path)) return true;
  const file = openSync(path, "r");
  try {
    const headerAt = (position: number): Buffer => {
      const header = Buffer.alloc(HEADER.bytes);
      readSync(file, header, 0, header.length, position);
      return header;
    };
    const pageBytes = headerAt(0).readUInt32LE(HEADER.pageBytesAt);
    return [headerAt(0), headerAt(pageBytes)].every((header) => {
      const pages = Number(header.readBigUInt64LE(HEADER.lastPageAt)) + 1;
      return header.readUInt32LE(HEADER.magicAt) === MAGIC && pages * pageBytes <= fstatSync(file).size;
    });
  } finally {
    closeSync(file);
  }
}

/** Takes as long as reading the whole file. */
export function isReadable(directory: string): boolean {
  // lmdb would take an empty file for a new one.
  if (statSync(join(directory, DATA_FILE)).size === 0) return false;
  const lmdb = createRequire(import.meta.url).resolve("lmdb");
  const { status, error } = spawnSync(process.execPath, ["--eval", TRIAL, lmdb, directory], { stdio: "ignore" });
  if (error) throw error;
  return status === 0;
}
