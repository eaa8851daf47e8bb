// An entry is a directory with `content` and `size`. Its fetcher fills it as the task's user; the agent then takes the
// directory back, so that nothing in it can be swapped for a link. The content stays its user's, and is closed to all
// others: paths show in `ps`, so their secrecy protects nothing.
import { createHmac } from "node:crypto";
import {
  chmodSync,
  chownSync,
  existsSync,
  lstatSync,
  mkdtempSync,
  readFileSync,
  renameSync,
  statSync,
  utimesSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { makeDirectory } from "../host/directories.ts";
import { NodeFault } from "../host/node-fault.ts";
import { attempt, namesIn, removeTree } from "../host/system.ts";
import { SharedWork } from "./shared-work.ts";
import { OutOfSpace } from "./space.ts";

export interface Filling {
  /** Whose the content is, if not the agent's user's. */
  owner?: { uid: number; gid: number };
  /** Makes `<directory>/content`, and returns its size. */
  fill(directory: string): Promise<number>;
  signal: AbortSignal;
}

export interface CacheSettings {
  directory: string;
  mode: number;
  limitBytes: number;
  /** The entries that containers use now. */
  inUse(): ReadonlySet<string>;
}

/** With a secret, so that nobody can find out from a name whether another user has fetched a certain file. */
export function entryName(secret: string, key: unknown): string {
  return createHmac("sha256", secret).update(JSON.stringify(key)).digest("hex").slice(0, 32);
}

/**
 * Input files and unpacked archives. Each is fetched once; the least recently used go when it is over its size.
 * Entries in use stay, so the size does not limit what a task may have: only the disk does.
 */
export class FileCache {
  private readonly settings: CacheSettings;
  /** Sizes by name, the least recently used first. */
  private readonly entries = new Map<string, number>();
  private readonly fillings = new SharedWork<void>();

  constructor(settings: CacheSettings) {
    this.settings = settings;
    const found: [name: string, bytes: number, usedAt: number][] = [];
    for (const name of namesIn(settings.directory)) {
      const size = join(settings.directory, name, "size");
      const isWhole =
        !name.includes("-") && attempt(() => found.push([name, Number(readFileSync(size)), statSync(size).mtimeMs]));
      if (!isWhole) void removeTree(join(settings.directory, name));
    }
    for (const [name, bytes] of found.sort((a, b) => a[2] - b[2])) this.entries.set(name, bytes);
  }

  /** The path of the content. The caller counts the entry as in use before it asks. */
  async get(name: string, filling: Filling): Promise<string> {
    const content = join(this.settings.directory, name, "content");
    // Somebody may have emptied the disk.
    if (this.entries.has(name) && !existsSync(content)) void this.drop(name);
    if (!this.entries.has(name))
      await this.fillings.run(name, () => this.fillMakingSpace(name, filling), filling.signal);
    const bytes = this.entries.get(name) ?? 0;
    this.entries.delete(name);
    this.entries.set(name, bytes);
    attempt(() => utimesSync(join(this.settings.directory, name, "size"), new Date(), new Date()));
    return content;
  }

  /** Removes unused entries until it is within `limitBytes`. Returns whether there were any. */
  async evict(limitBytes = this.settings.limitBytes): Promise<boolean> {
    let excess = [...this.entries.values()].reduce((sum, bytes) => sum + bytes, -limitBytes);
    if (excess <= 0) return false;
    const used = this.settings.inUse();
    const removals: Promise<void>[] = [];
    for (const [name, bytes] of this.entries) {
      if (excess <= 0 || used.has(name)) continue;
      excess -= bytes;
      removals.push(this.drop(name));
    }
    await Promise.all(removals);
    return removals.length > 0;
  }

  private async drop(name: string): Promise<void> {
    const { directory } = this.settings;
    const doomed = join(directory, `old-${name}-${Date.now()}`);
    this.entries.delete(name);
    if (attempt(() => renameSync(join(directory, name), doomed))) await removeTree(doomed);
  }

  private async fillMakingSpace(name: string, filling: Filling): Promise<void> {
    try {
      await this.fill(name, filling);
    } catch (error) {
      if (!(error instanceof OutOfSpace && (await this.evict(0)))) throw error;
      await this.fill(name, filling);
    }
  }

  private async fill(name: string, { owner, fill }: Filling): Promise<void> {
    const { directory, mode } = this.settings;
    makeDirectory(directory, mode);
    const draft = mkdtempSync(join(directory, "new-"));
    try {
      if (owner) chownSync(draft, owner.uid, owner.gid);
      const bytes = await fill(draft);
      closeToOthers(draft, owner);
      writeFileSync(join(draft, "size"), String(bytes), { flag: "wx", mode: 0o600 });
      chmodSync(draft, mode);
      renameSync(draft, join(directory, name));
      this.entries.set(name, bytes);
      void this.evict();
    } catch (error) {
      if (!existsSync(draft)) throw new NodeFault(`${directory} was emptied meanwhile`);
      await removeTree(draft);
      throw error;
    }
  }
}

function closeToOthers(draft: string, owner: Filling["owner"]): void {
  if (owner) chownSync(draft, 0, 0);
  chmodSync(draft, 0o700);
  const content = join(draft, "content");
  const stats = lstatSync(content);
  const isPlain = stats.isFile() || stats.isDirectory();
  if (!isPlain || (owner && stats.uid !== owner.uid)) throw new Error("it was replaced while it was fetched");
  chmodSync(content, stats.mode & 0o700);
}
