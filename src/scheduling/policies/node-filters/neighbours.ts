import type { NeighbourRule } from "../../../model/constraints.ts";
import { isCounted, Tally } from "../../jobs/neighbours.ts";
import type { NodeFilter } from "./node-filter.ts";

const NOBODY = new Tally();

/** `apart`, `near`, `at-most 2`: how many other containers are on the node or its rack. */
export const neighbourFilter: NodeFilter<NeighbourRule> = {
  allows({ tag, anyJob, scope, least = 0, most }, node, ask, neighbours) {
    const tally = (anyJob && tag !== undefined ? neighbours.byTag.get(tag) : ask.job.tallies?.get(tag)) ?? NOBODY;
    const count = (scope === "node" ? tally.byNode.get(node) : tally.byRack.get(node.rack)) ?? 0;
    // The first containers of an ask that wants to be near its own kind may go anywhere, or none could ever start.
    const needed = isCounted(tag, ask.spec) ? Math.min(least, tally.total) : least;
    return count >= needed && (most === undefined || count <= most);
  },
};
