import { add, dominantShare, fits, plus, VCORES } from "../model/resource-vector.ts";
import type { ClusterState } from "./cluster-state.ts";
import type { Ask, Job, Node, Placement } from "./ledger.ts";
import { gangTotal } from "./limits.ts";
import type { NodeTest } from "./node-index.ts";
import type { Partition } from "./partition.ts";
import type { Choice, Rules } from "./rules.ts";

/** Up to this many matching nodes are compared one by one. More are searched through the index. */
export const FEW_NODES = 256;
/** On how many nodes a gang that must stay together tries to start. */
const ANCHORS = 64;

/** Finds the node for a container, or the nodes for a gang. It changes nothing. */
export class NodeChoice {
  /** When the first ask that holds out for a place it prefers will settle for less. */
  relaxesAt = Number.POSITIVE_INFINITY;
  private readonly state: ClusterState;

  constructor(state: ClusterState) {
    this.state = state;
  }

  nodeFor(ask: Ask, partition: Partition): Node | undefined {
    const { index } = partition;
    if (!ask.rules) return index.choose(ask.shape, this.spreads) ?? this.heldNodeFor(ask, partition);
    const hasRoom = index.hasRoomFor(ask.shape) || partition.heldIndex.mayFit(ask.shape.counted);
    return hasRoom ? this.nodeByRules(ask, ask.rules, partition) : undefined;
  }

  /** Whether the ask still waits for a place that it prefers. */
  holdsOut(ask: Ask): boolean {
    const { rules, stake } = ask;
    if (!rules) return false;
    const choices = this.state.rules.choices(ask, rules, stake.partition);
    return choices.some((choice) => this.patientUntil(rules, choice) > this.state.now);
  }

  /** Until when the ask holds out for this choice. */
  private patientUntil({ waitingSince }: Rules, { patience }: Choice): number {
    const { nodeMs, rackMs } = this.state.config.localityDelay;
    return patience === "none" ? 0 : waitingSince + nodeMs + (patience === "rack" ? rackMs : 0);
  }

  /** A place for every member, or for none. With `lender`, all of them go to that partition. */
  seatsFor(job: Job, lender?: Partition): Placement[] | undefined {
    for (const ask of job.asks) if (ask.count > 0 && !this.mayHaveRoom(ask, lender)) return undefined;
    const asks = gangOrder(job);
    const seats = this.assemble(asks, lender, undefined);
    const [first] = asks;
    if (seats || !first?.rules?.neighbourRules.some(({ least }) => least)) return seats;
    // The tightest node is a poor start for members that must join the first.
    const { index } = lender ?? first.stake.partition;
    const mayStart: NodeTest = (node) => fits(first.shape.counted, node.free) && this.state.rules.allows(first, node);
    for (const anchor of index.emptiest(ANCHORS, mayStart)) {
      const anchored = this.assemble(asks, lender, anchor);
      if (anchored) return anchored;
    }
    return undefined;
  }

  /** Whether exactly these seats could be taken now. */
  areFree(seats: readonly Placement[]): boolean {
    const taken: Placement[] = [];
    for (const seat of seats) {
      const { ask, node } = seat;
      if (!fits(ask.shape.counted, node.free) || !this.state.mayRunOn(ask, node)) break;
      this.occupy(seat, 1);
      taken.push(seat);
    }
    for (const seat of taken) this.occupy(seat, -1);
    return taken.length === seats.length;
  }

  private get spreads(): boolean {
    return this.state.config.nodeChoice === "spread";
  }

  private mayHaveRoom(ask: Ask, lender: Partition | undefined): boolean {
    const { index, heldIndex } = lender ?? ask.stake.partition;
    const room = this.state.holds.mayLendTo(ask)
      ? plus(index.roomAtMost(), heldIndex.roomAtMost())
      : index.roomAtMost();
    return fits(gangTotal(ask.job, lender ? undefined : ask.stake), room);
  }

