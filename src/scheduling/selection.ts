import { exceeded, type Vector } from "../model/resource-vector.ts";
import { Lane, type Queue } from "./accounts.ts";
import type { ClusterState } from "./cluster-state.ts";
import { precedes } from "./collections/sorted-list.ts";
import { type Hold, isHolder, MOST_HOLDS } from "./holds.ts";
import type { Ask, Placement } from "./ledger.ts";
import { barredBy, capInTheWay, dimensionOverLimit, isEarly, limitOn, queueAtMaximum, wantedBy } from "./limits.ts";
import type { Partition } from "./partition.ts";
import { SHORT_LINE, Shortlist } from "./shortlist.ts";
import { tightenLeast } from "./waiting.ts";

/** How far down a line the search for an ask that deserves a hold goes. */
const HOLD_DEPTH = 32;
/** A shape that was among this many latest grants will soon fit again, so it stays on shortlists. */
const RECENT_GRANTS = 256;

/** Chooses what is granted next: one container, or a whole gang. */
export class Selection {
  private readonly state: ClusterState;
  /** The queues passed over since the last relief. They get holds only if something behind them is to be placed. */
  private readonly passed: Queue[] = [];
  private startedAt = -1;

  constructor(state: ClusterState) {
    this.state = state;
  }

  next(): Placement[] | undefined {
    const { state } = this;
    for (;;) {
      const promised = state.kept.isEmpty ? undefined : state.kept.take();
      if (promised) return promised;
      if (this.startedAt !== state.relief) {
        state.holds.endStale();
        for (const hold of state.holds.all) {
          const seats = this.meet(hold);
          if (seats) return seats;
        }
        this.startedAt = state.relief;
        this.passed.length = 0;
      }
      const seats = this.nextInLine();
      if (!seats) return this.nextBorrower() ?? state.opportunists.next();
      if (this.passed.length === 0 || !this.holdForPassed((seats[0] as Placement).ask)) return seats;
    }
  }

  /** A hold is served before the line, wherever the room has appeared, unless a higher priority waits in its leaf. */
  private meet({ ask, leaf, seats }: Hold): Placement[] | undefined {
    if ((leaf.lanes[0]?.tier ?? 0) < ask.tier) return undefined;
    return this.seatsFor(ask) ?? (ask.job.isGang && !ask.rules && this.state.choice.areFree(seats) ? seats : undefined);
  }

  private seatsFor(ask: Ask, lender?: Partition): Placement[] | undefined {
    const { choice } = this.state;
    if (ask.job.isGang) return ask.job.asks.some(isUnserved) ? undefined : choice.seatsFor(ask.job, lender);
    const node = choice.nodeFor(ask, lender ?? ask.stake.partition);
    return node && [{ ask, node }];
  }

  private nextInLine(): Placement[] | undefined {
    for (const { root } of this.state.partitionList) {
      const seats = this.walk(root);
      if (seats) return seats;
    }
    return undefined;
  }

  /** The first ask in line below the queue that can be placed now. */
  private walk(queue: Queue): Placement[] | undefined {
    if (queue.triedAt !== this.state.relief) this.startOver(queue);
    const { least, shortlist } = queue;
    if (shortlist?.isBypassed) shortlist.isBypassed = shortlist.smallest.some((size) => this.hasRoom(queue, size));
    const line = shortlist && !shortlist.isBypassed ? shortlist.line : queue.line;
    if (shortlist?.smallest.length) this.pass(queue);
    if (line.tried >= line.members.length) return undefined;
    if (!this.mayFit(queue, least) || queueAtMaximum(queue, least)) {
      line.tried = line.members.length;
      if (queue.parent) this.pass(queue);
      return undefined;
    }
    for (; line.tried < line.members.length; line.tried++) {
      const member = line.members[line.tried] as Queue | Lane;
      const seats = member instanceof Lane ? this.tryLane(queue, member) : this.walk(member);
      if (seats && line.tried > SHORT_LINE) this.renewShortlist(queue);
      if (seats) return seats;
      if (shortlist) shortlist.misses++;
    }
    this.renewShortlist(queue);
    tightenLeast(queue);
    return undefined;
  }

  /** False only if there is no room for any ask below the queue that is at least this large. */
  private mayFit(queue: Queue, least: Vector): boolean {
    const { index, heldIndex } = queue.partition;
    return index.mayFit(least) || (queue.isLeaf ? this.state.holds.mayLendIn(queue, least) : heldIndex.mayFit(least));
  }

  private hasRoom(leaf: Queue, size: Vector): boolean {
    return leaf.partition.index.find(size, false) !== undefined || this.state.holds.mayLendIn(leaf, size);
  }

  private startOver(queue: Queue): void {
    queue.triedAt = this.state.relief;
    queue.barrier = undefined;
    queue.metUserLimit = false;
    queue.line.tried = 0;
    const { shortlist } = queue;
    if (!shortlist) return;
    shortlist.line.tried = 0;
    shortlist.isBypassed = true;
    const [first] = queue.lanes;
    if (queue.isLimited && first && !first.isShortlisted) this.isStopped(queue, first);
  }

