import { dominantShare } from "../../../model/resource-vector.ts";
import type { NodeScore } from "./node-score.ts";

/** The fullest node that fits, which keeps whole nodes free for large containers. */
export const pack: NodeScore = {
  searchFrom: "fullest",
  score: ({ free, partition }) => -dominantShare(free, partition.measure),
};