  private assemble(asks: Ask[], lender: Partition | undefined, anchor: Node | undefined): Placement[] | undefined {
    const seats: Placement[] = [];
    const isWhole = asks.every((ask) => {
      for (let member = 0; member < ask.count; member++) {
        const node = (seats.length === 0 && anchor) || this.trialNodeFor(ask, lender ?? ask.stake.partition);
        if (!node) return false;
        const seat = { ask, node };
        seats.push(seat);
        this.occupy(seat, 1);
      }
      return true;
    });
    for (const seat of seats) this.occupy(seat, -1);
    return isWhole ? seats : undefined;
  }

  private trialNodeFor(ask: Ask, partition: Partition): Node | undefined {
    if (ask.rules) return this.nodeByRules(ask, ask.rules, partition);
    return partition.index.find(ask.shape.counted, this.spreads) ?? this.heldNodeFor(ask, partition);
  }

  /** Takes room on trial, or gives it back. */
  private occupy({ ask, node }: Placement, sign: 1 | -1): void {
    add(node.free, ask.shape.vector, -sign);
    this.state.neighbours.count(ask.job, ask.spec, node, sign);
    this.state.refile(node, false);
  }

  private heldNodeFor(ask: Ask, { heldIndex }: Partition, accepts?: NodeTest): Node | undefined {
    const { holds } = this.state;
    if (!holds.mayLendTo(ask)) return undefined;
    return heldIndex.find(ask.shape.counted, false, (node) => holds.lends(node, ask) && (!accepts || accepts(node)));
  }

  private nodeByRules(ask: Ask, rules: Rules, partition: Partition): Node | undefined {
    for (const choice of this.state.rules.choices(ask, rules, partition)) {
      const node = this.nodeByChoice(ask, rules, choice, partition);
      if (node) return node;
      const until = this.patientUntil(rules, choice);
      if (until <= this.state.now) continue;
      this.relaxesAt = Math.min(this.relaxesAt, until);
      break;
    }
    return undefined;
  }

  private nodeByChoice(ask: Ask, rules: Rules, choice: Choice, partition: Partition): Node | undefined {
    const wanted = ask.shape.counted;
    const accepts: NodeTest = (node) => this.state.rules.allHold(choice.rules, ask, node);
    if (choice.nodes && choice.nodes.length <= FEW_NODES) {
      const usable = choice.nodes.filter(
        (node) => node.isOpen && fits(wanted, node.free) && this.state.holds.lends(node, ask) && accepts(node),
      );
      return usable.reduce<Node | undefined>(
        (best, node) => (best && !this.isBetter(node, best) ? best : node),
        undefined,
      );
    }
    // The fullest nodes are the ones that a large job which keeps apart has been to already.
    const isLarge = ask.stake.containers + ask.count > FEW_NODES;
    const emptiest = this.spreads || (isLarge && rules.neighbourRules.some(({ most }) => most !== undefined));
    return partition.index.find(wanted, emptiest, accepts) ?? this.heldNodeFor(ask, partition, accepts);
  }

  /** In the index's order: the least of the other resources, then by the policy. */
  private isBetter(node: Node, than: Node): boolean {
    const others = ({ free }: Node): number => free.reduce((sum, amount, at) => (at > VCORES ? sum + amount : sum), 0);
    const room = ({ free, partition }: Node): number => dominantShare(free, partition.measure);
    return (others(node) - others(than) || (room(node) - room(than)) * (this.spreads ? -1 : 1)) < 0;
  }
}

/** The hardest to place go first, but those that must join others go after them. */
export function gangOrder(job: Job): Ask[] {
  const follows = ({ rules, spec }: Ask): number =>
    Number(rules?.neighbourRules.some(({ least, tag }) => least && tag && !spec.tags?.includes(tag)) ?? false);
  const size = ({ shape, stake }: Ask): number => dominantShare(shape.counted, stake.partition.measure);
  return job.asks
    .filter(({ count }) => count > 0)
    .sort((a, b) => follows(a) - follows(b) || Number(!a.rules) - Number(!b.rules) || size(b) - size(a));
}
