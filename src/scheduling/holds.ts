import { invariant } from "../model/errors.ts";
import { add, exceeded, fits, plus, raise, type Vector, zero } from "../model/resource-vector.ts";
import type { Queue } from "./accounts.ts";
import type { ClusterState } from "./cluster-state.ts";
import { type Forecast, forecast } from "./forecast.ts";
import type { Ask, Job, Node } from "./ledger.ts";
import { limitOn, wantedBy } from "./limits.ts";
import { FEW_NODES } from "./node-choice.ts";
import type { Partition } from "./partition.ts";

/** In the whole cluster. A leaf has at most one in each partition. */
export const MOST_HOLDS = 8;
/** Further holds are made only while they leave this part of a partition's nodes free of any. */
const UNHELD_PART = 0.5;
/** How often a hold for one container looks for a better node in a large cluster. */
const REVIEW_MS = 5000;

/** Nodes that gather room for an ask or gang which smaller work would otherwise starve. */
export interface Hold extends Forecast {
  ask: Ask;
  leaf: Queue;
  nodes: Node[];
  /** None of its nodes has more to spare than this, even when empty. */
  spare: Vector;
  /** Whether meeting it takes its queue beyond its guarantee. */
  borrows: boolean;
  allowsBackfill: boolean;
  /** The cluster's `gains` and time when its nodes were chosen. */
  plannedAt: number;
  plannedOn: number;
}

export function isHolder({ ask: holder }: Hold, ask: Ask): boolean {
  return holder === ask || (holder.job === ask.job && ask.job.isGang);
}

function borrows(ask: Ask): boolean {
  const { queue } = ask.stake;
  return !queue || exceeded(queue.used, wantedBy(ask), queue.guaranteed) >= 0;
}

export class Holds {
  readonly all: Hold[] = [];
  private readonly state: ClusterState;

  constructor(state: ClusterState) {
    this.state = state;
  }

  of(ask: Ask): Hold | undefined {
    return this.all.find((hold) => isHolder(hold, ask));
  }

  /** False only if `lends` is false for every held node. */
  mayLendTo(ask: Ask): boolean {
    for (const hold of this.all) if (fits(ask.shape.counted, hold.spare) || this.givesWay(hold, ask)) return true;
    return false;
  }

  /** False only if no ask of the leaf that is at least this large may take room on a held node. */
  mayLendIn(leaf: Queue, least: Vector): boolean {
    if (this.all.length === 0 || !leaf.partition.heldIndex.mayFit(least)) return false;
    const tier = leaf.line.members[0]?.tier ?? 0;
    const isOwed = exceeded(leaf.used, least, leaf.guaranteed) < 0;
    for (const hold of this.all) {
      if (hold.nodes.length === 1 && !fits(least, (hold.nodes[0] as Node).free)) continue;
      if (tier < hold.ask.tier || fits(least, hold.spare) || (leaf.timedAsks > 0 && hold.allowsBackfill)) return true;
      if (leaf !== hold.leaf && ((isOwed && hold.borrows) || leaf.spec.priority > hold.leaf.spec.priority)) return true;
    }
    return false;
  }

  /** False only if no held node of the partition has this much free beside what its hold needs. */
  maySpare({ heldIndex }: Partition, size: Vector): boolean {
    const hasSpare = ({ held, free }: Node): boolean => exceeded(held ?? [], size, free) < 0;
    return this.all.length > 0 && heldIndex.find(size, false, hasSpare) !== undefined;
  }

  /** Whether the ask may take free room on the node. A borrower from another partition gets only what is spare. */
  lends({ hold, held, free, partition }: Node, ask: Ask): boolean {
    if (!hold || !held || exceeded(held, ask.shape.counted, free) < 0) return true;
    return partition === ask.stake.partition && this.givesWay(hold, ask);
  }

