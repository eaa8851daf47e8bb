import type { Resources } from "../model/resources.ts";
import type { TraceJob } from "../model/trace.ts";
import type { QueueCounts } from "./control.ts";
import type { QueueUsage } from "./scheduler.ts";
import type { DamageView } from "./shard-records.ts";

/** What a gateway puts together from several actors. */
export interface QueuesView {
  total: Resources;
  queues: (QueueCounts & QueueUsage)[];
}

export interface QueueCheck {
  valid: boolean;
  errors: string[];
  warnings: string[];
  /** The fraction is of the default partition, and null where it depends on a size that was not given. */
  queues: { path: string; leaf: boolean; guaranteedFraction: number | null }[];
}

export interface QueueChanges {
  /** False for a dry run. */
  applied: boolean;
  queues: number;
  changes: string[];
  warnings: string[];
}

export interface ClusterView {
  createdAt: number;
  /** `manager` is null while nobody holds the shard. */
  shards: { name: string; manager: string | null; epoch: number }[];
  /** What could not be read, in the shards that answer. */
  setAside: (DamageView & { shard: string })[];
  /** Frames that the managers have dropped. */
  malformedFrames: number;
}

/** Finished jobs as work to simulate, and why others are left out. */
export interface Workload {
  jobs: TraceJob[];
  skipped: [reason: string, count: number][];
}
