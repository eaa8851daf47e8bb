import type { ContainerId, NodeName } from "../../model/ids.ts";
import type { LiveUse } from "../../protocol/nodes.ts";

/** A report stands for this long, so that a dead node's numbers go away. */
const FRESH_MS = 15_000;

/** What agents have measured lately. It comes straight from them, so asking costs no call. */
export class LiveUses {
  private readonly reports = new Map<NodeName, { at: number; containers: Map<ContainerId, LiveUse> }>();

  record(node: NodeName, containers: [ContainerId, LiveUse][]): void {
    if (containers.length === 0) this.reports.delete(node);
    else this.reports.set(node, { at: Date.now(), containers: new Map(containers) });
  }

  ofContainer(node: NodeName, id: ContainerId): LiveUse | undefined {
    return this.fresh(node)?.get(id);
  }

  ofNode(node: NodeName): LiveUse {
    return totalUse(this.fresh(node)?.values() ?? []);
  }

  private fresh(node: NodeName): ReadonlyMap<ContainerId, LiveUse> | undefined {
    const report = this.reports.get(node);
    return report && Date.now() - report.at < FRESH_MS ? report.containers : undefined;
  }
}

export function totalUse(uses: Iterable<LiveUse>): LiveUse {
  let [memoryMiB, cpus] = [0, 0];
  for (const use of uses) {
    memoryMiB += use.memoryMiB;
    cpus += use.cpus;
  }
  return { memoryMiB, cpus: Math.round(cpus * 100) / 100 };
}