  /** After many lanes have been passed over, when no room that is about to be taken makes them look hopeful. */
  private renewShortlist(queue: Queue): void {
    const { lanes, shortlist, partition } = queue;
    if (shortlist ? shortlist.misses <= lanes.length : lanes.length <= SHORT_LINE) return;
    const { holds, lastGrant } = this.state;
    const isWorthTrying = ({ shape }: Lane): boolean =>
      (shape.lastGrant > 0 && shape.lastGrant > lastGrant - RECENT_GRANTS) ||
      partition.index.hasRoomFor(shape) ||
      holds.mayLendIn(queue, shape.counted);
    queue.shortlist = new Shortlist(lanes, isWorthTrying);
  }

  private tryLane(leaf: Queue, lane: Lane): Placement[] | undefined {
    if (leaf.isLimited || this.mayFit(leaf, lane.shape.counted)) {
      if (this.isStopped(leaf, lane)) return undefined;
      const seats = this.seatsFor(lane.first);
      if (seats) return seats;
    }
    this.pass(leaf);
    return undefined;
  }

  /** By a limit, whatever room there is. */
  private isStopped(leaf: Queue, lane: Lane): boolean {
    const limit = limitOn(lane.first);
    if (limit === "queue-maximum") this.raiseBarrier(leaf, lane);
    else if (limit) leaf.metUserLimit = true;
    return limit !== undefined || (leaf.barrier !== undefined && barredBy(lane.first) !== undefined);
  }

  /** Otherwise small work would keep the queue at its maximum for ever. Masters may never leave, so they count. */
  private raiseBarrier(leaf: Queue, lane: Lane): void {
    if (leaf.barrier || !leaf.partition.couldHold(lane.shape.counted)) return;
    const wanted = wantedBy(lane.first);
    const full = queueAtMaximum(leaf, wanted);
    if (!full || exceeded(leaf.masters, wanted, leaf.maximum) >= 0) return;
    if (lane.first.rules?.required.length) return;
    leaf.barrier = { lane, dimension: dimensionOverLimit(full, wanted) };
  }

  private pass(queue: Queue): void {
    const { passed } = this;
    if (passed.length < MOST_HOLDS && !passed.includes(queue)) passed.push(queue);
  }

  /** Returns whether any hold was made or moved. */
  private holdForPassed(overtaker: Ask): boolean {
    let changed = false;
    for (const passed of this.passed.splice(0)) {
      let queue: Queue | undefined = passed;
      while (queue && !queue.isLeaf) queue = queue.line.members[0] as Queue | undefined;
      if (queue && this.holdIn(queue, overtaker)) changed = true;
    }
    return changed;
  }

  private holdIn(leaf: Queue, overtaker: Ask): boolean {
    const { holds } = this.state;
    const { hold, lanes } = leaf;
    const isDue = holds.isDue(leaf);
    if (!hold && (!isDue || leaf.unholdableAt === this.state.relief)) return false;
    const depth = Math.min(lanes.length, HOLD_DEPTH);
    for (let at = 0; at < depth; at++) {
      const ask = (lanes[at] as Lane).first;
      if (ask === overtaker || (hold && !this.displaces(ask, hold))) break;
      if (this.lacksOnlyRoom(ask) && holds.place(ask, leaf)) return true;
      if (at === depth - 1) leaf.unholdableAt = this.state.relief;
    }
    if (!hold || !isDue || isHolder(hold, overtaker)) return false;
    if (!holds.place(hold.ask, leaf)) holds.end(hold);
    return true;
  }

  /** Under the other orders the first in line keeps changing, and a hold that followed it would never be met. */
  private displaces(ask: Ask, hold: Hold): boolean {
    if (isHolder(hold, ask)) return false;
    return ask.tier < hold.ask.tier || (hold.leaf.spec.ordering === "fifo" && precedes(ask, hold.ask));
  }

  private lacksOnlyRoom(ask: Ask): boolean {
    const { state } = this;
    if (!ask.stake.partition.couldHold(ask.shape.counted) || limitOn(ask) || barredBy(ask)) return false;
    if (state.holds.of(ask) || state.kept.nodesOf(ask).length > 0) return false;
    return !(ask.job.isGang && ask.job.asks.some(isUnserved)) && !state.choice.holdsOut(ask);
  }

  /** Work that asks for no label may use what a shareable partition's own work has left. */
  private nextBorrower(): Placement[] | undefined {
    const { state } = this;
    for (const lender of state.partitionList) {
      if (!lender.isShareable || lender.lentAllAt === state.relief) continue;
      const seats = this.borrow(state.defaultPartition.root, lender);
      if (seats) return seats;
      lender.lentAllAt = state.relief;
    }
    return undefined;
  }

  private borrow(queue: Queue, lender: Partition): Placement[] | undefined {
    if (!queue.isWaiting) return undefined;
    if (!lender.index.mayFit(queue.least) && !this.state.holds.maySpare(lender, queue.least)) return undefined;
    for (const member of queue.line.members) {
      const seats = member instanceof Lane ? this.borrowFor(member.first, lender) : this.borrow(member, lender);
      if (seats) return seats;
    }
    return undefined;
  }

  /** Borrowed room can be taken back at any time, which a master must not risk. */
  private borrowFor(ask: Ask, lender: Partition): Placement[] | undefined {
    const members = ask.job.isGang ? ask.job.asks : [ask];
    if (members.some(({ spec, stake }) => spec.master || stake !== ask.stake)) return undefined;
    return isEarly(ask.queue) || capInTheWay(ask.stake, wantedBy(ask)) ? undefined : this.seatsFor(ask, lender);
  }
}

/** Its queue may not use its partition. */
function isUnserved({ count, lane }: Ask): boolean {
  return count > 0 && !lane;
}
