import { fits, isZero, plus, type Vector, zero } from "../model/resource-vector.ts";
import type { ContainerChange } from "../protocol/scheduling-terms.ts";
import type { ClusterState } from "./cluster-state.ts";
import type { Container, Job } from "./ledger.ts";
import { type Limit, limitOnGrowth } from "./limits.ts";

/** The containers that are to grow, shrink, or change between guaranteed and opportunistic. */
export class Changes {
  private readonly state: ClusterState;
  private readonly byJob = new Map<Job, readonly ContainerChange[]>();
  private triedAt = -1;

  constructor(state: ClusterState) {
    this.state = state;
  }

  set(job: Job, changes: readonly ContainerChange[] | undefined): void {
    if (changes?.length) this.byJob.set(job, changes);
    else if (this.byJob.size > 0) this.byJob.delete(job);
  }

  /** The job's changes that have not been made. */
  *waitingIn(job: Job): Generator<[Container, ContainerChange]> {
    for (const change of this.byJob.get(job) ?? []) {
      const container = this.state.containers.get(change.id);
      if (container?.job === job && container.version < change.version) yield [container, change];
    }
  }

  /** What more it takes of its node and its queue. The change must name no unknown resource. */
  growthOf({ opportunistic, shape }: Container, change: ContainerChange): Vector {
    if (change.opportunistic) return zero();
    const counted = this.state.shapes.counted(this.state.dimensions.vectorOf(change.resources));
    return opportunistic ? counted : plus(counted, shape.counted, -1).map((amount) => Math.max(0, amount));
  }

  obstacleTo(container: Container, change: ContainerChange): Limit | "room" | undefined {
    if (this.state.dimensions.unknownIn(change.resources).length > 0) return "room";
    const growth = this.growthOf(container, change);
    if (isZero(growth)) return undefined;
    const { stake, node } = container;
    const room = node.held && node.hold?.ask.job !== container.job ? plus(node.free, node.held, -1) : node.free;
    return limitOnGrowth(stake, growth) ?? (node.isOpen && fits(growth, room) ? undefined : "room");
  }

  /** Makes all that can be made now, and returns their containers. */
  make(): Container[] {
    const made: Container[] = [];
    while (this.byJob.size > 0 && this.triedAt !== this.state.relief) {
      this.triedAt = this.state.relief;
      for (const partition of this.state.partitionList) partition.refresh();
      for (const job of this.byJob.keys()) {
        for (const [container, change] of this.waitingIn(job)) {
          if (this.obstacleTo(container, change)) continue;
          this.state.change(container, change);
          made.push(container);
        }
      }
    }
    return made;
  }
}
