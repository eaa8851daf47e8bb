import { type Histogram, newHistogram } from "./histogram.ts";

/** What a shard has counted since its present owner took it. */
export interface ShardCounts {
  messages: number;
  commits: Histogram;
  computations: Histogram;
  failedComputations: number;
}

export function newShardCounts(): ShardCounts {
  return { messages: 0, commits: newHistogram(), computations: newHistogram(), failedComputations: 0 };
}

export interface ShardMetrics extends ShardCounts {
  calls: number;
  /** Keys that wait to be sent, and bodies that wait to be acknowledged. */
  mailbox: number;
  savedKeys: number;
  unarchived: number;
  /** Of a job shard: from a job's submission to its first grant. */
  startDelays?: Histogram;
}

/** Every shard answers this by itself. */
export interface MetricsCalls {
  "shard.metrics": { request: object; reply: ShardMetrics };
}
