import {
  chmodSync,
  createWriteStream,
  lstatSync,
  mkdirSync,
  readdirSync,
  realpathSync,
  renameSync,
  symlinkSync,
} from "node:fs";
import { open } from "node:fs/promises";
import { basename, dirname, join, resolve, sep } from "node:path";
import type { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { promisify } from "node:util";
import { extract, type ReadEntry } from "tar";
import yauzl from "yauzl";
import { codeOf } from "../../model/errors.ts";
import { ENTRY_BYTES, type SpaceBudget } from "./space.ts";

export interface Unpacking {
  archive: string;
  target: string;
  budget: SpaceBudget;
  /** Only the entries that match are unpacked, and the archive itself is moved beside them under `name`. */
  only?: { pattern: string; name: string };
}

const FILE_TYPE = 0o170000;
const SYMBOLIC_LINK = 0o120000;
const LONGEST_LINK_BYTES = 4096;
/** What is read at once is also inflated at once, and gzip can make it a thousand times larger. */
const TAR_READ_BYTES = 16 * 1024;
const TAR_TYPES = new Set(["File", "OldFile", "ContiguousFile", "Directory", "Link"]);

/** What an archive may make. Symbolic links are made last, so that no entry can be written through one. */
class Destination {
  readonly root: string;
  readonly links: [path: string, target: string][] = [];
  private readonly pattern: RegExp | undefined;
  private readonly budget: SpaceBudget;

  constructor({ target, budget, only }: Unpacking) {
    mkdirSync(target, { recursive: true });
    this.root = realpathSync(target);
    this.budget = budget;
    this.pattern = only && new RegExp(`^(?:${only.pattern})$`);
  }

  /** Where an entry goes, or undefined if it is not wanted. */
  admit(name: string, bytes: number): string | undefined {
    const path = resolve(this.root, name);
    this.checkInside(path, name);
    if (this.pattern?.test(name) === false) return undefined;
    this.budget.take(bytes + ENTRY_BYTES);
    return path;
  }

  makeLinks(): void {
    // All directories first, while there is no link that could lead one of them outside.
    for (const [path] of this.links) mkdirSync(dirname(path), { recursive: true });
    for (const [path, target] of this.links) symlinkSync(target, path);
  }

  private checkInside(path: string, name: string): void {
    if (!(path + sep).startsWith(this.root + sep)) throw new Error(`its entry ${name} points outside the archive`);
  }
}

/** Unpacks a zip, tar or tar.gz, whatever its name. */
export async function unpack(unpacking: Unpacking): Promise<void> {
  const { archive, only } = unpacking;
  const destination = new Destination(unpacking);
  if (await isZip(archive)) await unzip(archive, destination);
  else untar(archive, destination);
  if (only) renameSync(archive, join(destination.root, basename(only.name)));
  destination.makeLinks();
}

async function isZip(archive: string): Promise<boolean> {
  const file = await open(archive);
  const { buffer } = await file.read(Buffer.alloc(4), 0, 4, 0).finally(() => file.close());
  return ["504b0304", "504b0506"].includes(buffer.toString("hex"));
}

/** Synchronously, so that a refused entry ends the reading at once. */
function untar(file: string, destination: Destination): void {
  const filter = (_: string, entry: unknown): boolean => {
    const { path: name, size, type, linkpath = "" } = entry as ReadEntry;
    const path = destination.admit(name, size);
    if (path && type === "SymbolicLink") destination.links.push([path, linkpath]);
    return path !== undefined && TAR_TYPES.has(type);
  };
  try {
    extract({
      file,
      cwd: destination.root,
      filter,
      sync: true,
      strict: true,
      preserveOwner: false,
      maxReadSize: TAR_READ_BYTES,
      // The budget is the bound. A file of zeros is a fair input, however well it packs.
      maxDecompressionRatio: Number.POSITIVE_INFINITY,
    });
  } catch (error) {
    const { tarCode = "" } = error as { tarCode?: string };
    const isForeign = ["TAR_BAD_ARCHIVE", "TAR_ENTRY_INVALID", "TAR_ABORT"].includes(tarCode);
    throw isForeign ? new Error("it is not a whole zip, tar or tar.gz") : error;
  }
}

async function unzip(file: string, destination: Destination): Promise<void> {
  const zip = await promisify<string, yauzl.Options, yauzl.ZipFile>(yauzl.open)(file, { lazyEntries: true }).catch(
    (error) => {
      throw codeOf(error) ? error : new Error("it is not a whole zip, tar or tar.gz");
    },
  );
  const read = promisify<yauzl.Entry, Readable>(zip.openReadStream.bind(zip));
  const write = async (entry: yauzl.Entry): Promise<void> => {
    const path = destination.admit(entry.fileName, entry.uncompressedSize);
    const mode = entry.externalFileAttributes >>> 16;
    if (path === undefined) return;
    mkdirSync(entry.fileName.endsWith("/") ? path : dirname(path), { recursive: true });
    if (entry.fileName.endsWith("/")) return;
    if ((mode & FILE_TYPE) === SYMBOLIC_LINK) {
      if (entry.uncompressedSize > LONGEST_LINK_BYTES) throw new Error(`its link ${entry.fileName} is too long`);
      destination.links.push([path, await text(await read(entry))]);
      return;
    }
    // One that was made without Unix modes may still hold scripts.
    await pipeline(await read(entry), createWriteStream(path, { mode: mode === 0 ? 0o700 : 0o600 | (mode & 0o100) }));
  };
  await new Promise((resolve, reject) => {
    zip.on("entry", (entry) => write(entry).then(() => zip.readEntry(), reject));
    zip.on("end", resolve).on("error", reject).readEntry();
  }).finally(() => zip.close());
}

/** Makes the files read-only, since tasks share them, and drops set-uid bits. Returns their size. */
export function seal(path: string, rules: { allExecutable: boolean; directoryMode: number }): number {
  const stats = lstatSync(path);
  if (stats.isSymbolicLink()) return 0;
  if (!stats.isDirectory()) {
    chmodSync(path, rules.allExecutable || stats.mode & 0o100 ? 0o555 : 0o444);
    return Math.max(stats.size, ENTRY_BYTES);
  }
  chmodSync(path, rules.directoryMode);
  return readdirSync(path).reduce((sum, name) => sum + seal(join(path, name), rules), ENTRY_BYTES);
}
