/** The resource limits that a task takes from its submitter, by the names that prlimit(1) gives them. */
export const LIMIT_NAMES = [
  "as",
  "core",
  "cpu",
  "data",
  "fsize",
  "memlock",
  "nofile",
  "nproc",
  "rss",
  "stack",
] as const;
export type LimitName = (typeof LIMIT_NAMES)[number];

/** In bytes, but for `cpu` in seconds, and `nofile` and `nproc`, which are counts. */
export type ProcessLimits = Partial<Record<LimitName, number | "unlimited">>;
