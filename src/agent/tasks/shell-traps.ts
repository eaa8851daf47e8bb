/**
 * Finds `trap` commands in the scripts of running shells. A script is its user's text and this runs on the agent's
 * event loop, so the scan is linear, each script is read once, and one signal has a budget for all of a task's shells.
 */
import { closeSync, constants, openSync, readSync, statSync } from "node:fs";
import { signalNumber } from "../../model/signals.ts";
import { attempt, readSmall } from "../host/system.ts";

/** Where bash keeps the script that it is running open. */
const SCRIPT_DESCRIPTOR = 255;
const LONGEST_SCRIPT_BYTES = 2 ** 20;
const BUDGET_BYTES = 2 * LONGEST_SCRIPT_BYTES;
/** It captures the words after the action. Nothing can fail after the action has matched, so it never backtracks. */
const TRAP = /\btrap +(?:-- +)?(?:'[^']*'|"[^"\\]*(?:\\.[^"\\]*)*"|[\w./$:]+)([ \w]*)/gs;
const COMMENT_LINE = /^[ \t]*#.*/gm;

/** `signal` is a full name, such as `SIGUSR1`. */
export function setsTrap(script: string, signal: string): boolean {
  const named = new RegExp(` (?:(?:SIG)?${signal.slice("SIG".length)}|${signalNumber(signal)})\\b`, "i");
  for (const [, signals = ""] of script.replace(COMMENT_LINE, "").matchAll(TRAP)) {
    if (named.test(signals)) return true;
  }
  return false;
}

/** The search for one signal's traps. Once its budget is spent, a further script counts as having none. */
export class TrapSearch {
  private readonly signal: string;
  /** By a command line's text, or by a file's device and inode. Subshells share both. */
  private readonly answers = new Map<string, boolean>();
  private budgetBytes = BUDGET_BYTES;

  constructor(signal: string) {
    this.signal = signal;
  }

  /** Looks at the shell's arguments, for `-c`, and at the start of its script file. */
  findsTrapOf(pid: number): boolean {
    const commandLine = readSmall(`/proc/${pid}/cmdline`).replaceAll("\0", "\n");
    let hasTrap = this.scanOnce(`arguments ${commandLine}`, () => commandLine);
    attempt(() => {
      const path = `/proc/${pid}/fd/${SCRIPT_DESCRIPTOR}`;
      const stats = statSync(path);
      if (stats.isFile())
        hasTrap ||= this.scanOnce(`file ${stats.dev} ${stats.ino}`, () => readStart(path, stats.size));
    });
    return hasTrap;
  }

  private scanOnce(key: string, read: () => string): boolean {
    const known = this.answers.get(key);
    if (known !== undefined || this.budgetBytes <= 0) return known ?? false;
    const script = read();
    this.budgetBytes -= script.length;
    const hasTrap = setsTrap(script, this.signal);
    this.answers.set(key, hasTrap);
    return hasTrap;
  }
}

function readStart(path: string, size: number): string {
  const file = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK);
  try {
    const bytes = Buffer.alloc(Math.min(size, LONGEST_SCRIPT_BYTES));
    return bytes.toString("latin1", 0, readSync(file, bytes));
  } finally {
    closeSync(file);
  }
}
