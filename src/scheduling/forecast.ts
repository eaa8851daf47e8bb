import { add, dominantShare, fits, plus, type Vector, zero } from "../model/resource-vector.ts";
import type { ClusterState } from "./cluster-state.ts";
import type { Ask, Node, Placement } from "./ledger.ts";
import { gangTotal } from "./limits.ts";
import { FEW_NODES, gangOrder } from "./node-choice.ts";

/** In a large cluster, how many of the emptiest nodes are compared for one container. */
const CANDIDATES = 8;

/** Where an ask or its gang can be met soonest, as the containers in its way end. */
export interface Forecast {
  seats: Placement[];
  /** Infinite if one of those has no time limit. */
  startsAt: number;
}

interface Opening {
  node: Node;
  at: number;
  /** The part of the node that has to be freed first. */
  shortfall: number;
}

function ascending(a: number, b: number): number {
  return a < b ? -1 : Number(a > b);
}

/** Adds the times at which the node has room for one more of the ask, and another, up to its count. */
function addOpenings(openings: Opening[], node: Node, ask: Ask, most: number, planned: Vector, now: number): void {
  const wanted = ask.shape.counted;
  const room = plus(node.free, planned, -1);
  const missing = plus(planned, node.free, -1);
  // A master may be waiting for the very containers that a hold would keep out.
  const leaving = node.containers.filter(({ terms }) => !terms.master);
  leaving.sort((a, b) => ascending(b.endsBy, a.endsBy));
  for (let found = 0, at = now; found < most; ) {
    if (fits(wanted, room)) {
      add(room, wanted, -1);
      add(missing, wanted, 1);
      openings.push({ node, at, shortfall: dominantShare(missing, node.capacity) });
      found++;
      continue;
    }
    const next = leaving.pop();
    if (!next) return;
    add(room, next.shape.vector, 1);
    at = Math.max(at, next.endsBy);
  }
}

/** The nodes that no other hold has. Of a large cluster, only those that it has already and the emptiest. */
function candidatesFor(state: ClusterState, ask: Ask, own: readonly Node[]): Node[] {
  const { partition } = ask.stake;
  const suits = (node: Node): boolean => fits(ask.shape.counted, node.capacity) && state.mayRunOn(ask, node);
  const matching = ask.rules && state.rules.lastChoice(ask, ask.rules, partition).nodes;
  const isSmall = partition.nodes.size <= FEW_NODES;
  const count = ask.job.isGang || isSmall ? FEW_NODES + 4 * ask.count : CANDIDATES;
  const others =
    matching && matching.length <= FEW_NODES
      ? matching.filter((node) => !node.hold && suits(node))
      : partition.index.emptiest(count, suits);
  return [...own.filter(suits), ...others];
}

/** Undefined if the nodes could not hold it however long it waited. `own` are the nodes that it holds now. */
export function forecast(state: ClusterState, lead: Ask, own: readonly Node[]): Forecast | undefined {
  const { job } = lead;
  const seats: Placement[] = [];
  const planned = new Map<Node, Vector>();
  let startsAt = state.now;
  const isWhole = (job.isGang ? gangOrder(job) : [lead]).every((ask) => {
    const { partition } = ask.stake;
    if (!partition.couldHold(ask.shape.counted)) return false;
    if (job.isGang && !fits(gangTotal(job, ask.stake), partition.total)) return false;
    let left = job.isGang ? ask.count : 1;
    const openings: Opening[] = [];
    for (const node of candidatesFor(state, ask, own)) {
      addOpenings(openings, node, ask, left, planned.get(node) ?? zero(), state.now);
    }
    openings.sort((a, b) => ascending(a.at, b.at) || a.shortfall - b.shortfall);
    for (const { node, at } of openings) {
      if (!state.rules.allows(ask, node)) continue;
      seats.push({ ask, node });
      state.neighbours.count(job, ask.spec, node, 1);
      planned.set(node, plus(planned.get(node) ?? zero(), ask.shape.counted));
      startsAt = Math.max(startsAt, at);
      if (--left === 0) break;
    }
    return left === 0;
  });
  for (const { ask, node } of seats) state.neighbours.count(job, ask.spec, node, -1);
  return isWhole ? { seats, startsAt } : undefined;
}
