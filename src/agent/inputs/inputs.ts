/**
 * Puts a container's input files into its private directory.
 *
 * Each input is named by its user and its content: an upload's hash, or a URL and its version. The cache is asked for
 * that name, and on a miss the task's fetcher process fills the entry. A small file is then copied into the directory,
 * and anything else is linked. The directory belongs to the agent until all inputs are in place.
 */
import { constants } from "node:fs";
import { chmod, copyFile, lchown, mkdir, stat, symlink, writeFile } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { HeddleError, messageOf } from "../../model/errors.ts";
import type { JobId } from "../../model/ids.ts";
import { type FileSource, type InputFile, inlineContent, isLinkName } from "../../model/input-file.ts";
import type { Launch } from "../../protocol/container.ts";
import type { GatewayLink } from "../gateway/gateway-link.ts";
import type { Account } from "../host/accounts.ts";
import { cacheDirectoryOn, type Directories } from "../host/directories.ts";
import { reservedBytes } from "../host/disks.ts";
import { NoGateway } from "../host/node-fault.ts";
import { MIB, type Settings } from "../host/settings.ts";
import { entryName, FileCache } from "./cache.ts";
import type { Fetcher } from "./fetcher.ts";
import type { Piece } from "./fetcher-messages.ts";
import { type CacheUser, retireLegacyCache } from "./legacy-cache.ts";
import { SharedWork } from "./shared-work.ts";

/** A file up to this size is copied, so the task may change it. A larger one is a link to the cache. */
const COPIED_BYTES = 16 * MIB;
/** For this long, a job's further tasks take a URL's version from the one that asked, and so need no fetcher. */
const VERSION_KEEP_MS = 5000;
const GATEWAY_WAIT_MS = 30_000;

export interface InputsParts {
  settings: Settings;
  directories: Directories;
  gateway: GatewayLink;
  secret: string;
  /** Work disks that are full or failing. */
  badDisks: ReadonlySet<string>;
  /** The cache entries that the node's containers use now. */
  inUse(): ReadonlySet<string>;
}

export interface Delivery {
  job: JobId;
  launch: Launch;
  account?: Account;
  /** Still the agent's own, so that nothing can be swapped in it meanwhile. */
  directory: string;
  /** Gets the cache entries that the container uses. */
  cached: string[];
  /** Whoever aborts the signal also closes the fetcher. */
  fetcher: Fetcher;
  signal: AbortSignal;
}

export class Inputs {
  private readonly parts: InputsParts;
  /** By work disk. New inputs go to the first good one. */
  private readonly caches = new Map<string, FileCache>();
  private readonly versions = new Map<string, string | undefined>();
  private readonly versionChecks = new SharedWork<string | undefined>();

  constructor(parts: InputsParts) {
    this.parts = parts;
  }

  async deliver(delivery: Delivery): Promise<void> {
    const { launch, directory, account, signal } = delivery;
    const files = launch.files ?? [];
    const made = new Set(checkLinks(files));
    for (const folder of made) await mkdir(join(directory, folder), { recursive: true });
    for (const file of files) {
      signal.throwIfAborted();
      await this.place(file, delivery).catch((cause) => {
        throw new Error(`its input ${file.link} could not be had: ${messageOf(cause)}`, { cause });
      });
      made.add(file.link);
    }
    if (account) for (const name of made) await lchown(join(directory, name), account.uid, account.gid);
  }

  /** Brings each cache within its size. A disk that is full loses all of its unused entries. */
  trim(): void {
    for (const [disk, cache] of this.caches) void cache.evict(this.parts.badDisks.has(disk) ? 0 : undefined);
  }

  /** Removes what earlier agents have left half fetched, or open to other users. */
  async sweep(running: CacheUser[]): Promise<void> {
    for (const disk of this.parts.directories.work) this.cacheOn(disk);
    this.trim();
    await this.retireLegacy(running);
  }

  async retireLegacy(running: CacheUser[]): Promise<void> {
    await Promise.all(this.parts.directories.work.map((disk) => retireLegacyCache(disk, running)));
  }

