import { add, dominantShare, fits, plus, type Vector, zero } from "../../model/resource-vector.ts";
import type { Shape } from "../common/shapes.ts";
import { DirtyFlag, type Signal } from "../common/signal.ts";
import { Rank, type Ranked, SortedList } from "../common/sorted-list.ts";
import type { RuleBook } from "../constraints/rule-book.ts";
import type { Ask, Placement } from "../jobs/job.ts";
import type { Node } from "../nodes/node.ts";
import type { Nodes } from "../nodes/nodes.ts";

/** A node, ranked by how many opportunistic containers wait on it (`tier`) and then by how full it is. */
class Host implements Ranked {
  readonly rank = new Rank();
  readonly node: Node;
  /** What neither guaranteed nor running opportunistic containers use. */
  idle: Vector = zero();

  constructor(node: Node, serial: number) {
    this.node = node;
    this.rank.serial = serial;
  }

  /** The agent starts them in the order granted, as far as they fit. */
  measure(): void {
    const { free, capacity, opportunistic } = this.node;
    this.idle = [...free];
    this.rank.tier = 0;
    for (const { shape } of opportunistic) {
      if (fits(shape.counted, this.idle)) add(this.idle, shape.vector, -1);
      else this.rank.tier++;
    }
    this.rank.load = dominantShare(plus(capacity, this.idle, -1), capacity);
  }

  takes({ counted }: Shape): boolean {
    const { offer, capacity } = this.node;
    const hasPlace =
      this.rank.tier < (offer?.opportunisticBound ?? 0) || (this.rank.tier === 0 && fits(counted, this.idle));
    return hasPlace && fits(counted, capacity);
  }
}

interface OpportunistsNeeds {
  nodes: Pick<Nodes, "values" | "freed" | "occupied">;
  rules: Pick<RuleBook, "mayRunOn">;
  changed: Signal;
}

/** Sends opportunistic asks, in turns, to the least loaded nodes. It keeps no order of nodes until one has asked. */
export class Opportunists {
  private readonly needs: OpportunistsNeeds;
  private readonly waiting = new Set<Ask>();
  private readonly byLoad = new SortedList<Host>();
  private hosts: Map<Node, Host> | undefined;
  private serial = 0;
  /** Cleared when no waiting ask could be sent anywhere. */
  private readonly changed: DirtyFlag;

  constructor(needs: OpportunistsNeeds) {
    this.needs = needs;
    this.changed = new DirtyFlag(needs.changed);
    needs.nodes.freed.listen((node) => this.review(node));
    needs.nodes.occupied.listen((node) => this.review(node));
  }

  /** Call it when the ask's count has changed. It goes to the back. */
  recount(ask: Ask): void {
    this.waiting.delete(ask);
    if (ask.count > 0) this.waiting.add(ask);
  }

  forget(ask: Ask): void {
    this.waiting.delete(ask);
  }

  private review(node: Node): void {
    if (!this.hosts) return;
    const known = this.hosts.get(node);
    if (known) this.byLoad.remove(known);
    if (!node.isOpen || !node.offer?.opportunisticBound) {
      this.hosts.delete(node);
      return;
    }
    const host = known ?? new Host(node, this.serial++);
    this.hosts.set(node, host);
    host.measure();
    this.byLoad.add(host);
  }

  nodeFor(ask: Ask): Node | undefined {
    if (!this.hosts) {
      this.hosts = new Map();
      for (const node of this.needs.nodes.values()) this.review(node);
    }
    return this.byLoad.members.find((host) => host.takes(ask.shape) && this.needs.rules.mayRunOn(ask, host.node))?.node;
  }

  next(): Placement[] | undefined {
    if (this.waiting.size === 0 || !this.changed.isSet) return undefined;
    const unplaceable = new Set<string>();
    for (const ask of this.waiting) {
      const kind = `${ask.shape.vector}/${ask.usage.partition.name}`;
      const node = unplaceable.has(kind) || !ask.isServed ? undefined : this.nodeFor(ask);
      if (node) return [{ ask, node }];
      if (!ask.rules && ask.isServed) unplaceable.add(kind);
    }
    this.changed.clear();
    return undefined;
  }
}
