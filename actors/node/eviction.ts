import type { ContainerId } from "../../src/model/ids.ts";
import { addResources, formatResources, type Resources } from "../../src/model/resources.ts";
import type { Allocation, Stop } from "../../src/protocol/container.ts";
import type { Node } from "./node.ts";

const GRACE_MS = 5000;

/** What else a node must stop: everything at a drain's deadline, or what does not fit a capacity that is enforced. */
export function evictions(node: Node, already: ReadonlyMap<ContainerId, Stop>, now: number): [ContainerId, Stop][] {
  const { drain, evict } = node.settings;
  const isOverdue = drain?.deadline !== undefined && drain.deadline <= now;
  if (!isOverdue && !evict) return [];
  const staying = [...node.live()].filter(({ id }) => !already.has(id) && node.claims.get(id)?.kind === "run");
  const message = isOverdue
    ? `node ${node.name} was drained by ${drain.by}${drain.reason && `: ${drain.reason}`}`
    : `node ${node.name} was made smaller, to ${formatResources(node.capacity)}`;
  const leaving = isOverdue ? staying : excess(node, staying);
  return leaving.map(({ id }) => [id, { reason: "drained", graceMs: GRACE_MS, message }]);
}

/** Masters stay first, then the oldest. The agent alone knows how much opportunistic work fits, if any can. */
function excess({ capacity }: Node, staying: Allocation[]): Allocation[] {
  const free = { ...capacity };
  const inOrder = staying.toSorted((a, b) => Number(b.master ?? 0) - Number(a.master ?? 0) || a.id - b.id);
  return inOrder.filter((allocation) => {
    if (!fits(allocation, allocation.opportunistic ? capacity : free)) return true;
    if (!allocation.opportunistic) addResources(free, allocation.resources, -1);
    return false;
  });
}

function fits({ resources, overcommit }: Allocation, free: Resources): boolean {
  return Object.entries(resources).every(
    ([name, amount]) => amount === 0 || amount <= (free[name] ?? 0) || (overcommit && name === "vcores"),
  );
}
