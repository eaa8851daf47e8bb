// Downloads and unpacked images, in a `FileCache`: an entry is filled once, under another name, and renamed when it is
// whole and on the disk. So what a cancel or a crash has cut short is never used, and the next agent removes it. An
// entry's content is closed to every account but its own.
import { chmodSync, chownSync, existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { formatAmount } from "../../model/resources.ts";
import type { Account } from "../host/accounts.ts";
import { checkDisk, reservedBytes } from "../host/disks.ts";
import { MIB, type Settings } from "../host/settings.ts";
import { entryName, FileCache } from "../inputs/cache.ts";
import { Interrupted } from "../inputs/shared-work.ts";
import { OutOfSpace, SpaceBudget } from "../inputs/space.ts";
import type { Draft, ImageConfig } from "./image-source.ts";
import { AbortedFor, runTool, ToolFailure } from "./tools.ts";

const CONFIG_FILE = "config.json";
/** Measuring a large tree is slow, so the pause is also at least this many times as long as the last measurement. */
const MEASURING = { pauseMs: 500, pauseFactor: 5 };

export interface ImageCacheParts {
  settings: Settings;
  directory: string;
  mode: number;
  secret: string;
}

export interface Wanted extends Pick<Draft, "signal" | "progress"> {
  key: unknown[];
  /** Whose the content is, if not the agent's. */
  account?: Account;
  fill(draft: Draft): Promise<ImageConfig>;
}

export interface CachedImage {
  entry: string;
  content: string;
  config: ImageConfig;
  release(): void;
}

interface Expectation {
  expectedBytes?: number;
  /** It fails when nothing has been written for this long. */
  stallMs?: number;
}

const sizeText = (bytes: number): string => formatAmount("memory", Math.ceil(bytes / MIB));

export class ImageCache {
  private readonly parts: ImageCacheParts;
  private readonly limitBytes: number;
  /** For each entry in use, one holder for each task. Those that still wait for it are told of its progress. */
  private readonly holders = new Map<string, Set<Partial<Pick<Draft, "progress">>>>();
  private opened: FileCache | undefined;

  constructor(parts: ImageCacheParts) {
    this.parts = parts;
    this.limitBytes = parts.settings.imageCacheMiB * MIB;
  }

  /** Opening it removes what an earlier agent has left unfinished. */
  private get files(): FileCache {
    const { directory, mode } = this.parts;
    const inUse = (): Set<string> => new Set(this.holders.keys());
    this.opened ??= new FileCache({ directory, mode, limitBytes: this.limitBytes, inUse });
    return this.opened;
  }

  /** The entry stays until it is released. */
  async get(wanted: Wanted): Promise<CachedImage> {
    const { key, account, signal, progress } = wanted;
    const entry = entryName(this.parts.secret, [...key, account?.uid]);
    const release = this.retain(entry, progress);
    try {
      const fill = (directory: string): Promise<number> => this.fill(entry, directory, wanted);
      const content = await this.files.get(entry, { owner: account, fill, signal });
      return { entry, content, config: JSON.parse(readFileSync(join(dirname(content), CONFIG_FILE), "utf8")), release };
    } catch (error) {
      release();
      throw error;
    }
  }

  retain(entry: string, progress?: Draft["progress"]): () => void {
    const holders = this.holders.get(entry) ?? new Set();
    const holder = { progress };
    this.holders.set(entry, holders.add(holder));
    return () => {
      if (!holders.delete(holder) || holders.size > 0) return;
      this.holders.delete(entry);
      void this.opened?.evict();
    };
  }

  /** Removes the least recently used entries that are beyond its size. On a full disk, all that are unused go. */
  async trim(): Promise<void> {
    const { directory, settings, mode } = this.parts;
    if (!existsSync(directory)) return;
    const isFull = checkDisk(directory, settings, { mode, tryWriting: false }) !== undefined;
    await this.files.evict(isFull ? 0 : undefined);
  }

  checkSize(bytes: number): void {
    if (bytes <= this.limitBytes) return;
    const sizes = `it takes at least ${sizeText(bytes)}, and the cache has ${sizeText(this.limitBytes)}`;
    throw new Error(`it is larger than the node's image cache: ${sizes}; an operator can raise --image-cache-size`);
  }

  async makeSpaceFor(bytes: number): Promise<void> {
    this.checkSize(bytes);
    await this.files.evict(this.limitBytes - bytes);
  }

  /** Reports how the draft grows while `work` runs, and stops that before it outgrows the cache or the disk. */
  async watch(
    draft: Draft,
    doing: string,
    work: (watched: Draft) => Promise<unknown>,
    expectation: Expectation = {},
  ): Promise<void> {
    const ended = new AbortController();
    const signal = AbortSignal.any([draft.signal, ended.signal]);
    const watched = { ...draft, signal };
    draft.progress(doing);
    const watching = this.follow(watched, doing, expectation).catch((fault) => ended.abort(new AbortedFor(fault)));
    try {
      await work(watched);
    } finally {
      ended.abort();
      await watching;
    }
  }

  private async follow(draft: Draft, doing: string, { expectedBytes, stallMs }: Expectation): Promise<never> {
    const { directory, signal } = draft;
    const budget = new SpaceBudget(directory, reservedBytes(directory, this.parts.settings));
    let latest = { bytes: 0, at: Date.now() };
    let measuringMs = 0;
    for (;;) {
      await delay(Math.max(MEASURING.pauseMs, measuringMs * MEASURING.pauseFactor), undefined, { signal });
      const now = Date.now();
      const bytes = await contentBytes(directory, signal);
      measuringMs = Date.now() - now;
      this.checkSize(bytes);
      budget.take(Math.max(0, bytes - latest.bytes));
      if (bytes !== latest.bytes) latest = { bytes, at: now };
      if (stallMs && now - latest.at > stallMs) throw new Error(`its registry sent nothing for ${stallMs / 1000} s`);
      const done = sizeText(Math.min(bytes, expectedBytes ?? bytes));
      draft.progress(`${doing}, ${done}${expectedBytes ? ` of ${sizeText(expectedBytes)}` : ""}`);
    }
  }

  private async fill(entry: string, directory: string, { account, signal, fill }: Wanted): Promise<number> {
    // The agent keeps files of its own here, so the user gets only the content.
    if (account) chownSync(directory, 0, 0);
    chmodSync(directory, this.parts.mode);
    mkdirSync(join(directory, "content"), 0o700);
    if (account) chownSync(join(directory, "content"), account.uid, account.gid);
    const progress = (text: string): void => {
      for (const holder of this.holders.get(entry) ?? []) holder.progress?.(text);
    };
    const config = await fill({ directory, signal, progress }).catch((error) => {
      // It may have been waiting for another entry. The tasks that wait for this one must not fail with it.
      if (signal.aborted) throw new Interrupted("its task was stopped");
      const isFull = error instanceof ToolFailure && /no space left on device|quota exceeded/i.test(error.message);
      throw isFull ? new OutOfSpace("the node's disk has too little free space for it") : error;
    });
    const bytes = await contentBytes(directory, signal);
    this.checkSize(bytes);
    writeFileSync(join(directory, CONFIG_FILE), JSON.stringify(config), { flag: "wx", mode: 0o600 });
    // Otherwise a power cut could keep the entry's name and lose its files.
    await runTool(["sync", "--file-system", directory], { signal });
    return bytes;
  }
}

/** du complains of files that vanish or are closed while it counts, and still gives the sum of the others. */
async function contentBytes(directory: string, signal: AbortSignal): Promise<number> {
  const output = await runTool(["sh", "-c", "du -sk content; true"], { signal, directory });
  return 1024 * (Number.parseInt(output.toString(), 10) || 0);
}
