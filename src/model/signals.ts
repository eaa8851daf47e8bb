import { parseDurationMs } from "./duration.ts";
import { HeddleError } from "./errors.ts";

/** By their numbers on Linux, from 1. */
const NAMES =
  "HUP INT QUIT ILL TRAP ABRT BUS FPE KILL USR1 SEGV USR2 PIPE ALRM TERM STKFLT CHLD CONT STOP TSTP TTIN TTOU URG XCPU XFSZ VTALRM PROF WINCH IO PWR SYS".split(
    " ",
  );

/** Reads `USR1`, `sigusr1` or `10`, and gives `SIGUSR1`. */
export function parseSignal(written: string | number): string {
  const text = String(written).trim().toUpperCase().replace(/^SIG/, "");
  const name = /^\d+$/.test(text) ? NAMES[Number(text) - 1] : NAMES.find((known) => known === text);
  if (!name) throw new HeddleError("invalid", `"${written}" is not a signal; give a name such as USR1, HUP or TERM`);
  return `SIG${name}`;
}

export function signalNumber(name: string): number {
  return NAMES.indexOf(name.replace(/^SIG/, "")) + 1;
}

/** Only a task's first process, which for a script is its shell; or all but that shell. */
export type SignalTarget = "shell" | "children";

export interface Warning {
  signal: string;
  beforeMs: number;
  target?: SignalTarget;
}

/** Reads `USR1@60s` or `shell:USR1@60s`: who gets which signal, and how long before a time limit. */
export function parseWarning(written: string): Warning {
  const target = /^(shell|children):/.exec(written)?.[1] as SignalTarget | undefined;
  const [signal = "", ...before] = written.slice(target ? target.length + 1 : 0).split("@");
  return { signal: parseSignal(signal), beforeMs: parseDurationMs(before.join("@") || "60s"), target };
}
