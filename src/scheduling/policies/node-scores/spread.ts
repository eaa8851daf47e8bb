import { dominantShare } from "../../../model/resource-vector.ts";
import type { NodeScore } from "./node-score.ts";

/** The emptiest node, which evens out the load. */
export const spread: NodeScore = {
  searchFrom: "emptiest",
  score: ({ free, partition }) => dominantShare(free, partition.measure),
};
