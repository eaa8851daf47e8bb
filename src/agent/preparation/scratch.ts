import { randomBytes } from "node:crypto";
import { chmodSync, mkdirSync, readdirSync, renameSync, rmdirSync } from "node:fs";
import { lstat, readdir, rmdir, unlink } from "node:fs/promises";
import { dirname } from "node:path";
import { type Directories, makeDirectory } from "../host/directories.ts";
import { attempt, namesIn, removeTree } from "../host/system.ts";

const SPARE_MS = 2000;
/** The size of a directory with few entries. */
const SMALL_DIRECTORY_BYTES = 4096;

/** The private directories of containers, on each of the node's disks in turn. */
export class Scratch {
  /** Disks that are full or failing. They are used only if there is no other. */
  avoided: ReadonlySet<string> = new Set();
  private readonly directories: Directories;
  /** In the name of each directory that this agent makes. */
  private readonly stamp = randomBytes(3).toString("hex");
  /** Empty directories by disk, already under new names. Removing and making one costs more than a short task does. */
  private readonly spares = new Map<string, string[]>();
  private spareTimer: NodeJS.Timeout | undefined;
  private turn = 0;
  private named = 0;

  constructor(directories: Directories) {
    this.directories = directories;
  }

  create(): string {
    const { work, mode } = this.directories;
    const good = work.filter((disk) => !this.avoided.has(disk));
    const disks = good.length > 0 ? good : work;
    const disk = disks[this.turn++ % disks.length] ?? "";
    const spare = this.spares.get(disk)?.pop();
    // Its last user may have changed its mode.
    if (spare && attempt(() => chmodSync(spare, 0o700))) return spare;
    const path = this.newPath(disk);
    if (!attempt(() => mkdirSync(path, 0o700))) {
      makeDirectory(disk, mode);
      mkdirSync(path, 0o700);
    }
    return path;
  }

  /** `isOwn` says that no other user has had it. */
  release(path: string, isOwn = false): void {
    const disk = dirname(path);
    const spare = this.newPath(disk);
    let isSpare = false;
    attempt(() => {
      if (!isOwn || readdirSync(path).length > 0) return;
      renameSync(path, spare);
      isSpare = true;
    });
    if (!isSpare) {
      if (!attempt(() => rmdirSync(path))) void removeShallow(path).catch(() => removeTree(path));
      return;
    }
    this.spares.set(disk, [...(this.spares.get(disk) ?? []), spare]);
    this.spareTimer = this.spareTimer?.refresh() ?? setTimeout(() => this.dropSpares(), SPARE_MS);
  }

  dropSpares(): void {
    clearTimeout(this.spareTimer);
    this.spareTimer = undefined;
    for (const path of [...this.spares.values()].flat()) attempt(() => rmdirSync(path));
    this.spares.clear();
  }

  /** Removes what earlier agents have left, but for the directories of the tasks that still run. */
  async sweep(adopted: ReadonlySet<string>): Promise<void> {
    const left = this.directories.work.flatMap((disk) =>
      namesIn(disk)
        .filter((name) => /^\w+\.\d+$/.test(name) && !name.startsWith(`${this.stamp}.`))
        .map((name) => `${disk}/${name}`),
    );
    for (const path of left) if (!adopted.has(path)) await removeTree(path);
  }

  private newPath(disk: string): string {
    return `${disk}/${this.stamp}.${++this.named}`;
  }
}

/**
 * Most tasks leave only their inputs, and starting `rm` would cost more than a short task does. It rejects at a
 * subdirectory and never enters one, so no link that a task has swapped in can lead it astray.
 */
async function removeShallow(path: string): Promise<void> {
  const stats = await lstat(path);
  if (!stats.isDirectory() || stats.size > SMALL_DIRECTORY_BYTES) throw new Error(`${path} is no small directory`);
  for (const name of await readdir(path)) await unlink(`${path}/${name}`);
  await rmdir(path);
}
