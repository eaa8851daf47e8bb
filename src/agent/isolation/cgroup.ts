import { existsSync, mkdirSync, readFileSync, rmdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { codeOf, messageOf } from "../../model/errors.ts";
import { MIB } from "../host/settings.ts";
import { attempt, fieldOf, namesIn, readSmall } from "../host/system.ts";
import { DIALECTS, type Setting, settingsOf } from "./cgroup-files.ts";
import { denyGpus, fenceDirectoryOf } from "./device-fence.ts";
import { type Controller, childOf, delegate, directoriesOf, type GroupPaths } from "./hierarchy.ts";
import type { Limits, ProcessSet } from "./process-set.ts";

const FRESH_BYTES = 8 * MIB;
const REMOVAL_TRIES = 100;

function write({ directories }: GroupPaths, settings: Setting[]): void {
  for (const [file, value, extra] of settings) {
    const directory = directories[file.split(".")[0] as Controller];
    try {
      if (directory) writeFileSync(join(directory, file), String(value), { flag: "r+" });
    } catch (error) {
      if (!extra) throw new Error(`the kernel refused ${value} for ${file} (${codeOf(error)})`);
    }
  }
}

/** Returns whether it was new. */
function make(paths: GroupPaths): boolean {
  const missing = directoriesOf(paths).filter((directory) => !existsSync(directory));
  for (const directory of missing) mkdirSync(directory);
  const { cpuset } = paths.directories;
  // In v1 these start out empty, and an empty cpuset admits no process.
  if (cpuset && missing.includes(cpuset)) inheritCpuset(paths);
  return missing.length > 0;
}

function inheritCpuset(paths: GroupPaths): void {
  const { cpuset } = paths.directories;
  if (paths.version === 2 || !cpuset) return;
  const inherit = (file: string): Setting => [file, readSmall(join(dirname(cpuset), file))];
  write(paths, ["cpuset.cpus", "cpuset.mems"].map(inherit));
}

/** The cgroup of one supervisor and its tasks. */
export class Cgroup implements ProcessSet {
  readonly paths: GroupPaths;
  /** Set once it has been started. */
  supervisor: number;
  private readonly dialect: (typeof DIALECTS)[1 | 2];
  private lastPeakBytes: number | undefined;

  constructor(paths: GroupPaths, supervisor = 0) {
    this.paths = paths;
    this.supervisor = supervisor;
    this.dialect = DIALECTS[paths.version];
  }

  /** Its `cgroup.procs` files, or in v1 its `tasks` files. A process joins by writing 0 to each. */
  get procsPaths(): string[] {
    return directoriesOf(this.paths).map((directory) => join(directory, this.dialect.join));
  }

  members(): number[] {
    let listing = "";
    attempt(() => (listing = readFileSync(`${this.paths.directories.memory}/cgroup.procs`, "latin1")));
    return listing
      .split("\n")
      .map(Number)
      .filter((pid) => pid > 0 && pid !== this.supervisor);
  }

  residentBytes(): number {
    const stat = this.read("memory", "memory.stat");
    return fieldOf(stat, this.dialect.stat.anonymous) + fieldOf(stat, this.dialect.stat.shared);
  }

  cpuSeconds(): number {
    if (this.paths.version === 2) return fieldOf(this.read("memory", "cpu.stat"), "usage_usec ") / 1e6;
    return Number(this.read("cpuacct", "cpuacct.usage")) / 1e9;
  }

  peakBytes(): number | undefined {
    const peak = Number(this.read("memory", this.dialect.peak)) || undefined;
    this.lastPeakBytes = peak;
    if (peak === undefined || peak <= FRESH_BYTES) return peak;
    const stat = this.read("memory", "memory.stat");
    return peak - fieldOf(stat, this.dialect.stat.cache) + fieldOf(stat, this.dialect.stat.shared);
  }

  ranOutOfMemory(excused = 0): boolean {
    return fieldOf(this.read("memory", this.dialect.events), "oom_kill ") > excused;
  }

  isFresh(): boolean {
    return (this.lastPeakBytes ?? Number(this.read("memory", "memory.current"))) <= FRESH_BYTES;
  }

  limit(limits: Limits): void {
    write(this.paths, settingsOf(this.paths.version, limits));
  }

  denyGpus(minors: number[]): void {
    const directory = fenceDirectoryOf(this.paths);
    if (directory && minors.length > 0) denyGpus(this.paths.version, directory, minors);
  }

  /** The last one takes the parent with it, so an idle agent leaves nothing behind. */
  async remove(): Promise<void> {
    for (const directory of directoriesOf(this.paths)) {
      const isGone = (): boolean => attempt(() => rmdirSync(directory)) || !existsSync(directory);
      for (let tries = 0; tries < REMOVAL_TRIES && !isGone(); tries++) await delay(20);
      attempt(() => rmdirSync(dirname(directory)));
    }
  }

  private read(controller: Controller, file: string): string {
    const directory = this.paths.directories[controller];
    return directory ? readSmall(`${directory}/${file}`) : "";
  }
}

/** The group that holds all of one agent's containers, and caps them together. */
export class ParentGroup {
  readonly paths: GroupPaths;
  private cap: Pick<Limits, "hardMiB" | "quotaCores"> = {};
  private isSetUp = false;

  /** In v1, a controller that is not `wanted` is left out, which saves a group for each container. */
  constructor(own: GroupPaths, name: string, wanted: (controller: string) => boolean) {
    const directories = Object.entries(own.directories).filter(([controller]) => wanted(controller));
    this.paths = childOf({ ...own, directories: Object.fromEntries(directories) }, name);
  }

  has(controller: Controller): boolean {
    return controller in this.paths.directories;
  }

  setCap(cap: Pick<Limits, "hardMiB" | "quotaCores">): void {
    this.cap = cap;
    attempt(() => write(this.paths, DIALECTS[this.paths.version].cap(cap)));
  }

  create(name: string, limits: Limits): Cgroup {
    const group = new Cgroup(childOf(this.paths, name));
    try {
      if (make(this.paths) || !this.isSetUp) this.setUp();
      make(group.paths);
      group.limit(limits);
      group.denyGpus(limits.deniedGpus ?? []);
      return group;
    } catch (error) {
      void group.remove();
      throw error;
    }
  }

  /** Why its children cannot be kept from these GPUs, if they cannot. It is tried on an empty group beside this one. */
  whyNoFence(minors: number[]): string | undefined {
    const own = fenceDirectoryOf(this.paths);
    if (!own) return "it may not use the devices controller";
    const trial = `${own}-trial`;
    try {
      mkdirSync(trial, { recursive: true });
      denyGpus(this.paths.version, trial, minors);
      return undefined;
    } catch (error) {
      return codeOf(error) === "EPERM" && process.getuid?.() !== 0 ? "that takes root" : messageOf(error);
    } finally {
      attempt(() => rmdirSync(trial));
    }
  }

  /** In v1 a group does not learn by itself of NUMA nodes that came online after it was made. */
  admitNewNumaNodes(): void {
    attempt(() => inheritCpuset(this.paths));
  }

  /** Removes the empty groups that a killed agent has left. The kernel refuses the others. */
  sweep(): void {
    for (const directory of directoriesOf(this.paths)) {
      for (const name of namesIn(directory)) attempt(() => rmdirSync(join(directory, name)));
      attempt(() => rmdirSync(directory));
    }
  }

  /** Likewise for an agent whose directory was wiped. Its parent group had another name, but the same `tag` within. */
  sweepEarlier(tag: string): void {
    for (const own of directoriesOf(this.paths)) {
      const parents = namesIn(dirname(own)).filter((name) => name.startsWith("heddle-"));
      for (const parent of parents.map((name) => join(dirname(own), name))) {
        const left = parent === own ? [] : namesIn(parent).filter((name) => name.startsWith(tag));
        for (const name of left) attempt(() => rmdirSync(join(parent, name)));
        if (left.length > 0) attempt(() => rmdirSync(parent));
      }
    }
  }

  private setUp(): void {
    const { version, directories } = this.paths;
    if (version === 2) delegate(directories.memory ?? "", Object.keys(directories));
    write(this.paths, [
      version === 2 ? ["memory.low", "max", "extra"] : ["memory.use_hierarchy", 1, "extra"],
      ...DIALECTS[version].cap(this.cap),
    ]);
    this.isSetUp = true;
  }
}
