import { resolveEntitlements } from "../../formats/queue-file/entitlements.ts";
import { parentPath } from "../../model/queue-config.ts";
import { dominantShare } from "../../model/resource-vector.ts";
import type { Environment } from "../common/environment.ts";
import { DirtyFlag } from "../common/signal.ts";
import type { Partition } from "../nodes/partition.ts";
import { Queue } from "./queue.ts";

/** Every queue's account of one partition. */
export class QueueTree {
  readonly partition: Partition;
  /** By path. Parents come before their children. */
  queues = new Map<string, Queue>();
  root!: Queue;
  private readonly environment: Environment;
  private readonly resized: DirtyFlag;

  constructor(partition: Partition, environment: Environment) {
    this.partition = partition;
    this.environment = environment;
    this.resized = new DirtyFlag(partition.resized);
    this.configure();
  }

  /** Detach every job's usage first. A queue that stays keeps its account. */
  configure(): void {
    const earlier = this.queues;
    this.queues = new Map();
    for (const [serial, spec] of this.environment.config.queues.entries()) {
      const queue = earlier.get(spec.path) ?? new Queue(spec, this.partition);
      queue.spec = spec;
      queue.serial = serial;
      queue.children = [];
      queue.isLeaf = true;
      queue.dividesAmongUsers = spec.minimumUserLimitPercent < 100 || Object.keys(spec.userWeights).length > 0;
      queue.userLimitFactor = spec.userLimitFactor;
      queue.minimumUserLimitPercent = spec.minimumUserLimitPercent;
      queue.ordersChildrenByPriority = spec.childOrdering === "priority";
      queue.isEarly = spec.reservation?.opensAt !== undefined;
      queue.parent = this.queues.get(parentPath(spec.path) ?? "");
      if (queue.parent) queue.parent.isLeaf = false;
      queue.parent?.children.push(queue);
      this.queues.set(spec.path, queue);
    }
    this.root = this.queues.get("root") as Queue;
    this.resized.set();
  }

  /**
   * Brings guarantees and maxima up to date, and returns whether they were not. This is put off until they are needed, so
   * that ten thousand nodes joining cost one sweep.
   */
  refresh(): boolean {
    if (!this.resized.isSet) return false;
    this.resized.clear();
    const { config, dimensions, shapes } = this.environment;
    const { total, measure, name } = this.partition;
    const entitlements = resolveEntitlements(config.queues, dimensions.resourcesOf(total), name);
    for (const [path, queue] of this.queues) {
      queue.guaranteed = dimensions.vectorOf(entitlements.get(path)?.guaranteed ?? {});
      queue.maximum = dimensions.vectorOf(entitlements.get(path)?.maximum ?? {});
      queue.measure = shapes.counted(queue.guaranteed);
      queue.guaranteedShare = dominantShare(queue.measure, measure);
      queue.division = undefined;
      const above = queue.parent?.maximum ?? total;
      const limit = total.map((all, at) => {
        const most = queue.maximum[at] ?? 0;
        return most < Math.min(all, above[at] ?? 0) ? most : Number.POSITIVE_INFINITY;
      });
      queue.limit = limit.some(Number.isFinite) ? limit : undefined;
      queue.isLimited = queue.limit !== undefined || queue.parent?.isLimited === true;
    }
    return true;
  }
}
