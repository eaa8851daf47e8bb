import { resolveEntitlements } from "../formats/queue-file/entitlements.ts";
import { isExclusive, parentPath, type QueueConfig } from "../model/queue-config.ts";
import { add, type Dimensions, dominantShare, fits, type Vector, zero } from "../model/resource-vector.ts";
import { Queue } from "./accounts.ts";
import type { Node } from "./ledger.ts";
import { NodeIndex } from "./node-index.ts";
import type { Shapes } from "./shapes.ts";
import { rankAll } from "./waiting.ts";

/** The nodes that have one label, and every queue's account of them. */
export class Partition {
  readonly name: string;
  /** The open nodes that no hold has, and those that one has. */
  readonly index = new NodeIndex();
  readonly heldIndex = new NodeIndex();
  /** Those that are offered, open or not. */
  readonly nodes = new Set<Node>();
  readonly total: Vector = zero();
  /** The part of the total on nodes that take new work. */
  readonly open: Vector = zero();
  /** Parents come before their children. */
  queues = new Map<string, Queue>();
  root!: Queue;
  isShareable = false;
  /** The counted part of the total, against which shares are measured. */
  measure: Vector = zero();
  /** The smallest container, where requests are rounded up. */
  minimum: Vector = zero();
  /** The cluster's `relief` when it had nothing to lend. */
  lentAllAt = -1;
  private config!: QueueConfig;
  private readonly dimensions: Dimensions;
  private readonly shapes: Shapes;
  /** The distinct capacities of its nodes. */
  private readonly sizes = new Map<string, { capacity: Vector; nodes: number }>();
  private isResized = false;

  constructor(name: string, config: QueueConfig, dimensions: Dimensions, shapes: Shapes) {
    this.name = name;
    this.dimensions = dimensions;
    this.shapes = shapes;
    this.configure(config);
  }

  /** Nothing may be charged or waiting meanwhile. A queue that stays keeps its account. */
  configure(config: QueueConfig): void {
    const earlier = this.queues;
    this.config = config;
    this.isShareable = this.name !== "" && !isExclusive(config, this.name);
    this.minimum = this.shapes.counted(this.dimensions.vectorOf(config.allocation.minimum));
    this.queues = new Map();
    for (const [serial, spec] of config.queues.entries()) {
      const queue = earlier.get(spec.path) ?? new Queue(spec, this);
      queue.spec = spec;
      queue.serial = serial;
      queue.children = [];
      queue.isLeaf = true;
      queue.dividesAmongUsers = spec.minimumUserLimitPercent < 100 || Object.keys(spec.userWeights).length > 0;
      queue.parent = this.queues.get(parentPath(spec.path) ?? "");
      if (queue.parent) queue.parent.isLeaf = false;
      queue.parent?.children.push(queue);
      this.queues.set(spec.path, queue);
    }
    this.root = this.queues.get("root") as Queue;
    this.isResized = true;
  }

  /** Adds or removes an offered node's capacity. */
  count(node: Node, sign: 1 | -1): void {
    const key = node.capacity.join();
    const size = this.sizes.get(key) ?? { capacity: node.capacity, nodes: 0 };
    size.nodes += sign;
    if (size.nodes > 0) this.sizes.set(key, size);
    else this.sizes.delete(key);
    if (sign > 0) this.nodes.add(node);
    else this.nodes.delete(node);
    add(this.total, node.capacity, sign);
    this.isResized = true;
  }

  /** Whether any of its nodes would have the room if it were empty. */
  couldHold(wanted: Vector): boolean {
    for (const { capacity } of this.sizes.values()) if (fits(wanted, capacity)) return true;
    return false;
  }

  /** Brings guarantees and maxima up to date. It is put off, so that ten thousand nodes joining cost one sweep. */
  refresh(): void {
    if (!this.isResized) return;
    this.isResized = false;
    const { dimensions, total } = this;
    const entitlements = resolveEntitlements(this.config.queues, dimensions.resourcesOf(total), this.name);
    this.measure = [...this.shapes.counted(total)];
    for (const [path, queue] of this.queues) {
      queue.guaranteed = dimensions.vectorOf(entitlements.get(path)?.guaranteed ?? {});
      queue.maximum = dimensions.vectorOf(entitlements.get(path)?.maximum ?? {});
      queue.measure = this.shapes.counted(queue.guaranteed);
      queue.guaranteedShare = dominantShare(queue.measure, this.measure);
      queue.division = undefined;
      const above = queue.parent?.maximum ?? total;
      const limit = total.map((all, at) => {
        const most = queue.maximum[at] ?? 0;
        return most < Math.min(all, above[at] ?? 0) ? most : Number.POSITIVE_INFINITY;
      });
      queue.limit = limit.some(Number.isFinite) ? limit : undefined;
      queue.isLimited = queue.limit !== undefined || queue.parent?.isLimited === true;
    }
    rankAll(this.root);
  }
}
