/**
 * Finds the processes of tasks whose records are gone, as after a wiped state directory. A supervisor's name starts
 * with its agent's tag, which follows from the node's name and the directory's path and so outlives a wipe. Every task
 * has that name in its environment, and its cgroup is named after it. The supervisors of release 0.1 have no tag;
 * they are known by their working directory, which was the agent's. A process that has cleared its environment is
 * found through its cgroup, or else through its session or its parent.
 *
 * Any user can put such a name into a process's environment, and start another whenever one is killed. So the node is
 * kept from work only for the processes that the first look found, and for those under a supervisor or in a cgroup
 * that the agent's own user owns. Even they keep it only until a deadline, after which they become a warning.
 */
import { createHash } from "node:crypto";
import { existsSync, readFileSync, readlinkSync, statSync } from "node:fs";
import { basename, dirname } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { signal } from "../../runtime/processes.ts";
import { attempt, readSmall } from "../host/system.ts";
import { Cgroup } from "./cgroup.ts";
import { type GroupPaths, locateGroup } from "./hierarchy.ts";
import type { ProcessSet } from "./process-set.ts";
import { processes } from "./process-table.ts";
import { ProcessTracker } from "./process-tracker.ts";

const KILL_AGAIN_MS = { beforeDeadline: 100, after: 5000 };
const DEADLINE_MS = 30_000;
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
  unhealthy: string | undefined;
  /** Set while some outlive the deadline. */
  warning: string | undefined;
  private readonly changed: () => void;
  private readonly tracker = new ProcessTracker();
  private readonly processSets: ProcessSet[] = [];
  /** Those of `processSets` that no other user can have faked. */
  private readonly verified: ProcessSet[] = [];
  /** The birth of each process that the first look found, by its pid. */
  private readonly found = new Map<number, string | undefined>();

  /** `changed` is called when `unhealthy` or `warning` has. */
  constructor(changed: () => void) {
    this.changed = changed;
  }

  /**
   * Call it before this agent starts a supervisor of its own. By the time that it returns its promise, the first kill
   * is sent and `unhealthy` is set. It settles when they are gone, or at the deadline.
   */
  async stop(search: LeftoverSearch, deadlineMs = DEADLINE_MS): Promise<void> {
    const deadline = performance.now() + deadlineMs;
    this.find(search);
    let killed = this.kill();
    if (killed.certain > 0) this.tell({ unhealthy: "it is stopping the tasks that an earlier agent left" });
    while (killed.all > 0 && performance.now() < deadline) {
      await delay(KILL_AGAIN_MS.beforeDeadline, undefined, { ref: false });
      killed = this.kill();
      if (killed.certain === 0) this.tell({});
    }
    if (killed.certain > 0) void this.warnUntilGone();
    else await this.removeProcessSets();
  }

  private async warnUntilGone(): Promise<void> {
    this.tell({ warning: "processes that an earlier agent left do not die, and may hold memory or GPUs" });
    do await delay(KILL_AGAIN_MS.after, undefined, { ref: false });
    while (this.kill().certain > 0);
    this.tell({});
    await this.removeProcessSets();
  }

  private async removeProcessSets(): Promise<void> {
    await Promise.all(this.processSets.map((processSet) => processSet.remove()));
  }

  private tell({ unhealthy, warning }: { unhealthy?: string; warning?: string }): void {
    if (unhealthy === this.unhealthy && warning === this.warning) return;
    this.unhealthy = unhealthy;
    this.warning = warning;
    this.changed();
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
      for (const pid of pids) this.found.set(pid, processes.facts(pid)?.birth);
      const group = groupOf(supervisor ?? pids[0] ?? 0, name);
      const processSet = group ? new Cgroup(group) : this.tracker.track(supervisor ?? 0, name);
      const proof = group ? group.directories.memory : supervisor && `/proc/${supervisor}`;
      this.processSets.push(processSet);
      if (proof && isOwnedByAgent(proof)) this.verified.push(processSet);
    }
  }

  /** Kills what still lives. Returns how many processes that was, and how many of them may keep the node from work. */
  private kill(): { all: number; certain: number } {
    this.tracker.scan();
    const certain = new Set(this.verified.flatMap((processSet) => processSet.members()));
    for (const [pid, birth] of this.found) if (birth && processes.facts(pid)?.birth === birth) certain.add(pid);
    const all = new Set([...certain, ...this.processSets.flatMap((processSet) => processSet.members())]);
    certain.delete(process.pid);
    all.delete(process.pid);
    for (const pid of all) signal(pid, "SIGKILL");
    return { all: all.size, certain: certain.size };
  }
}

function isOwnedByAgent(path: string): boolean {
  let isOwned = false;
  attempt(() => (isOwned = statSync(path).uid === process.getuid?.()));
  return isOwned;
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