  private async place(file: InputFile, delivery: Delivery): Promise<void> {
    const { source, kind = "file" } = file;
    const path = join(delivery.directory, file.link);
    if (kind === "file" && ("text" in source || "base64" in source)) {
      return writeFile(path, inlineContent(source), { mode: 0o700, flag: "wx" });
    }
    const content = await this.fetch(file, delivery);
    const stats = await stat(content);
    if (!stats.isFile() || stats.size > COPIED_BYTES) return symlink(content, path);
    await copyFile(content, path, constants.COPYFILE_EXCL | constants.COPYFILE_FICLONE);
    await chmod(path, 0o755);
  }

  private async fetch({ source, link, kind = "file", pattern = ".*" }: InputFile, delivery: Delivery): Promise<string> {
    const { settings, directories, badDisks, secret } = this.parts;
    const { launch, account, cached, fetcher, signal } = delivery;
    const only = kind === "pattern" ? { pattern, name: archiveName(source, link) } : undefined;
    // No entry is shared between users: each could read, or hold up, what the other fetches.
    const entry = entryName(secret, [launch.user, account?.uid, await this.identify(source, delivery), kind, only]);
    cached.push(entry);
    const pieceOf = "blob" in source ? (index: number) => this.askForPiece(source.blob, index, signal) : undefined;
    const fill = (directory: string): Promise<number> => {
      const request = { source, directory, isArchive: kind !== "file", only };
      return fetcher.call("fill", { ...request, reservedBytes: reservedBytes(directory, settings) }, pieceOf);
    };
    const disk = directories.work.find((one) => !badDisks.has(one)) ?? directories.work[0] ?? "";
    return this.cacheOn(disk).get(entry, { owner: account, fill, signal });
  }

  /** The result is equal only for the same content. */
  private async identify(source: FileSource, delivery: Delivery): Promise<unknown> {
    if (!("url" in source)) return source;
    const { protocol } = new URL(source.url);
    const mustAsk = protocol === "file:" || (/^https?:$/.test(protocol) && source.version === undefined);
    const version = mustAsk ? await this.versionOf(source, delivery) : source.version;
    return [source.url, version ?? { job: delivery.job }];
  }

  private async versionOf(
    source: { url: string; version?: string },
    { job, fetcher, signal }: Delivery,
  ): Promise<string | undefined> {
    const key = JSON.stringify([job, source]);
    if (this.versions.has(key)) return this.versions.get(key);
    const ask = async (): Promise<string | undefined> => {
      const version = await fetcher.call("version", source);
      this.versions.set(key, version);
      setTimeout(() => this.versions.delete(key), VERSION_KEEP_MS).unref();
      return version;
    };
    return this.versionChecks.run(key, ask, signal);
  }

  private async askForPiece(blob: string, index: number, signal: AbortSignal): Promise<Piece> {
    const deadline = Date.now() + GATEWAY_WAIT_MS;
    return this.parts.gateway.ask("file.piece", { blob, index }, { signal, deadline }).catch((error) => {
      const isUnanswered = error instanceof HeddleError && error.code === "unavailable";
      throw isUnanswered ? new NoGateway(`no gateway sent it in ${GATEWAY_WAIT_MS / 1000} s`) : error;
    });
  }

  private cacheOn(disk: string): FileCache {
    const { settings, directories, inUse } = this.parts;
    const directory = cacheDirectoryOn(disk);
    const cache =
      this.caches.get(disk) ??
      new FileCache({ directory, mode: directories.mode, limitBytes: settings.cacheMiB * MIB, inUse });
    this.caches.set(disk, cache);
    return cache;
  }
}

function archiveName(source: FileSource, link: string): string {
  return basename("url" in source ? decodeURIComponent(new URL(source.url).pathname) : link);
}

/** Returns the folders that the links lie in. One link beneath another would be written into the cache. */
function checkLinks(files: InputFile[]): string[] {
  const links = new Set<string>();
  const folders = new Set<string>();
  for (const { link } of files) {
    if (!isLinkName(link)) throw new Error(`its input ${link} would lie outside its directory`);
    if (links.has(link)) throw new Error(`two of its inputs are named ${link}`);
    links.add(link);
    for (let folder = dirname(link); folder !== "."; folder = dirname(folder)) folders.add(folder);
  }
  for (const folder of folders)
    if (links.has(folder)) throw new Error(`one of its inputs lies inside the input ${folder}`);
  return [...folders];
}
