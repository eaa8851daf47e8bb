/**
 * Which of a task's processes get a signal that is meant as a message, such as "save a checkpoint".
 *
 * Sent to the whole process group, it would kill every process that has no handler: the script's shell, whose end is
 * the end of the task, a wrapper such as `time`, or the `grep` that the checkpoint prints to. So each process is judged
 * by what /proc says of it. A shell gets the signal only if it has a trap for it. Any other process of the group gets
 * it, unless it has no handler and is an ancestor of a process that has one, or reads that process's output. A process
 * that has left the group gets it only if it handles it and no launcher above it was signalled, since launchers pass
 * signals on.
 *
 * This runs on the agent's event loop, so the work is linear in the number of processes, and that number is capped.
 */
import { readlinkSync } from "node:fs";
import { basename } from "node:path";
import { type SignalTarget, signalNumber } from "../../model/signals.ts";
import { attempt, readSmall } from "../host/system.ts";
import { processes } from "../isolation/process-table.ts";
import { TrapSearch } from "./shell-traps.ts";

const SHELL = /^-?(r?ba|da|a|z|m?k|t?c|fi)?sh$/;
/** They suspend, resume or kill the task as a whole. */
const FOR_THE_GROUP = new Set(["SIGKILL", "SIGSTOP", "SIGCONT", "SIGTSTP", "SIGTTIN", "SIGTTOU"]);
/** From a user, they ask the task to end. */
const END_REQUESTS = new Set(["SIGTERM", "SIGINT", "SIGHUP", "SIGQUIT"]);
/** Processes beyond this many get no warning. A stop reaches them all the same. */
const MOST_EXAMINED = 2048;
const STDIN = 0;
const OUTPUTS = [1, 2];

interface Member {
  pid: number;
  parent: number;
  isInGroup: boolean;
  program: string;
  isShell: boolean;
  handles: boolean;
}

/** The pids to signal; a negative one is a process group. `leader` is the task's first process, and names its group. */
export function signalTargets(pids: number[], leader: number, name: string, target?: SignalTarget): number[] {
  if (target === "shell") return [leader];
  if (FOR_THE_GROUP.has(name)) return [-leader];
  return chooseTargets(examine(pids, leader, name), leader, target);
}

export interface EndRequest {
  /** The shells without a trap. They are signalled first, so that no script starts its next step. */
  shells: number[];
  shellSignal: string;
  /** They get the signal that was asked for. */
  targets: number[];
  /** They may need time after the shells have gone: those that handle the signal, and their filters. */
  finishing: number[];
}

/** How to deliver a user's signal that asks the task to end. Undefined for any other signal. */
export function planEndRequest(pids: number[], leader: number, name: string): EndRequest | undefined {
  if (!END_REQUESTS.has(name)) return undefined;
  const members = examine(pids, leader, name);
  const shells = members.filter(({ isShell, isInGroup, handles }) => isShell && isInGroup && !handles);
  const handlers = members.filter(({ handles }) => handles);
  // bash ignores SIGQUIT, and goes on after a SIGINT that its child has handled.
  const wouldGoOn = name === "SIGQUIT" || (name === "SIGINT" && handlers.length > 0);
  return {
    shells: shells.map(({ pid }) => pid),
    shellSignal: wouldGoOn ? "SIGTERM" : name,
    targets: chooseTargets(members, leader),
    finishing: shells.length > 0 ? [...handlers, ...outputFilters(members)].map(({ pid }) => pid) : [],
  };
}

function chooseTargets(members: Member[], leader: number, target?: SignalTarget): number[] {
  const programs = members.filter(({ handles, isShell }) => handles && !isShell);
  const wrappers = ancestorsOf(programs, members);
  const launched = descendantsOf(programs, members);
  const filters = outputFilters(members, wrappers);
  const isTarget = (member: Member): boolean => {
    if (member.isShell && member.pid === leader && target === "children") return false;
    if (!member.isInGroup) return member.handles && !launched.has(member);
    return (
      member.handles || !(member.isShell || member.program === "tee" || wrappers.has(member) || filters.has(member))
    );
  };
  return members.filter(isTarget).map(({ pid }) => pid);
}

/**
 * The pids that get the SIGTERM of a stop. Shells are among them, so that a script starts no further step; their
 * children keep the rest of the grace. Filters are not, since a checkpoint would die of printing to one that is gone.
 * They end with their input.
 */
