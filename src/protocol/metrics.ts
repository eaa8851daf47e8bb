import { type Histogram, newHistogram } from "./histogram.ts";

/** What a shard has counted since its present owner took it. */
export interface ShardCounts {
  commits: Histogram;
  computations: Histogram;
  failedComputations: number;
}

export function newShardCounts(): ShardCounts {
  return { commits: newHistogram(), computations: newHistogram(), failedComputations: 0 };
}

/** What a shard's actors have counted. */
export interface ActorMetrics {
  /** Of a job shard: from a job's submission to its first grant. */
  startDelays?: Histogram;
}

export interface ShardMetrics extends ShardCounts, ActorMetrics {
  messages: number;
  calls: number;
  /** Keys that wait to be sent, and bodies that wait to be acknowledged. */
  mailbox: number;
  savedKeys: number;
  unarchived: number;
}

/** Every shard answers this by itself. */
export interface MetricsCalls {
  "shard.metrics": { request: object; reply: ShardMetrics };
}
