import { LIMIT_NAMES, type LimitName, type ProcessLimits } from "../model/process-limits.ts";
import { readIfPresent } from "./processes.ts";

const LABELS: Record<LimitName, string> = {
  as: "address space",
  core: "core file size",
  cpu: "cpu time",
  data: "data size",
  fsize: "file size",
  memlock: "locked memory",
  nofile: "open files",
  nproc: "processes",
  rss: "resident set",
  stack: "stack size",
};

/** A process's resource limits. Both are empty where there is no /proc. */
export function readLimits(pid: number | "self"): { soft: ProcessLimits; hard: ProcessLimits } {
  const table = readIfPresent(`/proc/${pid}/limits`) ?? "";
  const soft: ProcessLimits = {};
  const hard: ProcessLimits = {};
  for (const name of LIMIT_NAMES) {
    const [, softText, hardText] = new RegExp(`^Max ${LABELS[name]} +(\\w+) +(\\w+)`, "m").exec(table) ?? [];
    if (softText === undefined || hardText === undefined) continue;
    soft[name] = amountOf(softText);
    hard[name] = amountOf(hardText);
  }
  return { soft, hard };
}

function amountOf(text: string): number | "unlimited" {
  return Number.isSafeInteger(Number(text)) ? Number(text) : "unlimited";
}
