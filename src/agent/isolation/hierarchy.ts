import { accessSync, constants, existsSync, mkdirSync, writeFileSync } from "node:fs";
import { basename, dirname, join, relative } from "node:path";
import { codeOf } from "../../model/errors.ts";
import { readIfPresent } from "../../runtime/processes.ts";
import { attempt, readSmall } from "../host/system.ts";

const CONTROLLERS = ["memory", "cpu", "cpuacct", "pids", "cpuset", "devices"] as const;
export type Controller = (typeof CONTROLLERS)[number];

/** One cgroup, by the directory in which each controller has it. In v2 they are all the same. */
export interface GroupPaths {
  version: 1 | 2;
  directories: Partial<Record<Controller, string>>;
}

/** In v2 a group that has children with controllers may hold no process, so its processes move into this child. */
const AGENT_LEAF = "heddle-agent";

/** The group of a process, from its /proc/self/cgroup and /proc/self/mountinfo. Whichever version has `memory` wins. */
export function locateGroup(memberships: string, mountinfo: string): GroupPaths | undefined {
  const pathByController = new Map(
    memberships.split("\n").flatMap((line) => {
      const [, names = "", path = ""] = /^\d+:([^:]*):(.*)$/.exec(line) ?? [];
      return path ? names.split(",").map((name) => [name, path] as const) : [];
    }),
  );
  const directories: GroupPaths["directories"] = {};
  let unified: string | undefined;
  for (const line of mountinfo.split("\n")) {
    const [mount = "", source = ""] = line.split(" - ");
    const [root = "", point = ""] = mount.split(" ").slice(3).map(unescapeOctal);
    const [type, , options = ""] = source.split(" ");
    const directoryOf = (name: string): string | undefined => {
      const path = pathByController.get(name);
      const below = path && relative(root, path);
      return below === undefined || below.startsWith("..") ? undefined : join(point, below);
    };
    if (type === "cgroup2") unified ??= directoryOf("");
    for (const name of type === "cgroup" ? CONTROLLERS : []) {
      if (options.split(",").includes(name)) directories[name] ??= directoryOf(name);
    }
  }
  if (directories.memory) return { version: 1, directories };
  return unified === undefined ? undefined : { version: 2, directories: { memory: unified } };
}

/** The group beneath which this process may make others, or why there is none. Safe to repeat, also in children. */
export function claimOwnGroup(): GroupPaths | string {
  const own = locateOwnGroup();
  const { memory } = own?.directories ?? {};
  if (!own || !memory) return "this system has no cgroups";
  if (!isWritable(memory)) return "this user may not make cgroups";
  if (own.version === 2) return claimUnified(aboveLeaf(memory), (pid) => pid === process.pid);
  const writable = Object.entries(own.directories).filter(([, directory]) => isWritable(directory));
  return { version: 1, directories: Object.fromEntries(writable) };
}

/**
 * The group of a systemd unit in this process's own slice, which systemd has delegated. Undefined if it does not run.
 * The tasks cannot stay in the agent's unit: in v2, systemd could not start a new agent in a group that has children.
 */
export function claimUnitGroup(unit: string): GroupPaths | string | undefined {
  const own = locateOwnGroup();
  const beside = (directory: string): string => join(dirname(aboveLeaf(directory)), unit);
  const { memory } = own?.directories ?? {};
  if (!own || !memory || !existsSync(beside(memory))) return undefined;
  if (!isWritable(beside(memory))) return `this user may not make cgroups in ${unit}`;
  if (own.version === 2) return claimUnified(beside(memory), () => true);
  // In v1, systemd makes no groups for some controllers, such as cpuset.
  const directories = Object.entries(own.directories)
    .map(
      ([controller, directory]) => [controller, existsSync(beside(directory)) ? beside(directory) : directory] as const,
    )
    .filter(([, directory]) => isWritable(directory));
  return { version: 1, directories: Object.fromEntries(directories) };
}

function locateOwnGroup(): GroupPaths | undefined {
  return locateGroup(readSmall("/proc/self/cgroup"), readIfPresent("/proc/self/mountinfo") ?? "");
}

function aboveLeaf(directory: string): string {
  return basename(directory) === AGENT_LEAF ? dirname(directory) : directory;
}

/** `mayMove` says which of the group's processes may be moved into its leaf. */
function claimUnified(group: string, mayMove: (pid: number) => boolean): GroupPaths | string {
  const offered = readSmall(join(group, "cgroup.controllers")).trim().split(" ");
  const usable = CONTROLLERS.filter((name) => offered.includes(name));
  if (!usable.includes("memory")) return "its cgroup has no memory controller";
  const isRoot = !existsSync(join(group, "cgroup.type"));
  const actors = isRoot ? [] : readSmall(join(group, "cgroup.procs")).split("\n").filter(Boolean);
  if (actors.some((pid) => !mayMove(Number(pid)))) {
    return "other processes share its cgroup; give it its own, as with systemd-run --scope -p Delegate=yes";
  }
  try {
    for (const pid of actors) {
      mkdirSync(join(group, AGENT_LEAF), { recursive: true });
      writeFileSync(join(group, AGENT_LEAF, "cgroup.procs"), pid);
    }
    delegate(group, ["memory"]);
  } catch (error) {
    return `its cgroup cannot be divided (${codeOf(error)})`;
  }
  const enabled = usable.filter((name) => attempt(() => delegate(group, [name])));
  return { version: 2, directories: Object.fromEntries(enabled.map((name) => [name, group])) };
}

/** Hands v2 controllers down to a group's children. */
export function delegate(group: string, controllers: string[]): void {
  writeFileSync(join(group, "cgroup.subtree_control"), controllers.map((name) => `+${name}`).join(" "));
}

export function childOf({ version, directories }: GroupPaths, name: string): GroupPaths {
  const entries = Object.entries(directories).map(([controller, directory]) => [controller, join(directory, name)]);
  return { version, directories: Object.fromEntries(entries) };
}

export function directoriesOf({ directories }: GroupPaths): string[] {
  return [...new Set(Object.values(directories))];
}

function isWritable(directory: string): boolean {
  return attempt(() => accessSync(directory, constants.W_OK));
}

function unescapeOctal(text: string): string {
  return text.replace(/\\([0-7]{3})/g, (_, code: string) => String.fromCharCode(Number.parseInt(code, 8)));
}
