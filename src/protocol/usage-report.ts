import type { Resources } from "../model/resources.ts";

export const USAGE_GROUPINGS = ["user", "queue", "job"] as const;
export type UsageGrouping = (typeof USAGE_GROUPINGS)[number];

export interface UsageQuery {
  by: UsageGrouping;
  since: number;
  until: number;
  user?: string;
  queue?: string;
  job?: number;
}

export interface UsageRow {
  /** The user, the queue's path or the job's id. */
  key: string;
  /** For a job. */
  name?: string;
  jobs: number;
  containers: number;
  /** What was asked for, times the hours that it was held. Memory is in GiB-hours. */
  hours: Resources;
  /** The vcore-hours of runs that were preempted or lost. */
  wastedVcoreHours: number;
  /** Over the containers whose use was measured. */
  measured?: {
    cpuHours: number;
    /** CPU time over the vcore time asked for. */
    cpuEfficiency: number;
    peakMemoryMiB: number;
    /** Peak memory over the memory asked for, weighted by time. */
    memoryEfficiency: number;
  };
  /** A request for each task that would have fitted every run seen, where it differs enough from the one made. */
  suggestion?: Resources;
}

export interface UsageReport {
  by: UsageGrouping;
  since: number;
  until: number;
  rows: UsageRow[];
}
