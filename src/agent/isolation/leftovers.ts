/**
 * Finds the processes of tasks whose records are gone, as after a wiped state directory. A supervisor's name starts
 * with its agent's tag, which follows from the node's name and the directory's path and so outlives a wipe. Every task
 * has that name in its environment, and its cgroup is named after it. The supervisors of the first release have no tag;
 * they are known by their working directory, which was the agent's. A process that has cleared its environment is
 * found through its cgroup, or else through its session or its parent.
 */
import { createHash } from "node:crypto";
import { existsSync, readFileSync, readlinkSync, statSync } from "node:fs";
import { basename, dirname } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { signal } from "../../runtime/processes.ts";
import { attempt, readSmall } from "../system.ts";
import { Cgroup } from "./cgroup.ts";
import type { Enclosure } from "./enclosure.ts";
import { type GroupPaths, locateGroup } from "./hierarchy.ts";
import { processes } from "./process-table.ts";
import { Forest } from "./watched-tree.ts";

const KILL_AGAIN_MS = 100;
const UNTAGGED_NAME = /^[0-9a-f]{12}$/;

/** `directory` is the real path of the agent's state directory. */
export function tagOf(node: string, directory: string): string {
  return createHash("sha256").update(`${node}\0${directory}`).digest("hex").slice(0, 10);
}

export interface LeftoverSearch {
  tag: string;
  /** The real path of the directory in which this agent's supervisors run. */
  recordsDirectory: string;
  /** The names of the supervisors whose tasks have been adopted. */
  adopted: ReadonlySet<string>;
}

export class Leftovers {
  /** Why the node must take no work yet. */
  trouble: string | undefined;
  private readonly forest = new Forest();
  private readonly enclosures: Enclosure[] = [];
  /** The birth of each supervisor, by its pid. */
  private readonly supervisors = new Map<number, string | undefined>();

  /**
   * Call it before this agent starts a supervisor of its own. By the time that it returns its promise, the first kill
   * is sent and `trouble` is set.
   */
  async stop(search: LeftoverSearch): Promise<void> {
    this.find(search);
    while (this.kill() > 0) {
      this.trouble = "it is stopping the tasks that an earlier agent left";
      await delay(KILL_AGAIN_MS, undefined, { ref: false });
    }
    for (const enclosure of this.enclosures) await enclosure.remove();
    this.trouble = undefined;
  }

  private find({ tag, recordsDirectory, adopted }: LeftoverSearch): void {
    const pidsByName = new Map<string, number[]>();
    for (const pid of processes.pids()) {
      const name = processes.mark(pid);
      if (!name || adopted.has(name)) continue;
      const pids = pidsByName.get(name);
      if (pids) pids.push(pid);
      else pidsByName.set(name, [pid]);
    }
    for (const [name, pids] of pidsByName) {
      const supervisor = pids.find(isSupervisor);
      const isOurs = UNTAGGED_NAME.test(name)
        ? supervisor !== undefined && wasLeftIn(supervisor, recordsDirectory)
        : name.startsWith(tag);
      if (!isOurs) continue;
      if (supervisor) this.supervisors.set(supervisor, processes.facts(supervisor)?.birth);
      const group = groupOf(supervisor ?? pids[0] ?? 0, name);
      this.enclosures.push(group ? new Cgroup(group) : this.forest.plant(supervisor ?? 0, name));
    }
  }

  /** Kills what still lives, and returns how many processes that was. */
  private kill(): number {
    this.forest.look();
    const pids = new Set(this.enclosures.flatMap((enclosure) => enclosure.members()));
    for (const [pid, birth] of this.supervisors) if (birth && processes.facts(pid)?.birth === birth) pids.add(pid);
    pids.delete(process.pid);
    for (const pid of pids) signal(pid, "SIGKILL");
    return pids.size;
  }
}

/** A subshell has the same command line, but only the supervisor leads its session. */
function isSupervisor(pid: number): boolean {
  return processes.facts(pid)?.session === pid && readSmall(`/proc/${pid}/cmdline`).includes("\0heddle-supervisor\0");
}

/** In a container with a root of its own, the same path is another directory. */
function wasLeftIn(supervisor: number, directory: string): boolean {
  let wasLeft = false;
  attempt(() => {
    const [root, ownRoot] = [statSync(`/proc/${supervisor}/root`), statSync("/")];
    const workingDirectory = readlinkSync(`/proc/${supervisor}/cwd`).replace(/ \(deleted\)$/, "");
    wasLeft = root.dev === ownRoot.dev && root.ino === ownRoot.ino && workingDirectory === directory;
  });
  return wasLeft;
}

/** Only the directories that an agent made for this supervisor. In v1 a controller that it left out is not among them. */
function groupOf(pid: number, name: string): GroupPaths | undefined {
  if (!existsSync("/proc/self/mountinfo")) return undefined;
  const group = locateGroup(readSmall(`/proc/${pid}/cgroup`), readFileSync("/proc/self/mountinfo", "utf8"));
  const own = Object.entries(group?.directories ?? {}).filter(
    ([, directory]) => directory && basename(directory) === name && basename(dirname(directory)).startsWith("heddle-"),
  );
  const directories: GroupPaths["directories"] = Object.fromEntries(own);
  return group && directories.memory ? { version: group.version, directories } : undefined;
}
