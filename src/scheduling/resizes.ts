import { atLeastZero, fits, isZero, minus, type Vector, zero } from "../model/resource-vector.ts";
import type { ContainerChange } from "../protocol/scheduling-terms.ts";
import type { Holds } from "./claims/holds.ts";
import type { Environment } from "./common/environment.ts";
import { DirtyFlag, type Signal } from "./common/signal.ts";
import type { Containers } from "./containers.ts";
import type { Container, Job } from "./jobs/job.ts";
import type { Refusal } from "./policies/limits/limit.ts";
import { refusalOfGrowth } from "./policies/limits/registry.ts";

interface ResizesNeeds {
  environment: Environment;
  containers: Pick<Containers, "get" | "resize">;
  holds: Pick<Holds, "on">;
  changed: Signal;
}

/** The containers that are to grow, shrink, or change between guaranteed and opportunistic. */
export class Resizes {
  private readonly needs: ResizesNeeds;
  private readonly byJob = new Map<Job, readonly ContainerChange[]>();
  private readonly changed: DirtyFlag;

  constructor(needs: ResizesNeeds) {
    this.needs = needs;
    this.changed = new DirtyFlag(needs.changed);
  }

  get areDue(): boolean {
    return this.byJob.size > 0 && this.changed.isSet;
  }

  set(job: Job, changes: readonly ContainerChange[] | undefined): void {
    if (changes?.length) this.byJob.set(job, changes);
    else if (this.byJob.size > 0) this.byJob.delete(job);
  }

  /** The job's changes that have not been made. */
  *waitingIn(job: Job): Generator<[Container, ContainerChange]> {
    for (const change of this.byJob.get(job) ?? []) {
      const container = this.needs.containers.get(change.id);
      if (container?.job === job && container.version < change.version) yield [container, change];
    }
  }

  /** What more it takes of its node and its queue. The change must name no unknown resource. */
  growthOf({ opportunistic, shape }: Container, change: ContainerChange): Vector {
    if (change.opportunistic) return zero();
    const { shapes, dimensions } = this.needs.environment;
    const counted = shapes.counted(dimensions.vectorOf(change.resources));
    return opportunistic ? counted : atLeastZero(minus(counted, shape.counted));
  }

  obstacleTo(container: Container, change: ContainerChange): Refusal | "capacity" | undefined {
    const { environment, holds } = this.needs;
    if (environment.dimensions.unknownIn(change.resources).length > 0) return "capacity";
    const growth = this.growthOf(container, change);
    if (isZero(growth)) return undefined;
    const { usage, node, job } = container;
    const free = node.held && holds.on(node)?.ask.job !== job ? minus(node.free, node.held) : node.free;
    return refusalOfGrowth(usage, growth) ?? (node.isOpen && fits(growth, free) ? undefined : "capacity");
  }

  /** Makes all that can be made now, and returns their containers. One that shrinks may let another grow. */
  make(): Container[] {
    const made: Container[] = [];
    while (this.areDue) {
      this.changed.clear();
      for (const job of this.byJob.keys()) {
        for (const [container, change] of this.waitingIn(job)) {
          if (this.obstacleTo(container, change)) continue;
          this.needs.containers.resize(container, change);
          made.push(container);
        }
      }
    }
    return made;
  }
}
