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
