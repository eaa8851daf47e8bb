import type { Ordering } from "./ordering.ts";

/** First come, first served. All ranks are equal, so the time of submission decides. */
export const fifo: Ordering = {
  name: "fifo",
  aheadBecause: "came first",
  createRanker: () => ({ rank: () => 0 }),
};
