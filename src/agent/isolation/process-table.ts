import { execFileSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { attempt, fieldOf, namesIn, readSmall } from "../host/system.ts";

const TICKS_A_SECOND = 100;
const hasProc = existsSync("/proc/self/stat");

/** In the environment of every task, so that one that has left its session and its parent is still known. */
export const SUPERVISOR_VARIABLE = "HEDDLE_SUPERVISOR";

export interface ProcessFacts {
  parent: number;
  group: number;
  session: number;
  /** Tells it from a later process with the same pid. */
  birth: string;
  /** With that of the children that it has waited for. */
  cpuSeconds: number;
}

/** The machine's living processes. */
export interface ProcessSource {
  pids(): number[];
  facts(pid: number): ProcessFacts | undefined;
  mark(pid: number): string | undefined;
  /** With `exact`, shared pages are divided among those that share them, which is slower. */
  memory(pid: number, exact?: boolean): { residentBytes: number; virtualBytes: number };
}

const procSource: ProcessSource = {
  pids: () =>
    namesIn("/proc")
      .map(Number)
      .filter((pid) => pid > 0),
  facts(pid) {
    const stat = readSmall(`/proc/${pid}/stat`);
    const fields = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
    if (stat === "" || fields[0] === "Z") return undefined;
    const [parent = 0, group = 0, session = 0] = fields.slice(1, 4).map(Number);
    const ticks = fields.slice(11, 15).reduce((sum, field) => sum + Number(field), 0);
    return { parent, group, session, birth: fields[19] ?? "", cpuSeconds: ticks / TICKS_A_SECOND };
  },
  mark(pid) {
    let environment = "";
    attempt(() => (environment = readFileSync(`/proc/${pid}/environ`, "latin1")));
    return new RegExp(`(?:^|\0)${SUPERVISOR_VARIABLE}=([^\0]*)`).exec(environment)?.[1];
  },
  memory(pid, exact) {
    const status = readSmall(`/proc/${pid}/status`);
    const rollup = exact ? readSmall(`/proc/${pid}/smaps_rollup`) : "";
    const residentKiB = rollup.includes("Pss_Anon:")
      ? fieldOf(rollup, "Pss_Anon:") + fieldOf(rollup, "Pss_Shmem:")
      : fieldOf(status, "RssAnon:") + fieldOf(status, "RssShmem:");
    return { residentBytes: residentKiB * 1024, virtualBytes: fieldOf(status, "VmSize:") * 1024 };
  },
};

/** Where there is no /proc. It knows neither sessions nor environments. */
export function psSource(): ProcessSource {
  const rows = new Map<number, string[]>();
  return {
    pids() {
      const columns = ["pid", "ppid", "pgid", "rss", "vsz", "time", "state", "lstart"].flatMap((name) => [
        "-o",
        `${name}=`,
      ]);
      attempt(() => {
        const listing = execFileSync("ps", ["-ax", ...columns], { encoding: "utf8", maxBuffer: 2 ** 26 });
        rows.clear();
        for (const row of listing.split("\n").map((line) => line.trim().split(/\s+/))) {
          if (row[6] && !row[6].startsWith("Z")) rows.set(Number(row[0]), row);
        }
      });
      return [...rows.keys()];
    },
    facts(pid) {
      const [, parent, group, , , time, , ...birth] = rows.get(pid) ?? [];
      if (time === undefined) return undefined;
      const [clock = "", days = "0"] = time.split("-").reverse();
      const cpuSeconds = clock.split(":").reduce((sum, part) => sum * 60 + Number(part), 0) + Number(days) * 86_400;
      return { parent: Number(parent), group: Number(group), session: 0, birth: birth.join(" "), cpuSeconds };
    },
    mark: () => undefined,
    memory(pid) {
      const [resident = 0, virtual = 0] = (rows.get(pid) ?? []).slice(3, 5).map(Number);
      return { residentBytes: resident * 1024, virtualBytes: virtual * 1024 };
    },
  };
}

export const processes: ProcessSource = hasProc ? procSource : psSource();
