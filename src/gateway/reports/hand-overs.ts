import type { ContainerId, NodeName } from "../../model/ids.ts";
import type { ContainerView } from "../../protocol/job-views.ts";

/** Capacity that stayed free for longer was waiting for something other than the cluster's own messages and writes. */
const LONGEST_HAND_OVER_MS = 1000;

type Stay = { id: ContainerId; askedAt: number; grantedAt: number; endedAt: number };

/**
 * Measures how long capacity took to reach each container: from the end of another, or from its job's submission if the
 * capacity was free. A replay passes capacity on at once, so these delays are added to its tasks' durations. Without
 * them it would drain a backlog of short tasks faster than the cluster did.
 */
export class HandOvers {
  private readonly stays = new Map<NodeName, Stay[]>();

  add({ id, node, grantedAt, end }: Pick<ContainerView, "id" | "node" | "grantedAt" | "end">, askedAt: number): void {
    if (!end) return;
    if (!this.stays.has(node)) this.stays.set(node, []);
    this.stays.get(node)?.push({ id, askedAt, grantedAt, endedAt: end.at });
  }

  /** By the container that is to bear it. On each node, a grant takes the oldest end that it can have waited for. */
  delaysMs(): Map<ContainerId, number> {
    const delays = new Map<ContainerId, number>();
    const charge = (id: ContainerId, ms: number): void => {
      if (ms > 0 && ms <= LONGEST_HAND_OVER_MS) delays.set(id, (delays.get(id) ?? 0) + ms);
    };
    for (const stays of this.stays.values()) {
      const ends = stays.toSorted((a, b) => a.endedAt - b.endedAt);
      let next = 0;
      for (const { id, askedAt, grantedAt } of stays.toSorted((a, b) => a.grantedAt - b.grantedAt)) {
        const earliest = Math.max(askedAt, grantedAt - LONGEST_HAND_OVER_MS);
        while ((ends[next]?.endedAt ?? earliest) < earliest) next++;
        const ended = ends[next];
        if (ended && ended.endedAt <= grantedAt) {
          charge(ended.id, grantedAt - ended.endedAt);
          next++;
        } else charge(id, grantedAt - askedAt);
      }
    }
    return delays;
  }
}
