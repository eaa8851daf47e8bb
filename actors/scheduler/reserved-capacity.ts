import { DEFAULT_QUEUE_CONFIG, type QueueConfig } from "../../src/model/queue-config.ts";
import { isEqual, type Vector } from "../../src/model/resource-vector.ts";
import type { Share } from "../../src/protocol/reservations.ts";
import type { Effects } from "../../src/runtime/actor.ts";
import type { ClusterState } from "../../src/scheduling/cluster-state.ts";
import { withShares } from "../../src/scheduling/reservations/shares.ts";

/** The scheduler's side of reservations: it adds the plan's present shares to the queues, and reports the cluster's size. */
export class ReservedCapacity {
  private readonly effects: Effects;
  private readonly state: ClusterState;
  private config = DEFAULT_QUEUE_CONFIG;
  private shares: Share[] = [];
  private reported: { total: Vector; open: Vector } | undefined;

  constructor(effects: Effects, state: ClusterState) {
    this.effects = effects;
    this.state = state;
  }

  configure(config: QueueConfig): void {
    this.config = config;
    this.state.configure(withShares(config, this.shares));
  }

  setShares(shares: Share[]): void {
    if (shares.length + this.shares.length === 0) return;
    this.shares = shares;
    this.configure(this.config);
  }

  controlLinked(): void {
    this.reported = undefined;
  }

  /** Call it only while every shard's report is in. */
  reportTotal(): void {
    const { reported, state } = this;
    const { total, open } = state.nodes.defaultPartition;
    if (reported && isEqual(total, reported.total) && isEqual(open, reported.open)) return;
    this.reported = { total: [...total], open: [...open] };
    this.effects.send("control", "total", {
      kind: "total",
      total: state.dimensions.resourcesOf(total),
      open: state.dimensions.resourcesOf(open),
    });
  }
}