export function stopTargets(pids: number[], leader: number): number[] {
  const members = pids.length > 1 ? examine(pids, leader, "SIGTERM") : [];
  const filters = outputFilters(members);
  const isSpared = (member: Member): boolean =>
    member.pid !== leader && (member.program === "tee" || (filters.has(member) && !member.isShell && !member.handles));
  const spared = new Set(members.filter(isSpared).map(({ pid }) => pid));
  if (spared.size > 0) return pids.filter((pid) => !spared.has(pid));
  // As a group where possible, which also reaches a process that is being forked.
  return [-leader, ...pids.filter((pid) => processes.facts(pid)?.group !== leader)];
}

/** The leader comes first, so that no cap leaves it out. */
function examine(pids: number[], leader: number, name: string): Member[] {
  const traps = new TrapSearch(name);
  const group = processes.facts(leader)?.group ?? leader;
  const inOrder = pids.toSorted((a, b) => Number(b === leader) - Number(a === leader));
  return inOrder.slice(0, MOST_EXAMINED).map((pid) => {
    const facts = processes.facts(pid);
    // For a script, its interpreter.
    const program = basename(readSmall(`/proc/${pid}/cmdline`).split("\0", 1)[0] ?? "");
    const isShell = SHELL.test(program);
    const status = readSmall(`/proc/${pid}/status`);
    // A program that takes its signals with sigwait or signalfd blocks them instead.
    const handles = isShell
      ? hasTrap(pid, status, name, traps)
      : isInMask(status, "SigCgt", name) || isInMask(status, "SigBlk", name);
    return { pid, parent: facts?.parent ?? 0, isInGroup: facts?.group === group, program, isShell, handles };
  });
}

function ancestorsOf(starts: Member[], members: Member[]): Set<Member> {
  const byPid = groupBy(members, ({ pid }) => pid);
  return reachableFrom(starts, ({ parent }) => byPid.get(parent) ?? []);
}

function descendantsOf(starts: Member[], members: Member[]): Set<Member> {
  const byParent = groupBy(members, ({ parent }) => parent);
  return reachableFrom(starts, ({ pid }) => byParent.get(pid) ?? []);
}

/** The processes whose standard input is, directly or through others, the output of a handler or of its wrappers. */
function outputFilters(members: Member[], wrappers: Iterable<Member> = []): Set<Member> {
  const writers = [...members.filter(({ handles }) => handles), ...wrappers];
  if (writers.length === 0) return new Set();
  const readersByPipe = groupBy(members, ({ pid }) => pipeOf(pid, STDIN));
  const takeReaders = (pipe: string | undefined): Member[] => {
    const readers = readersByPipe.get(pipe);
    readersByPipe.delete(pipe);
    return pipe === undefined ? [] : (readers ?? []);
  };
  return reachableFrom(writers, ({ pid }) => OUTPUTS.flatMap((descriptor) => takeReaders(pipeOf(pid, descriptor))));
}

/** What /proc calls the descriptor, such as `pipe:[123]` or a named pipe's path. A device connects no processes. */
function pipeOf(pid: number, descriptor: number): string | undefined {
  let name: string | undefined;
  attempt(() => (name = readlinkSync(`/proc/${pid}/fd/${descriptor}`)));
  return name?.startsWith("/dev/") ? undefined : name;
}

/** All that lies one or more steps away. */
function reachableFrom(starts: Member[], step: (member: Member) => Member[]): Set<Member> {
  const reached = new Set(starts.flatMap(step));
  for (const member of reached) for (const next of step(member)) reached.add(next);
  return reached;
}

function groupBy<Key>(members: Member[], keyOf: (member: Member) => Key): Map<Key, Member[]> {
  const groups = new Map<Key, Member[]>();
  for (const member of members) {
    const key = keyOf(member);
    const group = groups.get(key) ?? [];
    group.push(member);
    groups.set(key, group);
  }
  return groups;
}

function isInMask(status: string, mask: "SigCgt" | "SigBlk", name: string): boolean {
  const [, lowBits = "0"] = new RegExp(`^${mask}:\\s*\\w*(\\w{8})$`, "m").exec(status) ?? [];
  return ((Number.parseInt(lowBits, 16) >>> (signalNumber(name) - 1)) & 1) === 1;
}

/**
 * Shells catch SIGINT for their own ends, and bash with an EXIT trap catches every fatal signal, only to run that trap
 * and die. A caught SIGSYS gives the latter away. In both cases the script's text has to tell.
 */
function hasTrap(pid: number, status: string, name: string, traps: TrapSearch): boolean {
  if (!isInMask(status, "SigCgt", name)) return false;
  if (name !== "SIGINT" && !isInMask(status, "SigCgt", "SIGSYS")) return true;
  return traps.findsTrapOf(pid);
}
