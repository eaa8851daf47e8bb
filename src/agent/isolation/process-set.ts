/** What one container is held to. */
export interface Limits {
  /** Above it, it is killed. */
  hardMiB?: number;
  /** Under pressure, memory is taken from containers that are above it first. */
  softMiB: number;
  /** Its weight, in cores. */
  cores: number;
  /** The most CPU it gets even on an idle machine, in cores. */
  quotaCores?: number;
  processes: number;
  /** In the kernel's list form. */
  cpuset?: { cpus: string; mems: string };
  /** The minor numbers of the GPUs that it may not open. They are read when its cgroup is made. */
  deniedGpus?: number[];
}

/** The processes under one supervisor: a cgroup, or else a tree that is watched. */
export interface ProcessSet {
  /** Its living processes, without the supervisor. */
  members(): number[];
  residentBytes(): number;
  /** Since it was made. */
  cpuSeconds(): number;
  /** The kernel's own high-water mark, less what is only cache. Undefined where it keeps none. */
  peakBytes(): number | undefined;
  /** Whether the kernel has killed one of its processes for memory, beyond the first `excused`. */
  ranOutOfMemory(excused?: number): boolean;
  /** Whether earlier tasks have left so little in it that the next one's limit and peak are not skewed. */
  isFresh(): boolean;
  limit(limits: Limits): void;
  /** From now on it cannot open the GPUs with these minor numbers either. Only a cgroup can do that. */
  denyGpus?(minors: number[]): void;
  /** Once the supervisor has gone. */
  remove(): Promise<void>;
}
