import { invariant } from "../model/errors.ts";
import { add, plus, type Vector } from "../model/resource-vector.ts";
import type { ClusterState } from "./cluster-state.ts";
import type { Ask, Job, Node, Placement } from "./ledger.ts";
import { isEarly, limitOn } from "./limits.ts";

/**
 * Keeps the room that preemption frees for the asks that it was freed for, so that the victim cannot take it back.
 * A kept seat is taken out of its node's `free` at once, which may be negative until the victims are gone.
 */
export class KeptRoom {
  private readonly byNode = new Map<Node, Ask[]>();
  private readonly byAsk = new Map<Ask, Node[]>();
  private readonly amounts = new Map<Node, Vector>();
  private readonly state: ClusterState;
  /** The asks whose seats have not been looked at since the last relief. */
  private unchecked: Ask[] = [];
  private checkedAt = -1;

  constructor(state: ClusterState) {
    this.state = state;
  }

  get isEmpty(): boolean {
    return this.byAsk.size === 0;
  }

  /** Keeps room for one container. For a gang, keep a seat for every member, also for those that need no victim. */
  add(node: Node, ask: Ask): void {
    this.byNode.set(node, [...this.on(node), ask]);
    const nodes = this.byAsk.get(ask);
    if (nodes) nodes.push(node);
    else this.byAsk.set(ask, [node]);
    this.count(node, ask, 1);
    this.state.refile(node, false);
    this.checkedAt = -1;
  }

  /** One entry for each seat. */
  on(node: Node): readonly Ask[] {
    return this.byNode.get(node) ?? [];
  }

  amountOn(node: Node): Vector {
    return this.amounts.get(node) ?? [];
  }

  nodesOf(ask: Ask): readonly Node[] {
    return this.byAsk.get(ask) ?? [];
  }

  *seats(): Generator<Placement> {
    for (const [ask, nodes] of this.byAsk) for (const node of nodes) yield { ask, node };
  }

  /** Gives up the seats beyond the ask's count. */
  trim(ask: Ask): void {
    for (const node of this.nodesOf(ask).slice(ask.count)) this.drop({ ask, node });
  }

  /** Seats that can be taken now. On the way it gives up those that nothing more will come of. */
  take(): Placement[] | undefined {
    if (this.checkedAt !== this.state.relief) this.unchecked = [...this.byAsk.keys()].reverse();
    let seats: Placement[] | undefined;
    for (let ask = this.unchecked.at(-1); ask && !seats; ask = this.unchecked.at(-1)) {
      if (this.byAsk.has(ask)) seats = ask.job.isGang ? this.takeGang(ask.job) : this.takeOne(ask);
      if (!seats) this.unchecked.pop();
    }
    this.checkedAt = this.state.relief;
    return seats;
  }

  private takeOne(ask: Ask): Placement[] | undefined {
    for (const node of [...this.nodesOf(ask)]) {
      const isReady = this.hasRoom(ask, node) && this.state.mayRunOn(ask, node) && !limitOn(ask);
      if (isReady || !node.offer || (node.reclaiming === 0 && !isEarly(ask.queue))) this.drop({ ask, node });
      if (isReady) return [{ ask, node }];
    }
    return undefined;
  }

  /** Whether it fits in what is free or kept. Every seat is asked this after every release. */
  private hasRoom({ shape: { counted } }: Ask, node: Node): boolean {
    const kept = this.amountOn(node);
    for (let at = 0; at < counted.length; at++) {
      const amount = counted[at] ?? 0;
      if (amount > 0 && amount > (node.free[at] ?? 0) + (kept[at] ?? 0)) return false;
    }
    return true;
  }

  private count(node: Node, ask: Ask, sign: 1 | -1): void {
    add(node.free, ask.shape.vector, -sign);
    if (this.byNode.has(node)) this.amounts.set(node, plus(this.amountOn(node), ask.shape.vector, sign));
    else this.amounts.delete(node);
  }

  private takeGang(job: Job): Placement[] | undefined {
    const { choice } = this.state;
    const seats = job.asks.flatMap((ask) => this.nodesOf(ask).map((node) => ({ ask, node })));
    const [first] = seats;
    const isWhole = job.asks.every((ask) => this.nodesOf(ask).length === ask.count);
    const isClearing = seats.some(({ node }) => node.reclaiming > 0);
    const isShort = seats.some(({ ask, node }) => ask.shape.counted.some((n, at) => n > 0 && (node.free[at] ?? 0) < 0));
    if (!first || (isClearing && isShort && seats.every(({ node }) => node.offer))) return undefined;
    if ((isClearing || isEarly(first.ask.queue)) && limitOn(first.ask)) return undefined;
    for (const seat of seats) this.drop(seat);
    if (limitOn(first.ask)) return undefined;
    return isWhole && choice.areFree(seats) ? seats : choice.seatsFor(job);
  }

  private drop({ ask, node }: Placement): void {
    removeOne(this.byNode, node, ask);
    removeOne(this.byAsk, ask, node);
    this.count(node, ask, -1);
    this.state.refile(node, true);
    this.state.relief++;
  }
}

function removeOne<K, V>(lists: Map<K, V[]>, key: K, value: V): void {
  const list = lists.get(key) ?? [];
  const at = list.indexOf(value);
  invariant(at >= 0, "kept capacity is given back once");
  list.splice(at, 1);
  if (list.length === 0) lists.delete(key);
}
