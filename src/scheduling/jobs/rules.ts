import type { Constraint, NeighbourRule } from "../../model/constraints.ts";
import type { Node } from "../nodes/node.ts";
import type { Partition } from "../nodes/partition.ts";

/** The nodes of one partition that meet some rules. Asks with the same rules share it, and it goes with the last. */
export interface Match {
  key: string;
  nodes: Node[];
  uses: number;
}

/** All that an ask demands of a node beside capacity. */
export interface Rules {
  required: Constraint[];
  preferred: Constraint[];
  /** Nodes on which its job keeps failing. */
  avoided: readonly string[];
  neighbourRules: NeighbourRule[];
  /** Since when it has waited for what it prefers. */
  waitingSince: number;
  /** What has been worked out from the nodes' offers, while none of them changes. */
  choices?: { version: number; partition: Partition; list: Choice[] };
  /** Those that `choices` was made from. Undefined once the ask has gone. */
  matches: Set<Match> | undefined;
  /** Whether a node has been seen that has the required attributes. Until then the ask is in no pending list. */
  isMatched: boolean;
}

/** One attempt at finding a node. Each gives up something of the one before. */
export interface Choice {
  rules: Constraint[];
  /** The nodes that match those rules that do not depend on other containers. Undefined if all do. */
  nodes: readonly Node[] | undefined;
  /** Which of the locality delays must have passed before the next choice is tried. */
  localityDelay: "none" | "node" | "rack";
}
