/**
 * Which of a task's processes get a signal that is meant as a message, such as "save a checkpoint".
 *
 * Sent to the whole process group, it would kill every process that has no handler: the script's shell, whose end is
 * the end of the task, a wrapper such as `time`, or the `tee` that the checkpoint prints to. So each process is judged
 * by what /proc says of it. A shell gets the signal only if it has a trap for it. Any other process of the group gets
 * it, unless it would die of it while it merely serves a process that handles it. A process that has left the group
 * gets it only if it handles it and no launcher above it was signalled, since launchers pass signals on.
 */
import { closeSync, constants, openSync, readSync, statSync } from "node:fs";
import { basename } from "node:path";
import { type SignalTarget, signalNumber } from "../../model/signals.ts";
import { processes } from "../isolation/process-table.ts";
import { attempt, readSmall } from "../system.ts";

const SHELL = /^-?(r?ba|da|a|z|m?k|t?c|fi)?sh$/;
/** They suspend, resume or kill the task as a whole. */
const FOR_THE_GROUP = new Set(["SIGKILL", "SIGSTOP", "SIGCONT", "SIGTSTP", "SIGTTIN", "SIGTTOU"]);
/** Where bash keeps the script that it is running open. */
const SCRIPT_DESCRIPTOR = 255;
const LONGEST_SCRIPT_BYTES = 2 ** 20;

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
  const members = new Map(pids.map((pid) => [pid, describe(pid, leader, name)]));
  const ancestorsOf = (member: Member): Member[] => {
    const ancestors = new Set<Member>();
    for (let up = members.get(member.parent); up && !ancestors.has(up); up = members.get(up.parent)) ancestors.add(up);
    return [...ancestors];
  };
  const handlers = [...members.values()].filter(({ handles, isShell }) => handles && !isShell);
  const wrappers = new Set(handlers.flatMap(ancestorsOf));
  const isTarget = (member: Member): boolean => {
    if (member.isShell && member.pid === leader && target === "children") return false;
    if (!member.isInGroup) {
      return member.handles && !ancestorsOf(member).some(({ handles, isShell }) => handles && !isShell);
    }
    return member.handles || !(member.isShell || member.program === "tee" || wrappers.has(member));
  };
  return [...members.values()].filter(isTarget).map(({ pid }) => pid);
}

/**
 * The pids that get the SIGTERM of a stop. Shells are among them, so that a script starts no further step; their
 * children keep the rest of the grace. `tee` is not, since a checkpoint would die of printing to it. It ends with its input.
 */
export function stopTargets(pids: number[], leader: number): number[] {
  const others = pids.filter((pid) => programOf(pid) !== "tee" || pid === leader);
  if (others.length < pids.length) return others;
  // As a group where possible, which also reaches a process that is being forked.
  return [-leader, ...pids.filter((pid) => processes.facts(pid)?.group !== leader)];
}

function describe(pid: number, leader: number, name: string): Member {
  const facts = processes.facts(pid);
  const program = programOf(pid);
  const isShell = SHELL.test(program);
  const status = readSmall(`/proc/${pid}/status`);
  // A program that takes its signals with sigwait or signalfd blocks them instead.
  const handles = isShell
    ? hasTrap(pid, status, name)
    : isInMask(status, "SigCgt", name) || isInMask(status, "SigBlk", name);
  return { pid, parent: facts?.parent ?? 0, isInGroup: facts?.group === leader, program, isShell, handles };
}

/** For a script, its interpreter. */
function programOf(pid: number): string {
  return basename(readSmall(`/proc/${pid}/cmdline`).split("\0")[0] ?? "");
}

function isInMask(status: string, mask: "SigCgt" | "SigBlk", name: string): boolean {
  const [, lowBits = "0"] = new RegExp(`^${mask}:\\s*\\w*(\\w{8})$`, "m").exec(status) ?? [];
  return ((Number.parseInt(lowBits, 16) >>> (signalNumber(name) - 1)) & 1) === 1;
}

/**
 * Shells catch SIGINT for their own ends, and bash with an EXIT trap catches every fatal signal, only to run that trap
 * and die. A caught SIGSYS gives the latter away. In both cases the script's text has to tell.
 */
function hasTrap(pid: number, status: string, name: string): boolean {
  if (!isInMask(status, "SigCgt", name)) return false;
  if (name !== "SIGINT" && !isInMask(status, "SigCgt", "SIGSYS")) return true;
  const action = `(?:'[^']*'|"(?:[^"\\\\]|\\\\.)*"|[\\w./$]+)`;
  const signal = `(?:(?:SIG)?${name.slice("SIG".length)}|${signalNumber(name)})`;
  const trap = new RegExp(`\\btrap +(?:-- +)?${action}(?: +\\w+){0,64}? +${signal}\\b`, "is");
  return trap.test(scriptOf(pid).replace(/^[ \t]*#.*/gm, ""));
}

/** A shell's arguments, for `-c`, and the start of its script file. */
function scriptOf(pid: number): string {
  let text = readSmall(`/proc/${pid}/cmdline`).replaceAll("\0", "\n");
  attempt(() => {
    const path = `/proc/${pid}/fd/${SCRIPT_DESCRIPTOR}`;
    const stats = statSync(path);
    if (!stats.isFile()) return;
    const file = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK);
    try {
      const bytes = Buffer.alloc(Math.min(stats.size, LONGEST_SCRIPT_BYTES));
      text += bytes.toString("latin1", 0, readSync(file, bytes));
    } finally {
      closeSync(file);
    }
  });
  return text;
}
