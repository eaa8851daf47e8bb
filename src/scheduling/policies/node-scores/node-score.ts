import type { Node } from "../../nodes/node.ts";

/** Chooses among the nodes that fit a container and meet its constraints. The queue file's `nodeChoice` names one. */
export interface NodeScore {
  /** The end from which the node index is searched, when there are too many nodes to score each. */
  searchFrom: "fullest" | "emptiest";
  /** The highest wins. */
  score(node: Node): number;
}
