import type { Resources } from "../../model/resources.ts";
import type { TraceNode } from "../../model/trace.ts";

const MIB_A_VCORE = 1024;

/** `count` nodes, each with `resources` laid over its capacity. Those beyond the given ones are their copies, in turn. */
export function resizeCluster(nodes: TraceNode[], count = nodes.length, resources: Resources = {}): TraceNode[] {
  return Array.from({ length: count }, (_, at) => {
    const original = nodes[at % nodes.length] as TraceNode;
    const capacity = { ...original.capacity, ...resources };
    // Giving only vcores must not leave memory, which nobody named, as the limit.
    if (resources.vcores && !resources.memory) {
      capacity.memory = Math.max(capacity.memory ?? 0, MIB_A_VCORE * resources.vcores);
    }
    capacity.vcores ??= Math.ceil((capacity.memory ?? 0) / MIB_A_VCORE);
    return { ...original, name: at < nodes.length ? original.name : `${original.name}+${at}`, capacity };
  });
}
