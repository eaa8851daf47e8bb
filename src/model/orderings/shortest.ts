import type { Ordering } from "./ordering.ts";

/** The job with the shortest time limit goes first, and those without one go last. */
export const shortest: Ordering = {
  name: "shortest",
  aheadBecause: "has a shorter time limit",
  createRanker: () => ({ rank: (request) => request.timeLimitMs ?? Infinity }),
};
