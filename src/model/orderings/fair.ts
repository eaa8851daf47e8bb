import type { Ordering } from "./ordering.ts";

/** The job with the smallest dominant share goes first. `sizeBasedWeight` lets a large job have more. */
export const fair: Ordering = {
  name: "fair",
  aheadBecause: "holds less or came first",
  createRanker: () => ({
    followsJob: true,
    rank(request) {
      const share = request.jobShare;
      return request.queue.sizeBasedWeight && share > 0 ? share / Math.log2(2 + request.jobDemandMiB) : share;
    },
  }),
};
