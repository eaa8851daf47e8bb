import type { Constraint } from "../../../model/constraints.ts";
import type { Ask } from "../../jobs/job.ts";
import type { Neighbours } from "../../jobs/neighbours.ts";
import type { Node } from "../../nodes/node.ts";

/** Decides whether a node meets one kind of constraint, whatever capacity it has free. */
export interface NodeFilter<Rule extends Constraint> {
  allows(rule: Rule, node: Node, ask: Ask, neighbours: Neighbours): boolean;
}
