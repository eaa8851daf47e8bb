import { LIMIT_NAMES, type LimitName, type ProcessLimits } from "../../model/process-limits.ts";
import { readLimits } from "../../runtime/read-limits.ts";

const KIB = 1024;
/** How bash's `ulimit` names each limit, and what it counts in. */
const ULIMIT: Record<LimitName, { flag: string; unit: number }> = {
  as: { flag: "-v", unit: KIB },
  core: { flag: "-c", unit: KIB },
  cpu: { flag: "-t", unit: 1 },
  data: { flag: "-d", unit: KIB },
  fsize: { flag: "-f", unit: KIB },
  memlock: { flag: "-l", unit: KIB },
  nofile: { flag: "-n", unit: 1 },
  nproc: { flag: "-u", unit: 1 },
  rss: { flag: "-m", unit: KIB },
  stack: { flag: "-s", unit: KIB },
};

/** Supervisors inherit these, and so do tasks until they set their own. */
const AGENT_LIMITS = readLimits("self");

/**
 * The commands that give a task its submitter's soft limits, up to the node's hard ones. Lockable memory is always all
 * that the node allows: RDMA needs much of it, and login hosts allow little.
 */
export function ulimitCommands(wanted: ProcessLimits): string[] {
  const commands: string[] = [];
  for (const name of LIMIT_NAMES) {
    const asked = name === "memlock" ? "unlimited" : wanted[name];
    const hard = AGENT_LIMITS.hard[name];
    if (asked === undefined || hard === undefined) continue;
    const limit = lower(asked, hard);
    if (limit === AGENT_LIMITS.soft[name]) continue;
    const { flag, unit } = ULIMIT[name];
    commands.push(`ulimit -S ${flag} ${limit === "unlimited" ? limit : Math.floor(limit / unit)}`);
  }
  return commands;
}

function lower(a: number | "unlimited", b: number | "unlimited"): number | "unlimited" {
  if (a === "unlimited") return b;
  return b === "unlimited" ? a : Math.min(a, b);
}
