// An agent runs commands from its records, such as an epilog. For a root agent, whoever can write them is root.
import { type Stats, statSync } from "node:fs";
import { join } from "node:path";
import { HeddleError } from "../../model/errors.ts";
import { namesIn } from "./system.ts";

const RECORD_FOLDERS = ["containers", "terminals"];
const WRITE = 0o2;
const ENTER = 0o1;

/**
 * Throws if this agent is root, and another account owns or may write its directory or a record in it. Work directories,
 * logs and pipes are left out, since they are handed to the tasks' users.
 */
export function refuseForeignState(directory: string): void {
  if (process.getuid?.() !== 0) return;
  check(directory, statSync(directory));
  checkFile(join(directory, "agent.json"));
  for (const name of RECORD_FOLDERS) {
    const folder = join(directory, name);
    const stats = statSync(folder, { throwIfNoEntry: false });
    if (!stats) continue;
    check(folder, stats);
    // A record's mode comes from the umask, and means nothing in a folder that others cannot enter.
    for (const record of namesIn(folder)) checkFile(join(folder, record), othersMay(ENTER, stats));
  }
}

function checkFile(path: string, isReachable = true): void {
  const stats = statSync(path, { throwIfNoEntry: false });
  if (stats?.isFile()) check(path, stats, isReachable);
}

function check(path: string, stats: Stats, isReachable = true): void {
  const risk = "and an agent that is root runs commands from the records in its directory";
  const fix = "drain the node and give the agent a new --directory (for heddle up, a new HEDDLE_HOME)";
  if (stats.uid !== 0) {
    throw new HeddleError("invalid", `${path} belongs to uid ${stats.uid}, ${risk}; run it as that account, or ${fix}`);
  }
  if (isReachable && othersMay(WRITE, stats)) {
    const orClose = "or, if you trust what is in it, close it with chmod go-w";
    throw new HeddleError("invalid", `${path} may be written by other accounts, ${risk}; ${fix}, ${orClose}`);
  }
}

/** Root's own group does not count: a umask of 002 lets it write everything. */
function othersMay(permission: number, { mode, gid }: Stats): boolean {
  return (mode & permission) !== 0 || (gid !== 0 && (mode & (permission << 3)) !== 0);
}
