import { MIB } from "../host/settings.ts";
import type { Limits } from "./process-set.ts";

const PERIOD_US = 100_000;

/** A write to a control file. An `extra` is one that a kernel may lack or refuse. */
export type Setting = [file: string, value: string | number, extra?: "extra"];

const clamp = (value: number, least: number, most: number): number =>
  Math.round(Math.min(most, Math.max(least, value)));
const quotaUs = (cores: number): number => clamp(cores * PERIOD_US, 1000, 2 ** 40);

/** What the two versions call the same things. */
export const DIALECTS = {
  1: {
    // A thread that moves itself takes no global lock, and a supervisor has one thread.
    join: "tasks",
    peak: "memory.max_usage_in_bytes",
    events: "memory.oom_control",
    stat: { anonymous: "total_rss ", shared: "total_shmem ", cache: "total_cache " },
    cap({ hardMiB, quotaCores }: Pick<Limits, "hardMiB" | "quotaCores">): Setting[] {
      const bytes = hardMiB === undefined ? -1 : hardMiB * MIB;
      return [
        // The limit with swap may never be below the one without, whichever way they move.
        ["memory.memsw.limit_in_bytes", -1, "extra"],
        ["memory.limit_in_bytes", bytes],
        ["memory.memsw.limit_in_bytes", bytes, "extra"],
        ["memory.swappiness", 0, "extra"],
        ...(quotaCores === undefined ? [] : [["cpu.cfs_quota_us", quotaUs(quotaCores)] satisfies Setting]),
      ];
    },
    share: ({ softMiB, cores }: Limits): Setting[] => [
      ["memory.soft_limit_in_bytes", softMiB * MIB, "extra"],
      ["cpu.shares", clamp(cores * 1024, 2, 262_144), "extra"],
    ],
  },
  2: {
    join: "cgroup.procs",
    peak: "memory.peak",
    events: "memory.events",
    stat: { anonymous: "anon ", shared: "shmem ", cache: "file " },
    cap: ({ hardMiB, quotaCores }: Pick<Limits, "hardMiB" | "quotaCores">): Setting[] => [
      ["memory.max", hardMiB === undefined ? "max" : hardMiB * MIB],
      ["memory.swap.max", 0, "extra"],
      ...(quotaCores === undefined ? [] : [["cpu.max", `${quotaUs(quotaCores)} ${PERIOD_US}`] satisfies Setting]),
    ],
    share: ({ softMiB, cores }: Limits): Setting[] => [
      ["memory.low", softMiB * MIB, "extra"],
      ["cpu.weight", clamp(cores * 20, 1, 10_000), "extra"],
    ],
  },
} as const;

export function settingsOf(version: 1 | 2, limits: Limits): Setting[] {
  const { cpuset, processes } = limits;
  const binding: Setting[] = cpuset
    ? [
        ["cpuset.cpus", cpuset.cpus],
        ["cpuset.mems", cpuset.mems],
      ]
    : [];
  // One more, for the supervisor. The memory limit is last, since v1 refuses one below what is in use.
  return [
    ["pids.max", processes + 1],
    ...binding,
    ...DIALECTS[version].share(limits),
    ...DIALECTS[version].cap(limits),
  ];
}