  /** Whether the leaf could get a hold, or should look for better nodes for the one that it has. */
  isDue({ hold, partition }: Queue): boolean {
    if (!hold) return this.all.length < MOST_HOLDS;
    if (hold.plannedAt === this.state.gains) return false;
    return hold.ask.job.isGang || partition.nodes.size <= FEW_NODES || this.state.now >= hold.plannedOn + REVIEW_MS;
  }

  /** Makes this the hold of its leaf, on the nodes that will have room soonest. False if there are none. */
  place(ask: Ask, leaf: Queue): boolean {
    const { state } = this;
    const earlier = leaf.hold;
    const plan = forecast(state, ask, earlier?.nodes ?? []);
    const nodes = [...new Set(plan?.seats.map(({ node }) => node))];
    if (!plan || !this.mayTake(nodes.length, leaf)) return false;
    const { gains: plannedAt, now: plannedOn } = state;
    const { seats, startsAt } = plan;
    const allowsBackfill = leaf.spec.backfill && Number.isFinite(startsAt);
    const spare = zero();
    const hold: Hold = {
      seats,
      startsAt,
      ask,
      leaf,
      nodes,
      spare,
      borrows: borrows(ask),
      allowsBackfill,
      plannedAt,
      plannedOn,
    };
    for (const node of nodes) {
      const wasHeld = node.hold !== undefined;
      node.hold = hold;
      node.held = zero();
      if (!wasHeld) state.refile(node, true);
    }
    for (const { ask: member, node } of seats) add(node.held as Vector, member.shape.counted, 1);
    for (const { capacity, held = [] } of nodes) raise(hold.spare, plus(capacity, held, -1));
    if (earlier) this.end(earlier);
    leaf.hold = hold;
    this.all.push(hold);
    return true;
  }

  end(hold: Hold): void {
    const at = this.all.indexOf(hold);
    invariant(at >= 0, "a hold ends once");
    this.all.splice(at, 1);
    hold.leaf.hold = undefined;
    this.state.relief++;
    for (const node of hold.nodes) {
      if (node.hold !== hold) continue;
      node.hold = undefined;
      node.held = undefined;
      this.state.refile(node, true);
    }
  }

  endFor(job: Job): void {
    for (const hold of this.all.filter(({ ask }) => ask.job === job)) this.end(hold);
  }

  /** Ends those that are no longer wanted, or that room alone would no longer meet. */
  endStale(): void {
    for (let at = this.all.length - 1; at >= 0; at--) {
      const hold = this.all[at] as Hold;
      const { ask, seats } = hold;
      const members = ask.job.isGang ? ask.job.asks.reduce((sum, { count }) => sum + count, 0) : 1;
      const isLive = ask.count > 0 && seats.length === members && !limitOn(ask);
      if (isLive && seats.every((seat) => this.state.mayRunOn(seat.ask, seat.node))) hold.borrows = borrows(ask);
      else this.end(hold);
    }
  }

  /** To its own ask, to a higher priority, to a guarantee, and to work that will be gone before it can be met. */
  private givesWay(hold: Hold, ask: Ask): boolean {
    if (isHolder(hold, ask) || ask.job.priority > hold.ask.job.priority) return true;
    const { leaf, startsAt } = hold;
    const { queue } = ask.stake;
    if (queue && queue !== leaf && (queue.spec.priority > leaf.spec.priority || (hold.borrows && !borrows(ask)))) {
      return true;
    }
    const { timeLimitMs } = ask.spec;
    return hold.allowsBackfill && timeLimitMs !== undefined && this.state.now + timeLimitMs <= startsAt;
  }

  private mayTake(nodes: number, leaf: Queue): boolean {
    let held = 0;
    for (const other of this.all) {
      if (other.leaf !== leaf && other.leaf.partition === leaf.partition) held += other.nodes.length;
    }
    return held === 0 || held + nodes <= leaf.partition.nodes.size * (1 - UNHELD_PART);
  }
}
