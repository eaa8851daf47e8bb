import { add, dominantShare, fits, plus, type Vector, zero } from "../model/resource-vector.ts";
import type { ClusterState } from "./cluster-state.ts";
import { Line, Ranked } from "./collections/sorted-list.ts";
import type { Ask, Node, Placement } from "./ledger.ts";
import type { Shape } from "./shapes.ts";

/** A node, ranked by how many opportunistic containers wait on it (`tier`) and then by how full it is. */
class Host extends Ranked {
  readonly node: Node;
  /** What neither guaranteed nor running opportunistic containers use. */
  idle: Vector = zero();

  constructor(node: Node, serial: number) {
    super();
    this.node = node;
    this.serial = serial;
  }

  /** The agent starts them in the order granted, as far as they fit. */
  measure(): void {
    const { free, capacity, opportunistic } = this.node;
    this.idle = [...free];
    this.tier = 0;
    for (const { shape } of opportunistic) {
      if (fits(shape.counted, this.idle)) add(this.idle, shape.vector, -1);
      else this.tier++;
    }
    this.load = dominantShare(plus(capacity, this.idle, -1), capacity);
  }

  takes({ counted }: Shape): boolean {
    const { offer, capacity } = this.node;
    const hasPlace = this.tier < (offer?.opportunisticBound ?? 0) || (this.tier === 0 && fits(counted, this.idle));
    return hasPlace && fits(counted, capacity);
  }
}

/** Sends opportunistic asks, in turns, to the least loaded nodes. It keeps no order of nodes until one has asked. */
export class Opportunists {
  private readonly state: ClusterState;
  private readonly waiting = new Set<Ask>();
  private readonly line = new Line<Host>();
  private hosts: Map<Node, Host> | undefined;
  private serial = 0;
  private exhaustedAt = -1;

  constructor(state: ClusterState) {
    this.state = state;
  }

  /** Call it when the ask's count has changed. It goes to the back. */
  recount(ask: Ask): void {
    this.waiting.delete(ask);
    if (ask.count > 0) this.waiting.add(ask);
  }

  forget(ask: Ask): void {
    this.waiting.delete(ask);
  }

  /** Call it when the node's offer or containers have changed. */
  review(node: Node): void {
    if (!this.hosts) return;
    const known = this.hosts.get(node);
    if (known) this.line.remove(known);
    if (!node.isOpen || !node.offer?.opportunisticBound) {
      this.hosts.delete(node);
      return;
    }
    const host = known ?? new Host(node, this.serial++);
    this.hosts.set(node, host);
    host.measure();
    this.line.add(host);
  }

  nodeFor(ask: Ask): Node | undefined {
    if (!this.hosts) {
      this.hosts = new Map();
      for (const node of this.state.nodes.values()) this.review(node);
    }
    return this.line.members.find((host) => host.takes(ask.shape) && this.state.mayRunOn(ask, host.node))?.node;
  }

  next(): Placement[] | undefined {
    if (this.waiting.size === 0 || this.exhaustedAt === this.state.relief) return undefined;
    const homeless = new Set<string>();
    for (const ask of this.waiting) {
      const kind = `${ask.shape.vector}/${ask.stake.partition.name}`;
      const node = homeless.has(kind) || !this.state.isServed(ask) ? undefined : this.nodeFor(ask);
      if (node) return [{ ask, node }];
      if (!ask.rules && this.state.isServed(ask)) homeless.add(kind);
    }
    this.exhaustedAt = this.state.relief;
    return undefined;
  }
}
