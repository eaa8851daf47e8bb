// A Unix socket's path holds 107 bytes, and programs such as Ray need 70 of them beneath TMPDIR. A work disk can be
// anywhere, so each gets one symbolic link in /tmp, and TMPDIR names the task's private directory through it. The
// files stay on the work disk and behind that directory's permissions, and a task costs no further system call.
import { createHmac } from "node:crypto";
import { existsSync, lstatSync, lutimesSync, readlinkSync, symlinkSync } from "node:fs";
import { basename, dirname } from "node:path";
import { attempt, namesIn, removeFile } from "../host/system.ts";

const SHORT_BYTES = 32;
const LINK_NAME = /^heddle\.[0-9a-f]{8}$/;
const RECHECK_MS = 100;
/** Somebody else may have taken a name while its link was gone. */
const NAMES_A_DISK = 4;

export class ShortPaths {
  private readonly disks: string[];
  private readonly secret: string;
  private readonly links = new Map<string, { path: string; checkedAt: number }>();

  /** The names follow from the secret, so that the next agent keeps up the links of the tasks that it adopts. */
  constructor(disks: string[], secret: string) {
    this.disks = disks;
    this.secret = secret;
  }

  /** A short path to a private directory. Where /tmp cannot be written, it is the long one. */
  of(work: string): string {
    if (Buffer.byteLength(work) <= SHORT_BYTES) return work;
    const disk = dirname(work);
    let link = this.links.get(disk);
    if (!link || performance.now() - link.checkedAt >= RECHECK_MS) {
      const isUsable = (path: string): boolean => isOwnLink(path, disk) || attempt(() => symlinkSync(disk, path));
      link = { path: this.namesFor(disk).find(isUsable) ?? disk, checkedAt: performance.now() };
      this.links.set(disk, link);
    }
    return `${link.path}/${basename(work)}`;
  }

  /** Keeps the links from being removed for their age, and removes those of agents whose directories are gone. */
  sweep(): void {
    for (const path of this.ownLinks()) attempt(() => lutimesSync(path, new Date(), new Date()));
    for (const name of namesIn("/tmp").filter((one) => LINK_NAME.test(one))) {
      if (isOwnLink(`/tmp/${name}`) && !existsSync(`/tmp/${name}`)) removeFile(`/tmp/${name}`);
    }
  }

  /** Once no task runs. */
  remove(): void {
    for (const path of this.ownLinks()) removeFile(path);
    this.links.clear();
  }

  private ownLinks(): string[] {
    return this.disks.flatMap((disk) => this.namesFor(disk).filter((path) => isOwnLink(path, disk)));
  }

  private namesFor(disk: string): string[] {
    const digest = createHmac("sha256", this.secret).update(disk).digest("hex");
    return Array.from({ length: NAMES_A_DISK }, (_, at) => `/tmp/heddle.${digest.slice(8 * at, 8 * at + 8)}`);
  }
}

function isOwnLink(path: string, target?: string): boolean {
  let isOwn = false;
  attempt(() => {
    const found = readlinkSync(path);
    isOwn = lstatSync(path).uid === process.getuid?.() && found === (target ?? found);
  });
  return isOwn;
}
