import { constants } from "node:os";
import { fieldOf, readSmall } from "../host/system.ts";

const SHELL = /^Name:\s*(r?ba|da|a|z|m?k|t?c|fi)?sh$/m;
const IS_SUSPENDED = /^State:\s*T/m;
const IGNORED_SIGNALS = /^SigIgn:\s*\w*(\w{8})$/m;
/** This runs on the agent's event loop. A task with more processes has its grace to the end. */
const MOST_EXAMINED = 256;

/**
 * The interactive shells among a task's processes that have no job running. Such a shell ignores the SIGTERM of a stop,
 * and would keep the task's resources to the end of the grace. SIGHUP ends it, but it would pass that on to its jobs,
 * so it gets none while one of them may be saving its work.
 */
export function idleShells(pids: number[]): number[] {
  if (pids.length > MOST_EXAMINED) return [];
  const processes = pids.map((pid) => ({ pid, status: readSmall(`/proc/${pid}/status`) }));
  const running = processes.filter(({ status }) => !IS_SUSPENDED.test(status));
  const busy = new Set(running.map(({ status }) => fieldOf(status, "PPid:")));
  return running.filter(({ pid, status }) => isInteractiveShell(status) && !busy.has(pid)).map(({ pid }) => pid);
}

/** A shell with job control ignores SIGTTOU, so that it can take the terminal back from a job. */
function isInteractiveShell(status: string): boolean {
  const ignored = Number.parseInt(IGNORED_SIGNALS.exec(status)?.[1] ?? "0", 16);
  return SHELL.test(status) && ((ignored >>> (constants.signals.SIGTTOU - 1)) & 1) === 1;
}
