import { invariant } from "../model/errors.ts";
import { assign, dominantShare, exceeded, fits, lower, MEMORY, type Vector } from "../model/resource-vector.ts";
import { Lane, type Queue, type User } from "./accounts.ts";
import { copyRank } from "./collections/sorted-list.ts";
import type { Ask, Job, Stake } from "./ledger.ts";

/** Ranks a queue with no guarantee behind every queue that has one. */
const UNGUARANTEED_LOAD = 1e9;
/** Ranks a queue that has its guarantee behind those that do not, whatever their priorities. */
const SATISFIED_TIER = 2 ** 33;
const LAST_STRETCH = 1e-6;
/** Makes room in a serial for all asks of one job. */
const ASKS_A_JOB = 2 ** 20;

/** Gives an ask that does not wait yet its lane. `place` is its index among its job's asks. */
export function joinLane(ask: Ask, user: User, place: number): void {
  const { job, shape, spec } = ask;
  const key = ask.rules || job.isGang ? undefined : `${shape.vector}/${spec.master === true}/${spec.timeLimitMs}`;
  const lane = (key !== undefined && user.lanes.get(key)) || new Lane(shape, key);
  if (key !== undefined) user.lanes.set(key, lane);
  lane.members++;
  ask.lane = lane;
  ask.tier = 0 - job.priority;
  ask.since = job.standing.submittedAt;
  ask.serial = job.id * ASKS_A_JOB + place;
}

export function leaveLane(ask: Ask): void {
  const { lane } = ask;
  ask.lane = undefined;
  if (lane && --lane.members === 0 && lane.key !== undefined) ask.stake.user?.lanes.delete(lane.key);
}

export function startWaiting(ask: Ask, lane: Lane): void {
  const leaf = ask.stake.queue as Queue;
  countWaiting(ask, leaf, 1);
  ask.load = loadOf(ask.stake, leaf);
  lane.asks.add(ask);
  if (lane.asks.members.length > 1) {
    followFirst(leaf, lane);
    return;
  }
  copyRank(ask, lane);
  lane.isShortlisted = true;
  leaf.shortlist?.line.add(lane);
  let joining: Queue | Lane | undefined = lane;
  for (let queue: Queue | undefined = leaf; queue; queue = queue.parent) {
    const wasWaiting = queue.isWaiting;
    if (wasWaiting) lowerLeast(queue, ask.shape.counted);
    else {
      assign(queue.least, ask.shape.counted);
      rankQueue(queue);
    }
    if (joining) queue.line.add(joining);
    joining = wasWaiting ? undefined : queue;
  }
}

/** A queue's rank depends on its smallest ask, which may fit within its guarantee where the others do not. */
function lowerLeast(queue: Queue, size: Vector): void {
  if (fits(queue.least, size)) return;
  lower(queue.least, size);
  rerankQueue(queue);
}

/** `least` is left as it is: it is still a lower bound, and the next fruitless walk tightens it. */
export function stopWaiting(ask: Ask, lane: Lane): void {
  const leaf = ask.stake.queue as Queue;
  countWaiting(ask, leaf, -1);
  lane.asks.remove(ask);
  if (lane.asks.members.length > 0) {
    followFirst(leaf, lane);
    return;
  }
  leaf.line.remove(lane);
  if (lane.isShortlisted) leaf.shortlist?.line.remove(lane);
  if (!leaf.isWaiting) leaf.shortlist = undefined;
  for (let queue = leaf; queue.parent && !queue.isWaiting; queue = queue.parent) queue.parent.line.remove(queue);
}

/** Call it after a change of what the queue uses. One that does not wait is ranked when it starts to. */
export function rerankQueue(queue: Queue): void {
  if (!queue.parent || !queue.isWaiting) return;
  const at = queue.parent.line.indexOf(queue);
  rankQueue(queue);
  queue.parent.line.settle(at);
}

/** Call it after a change of what the job uses or wants. */
export function rerankAsks(stake: Stake, leaf: Queue): void {
  if (leaf.spec.ordering !== "fair") return;
  for (const ask of stake.job.asks) {
    const { lane } = ask;
    if (ask.count === 0 || !lane || ask.stake !== stake) continue;
    const at = lane.asks.indexOf(ask);
    ask.load = loadOf(stake, leaf);
    lane.asks.settle(at);
    followFirst(leaf, lane);
  }
}

/** With `sizeBasedWeight`, what a job wants in one partition changes its rank in all. */
export function rerankBySize({ stakes }: Job): void {
  for (const stake of stakes) if (stake.queue?.spec.sizeBasedWeight) rerankAsks(stake, stake.queue);
}

/** Ranks anew all that waits below the queue. */
export function rankAll(queue: Queue): void {
  for (const member of queue.line.members) {
    if (member instanceof Lane) {
      for (const ask of member.asks.members) ask.load = loadOf(ask.stake, queue);
      member.asks.sort();
      copyRank(member.first, member);
    } else {
      rankQueue(member);
      rankAll(member);
    }
  }
  queue.line.sort();
  queue.shortlist = undefined;
}

export function tightenLeast({ line, shortlist, least }: Queue): void {
  let isFirst = true;
  const include = (size: Vector): void => {
    if (isFirst) assign(least, size);
    else lower(least, size);
    isFirst = false;
  };
  for (const member of (shortlist?.line ?? line).members)
    include(member instanceof Lane ? member.shape.counted : member.least);
  if (shortlist) for (const size of shortlist.smallest) include(size);
}

function countWaiting({ spec, stake }: Ask, leaf: Queue, sign: 1 | -1): void {
  const user = stake.user as User;
  if (spec.timeLimitMs !== undefined) leaf.timedAsks += sign;
  if (spec.master) user.waitingMasters += sign;
  else {
    user.waiting += sign;
    leaf.division = undefined;
    if (user.waiting === (sign > 0 ? 1 : 0)) leaf.activeUsers += sign;
  }
  invariant(user.waiting >= 0 && user.waitingMasters >= 0, "an ask stops waiting no more often than it starts");
}

/**
 * Use over guarantee. A queue whose next container would pass its guarantee goes behind those whose would not, or many
 * small queues that each round up would cost a large one several containers.
 */
function guaranteedLoad({ used, least, measure }: Queue): number {
  const load = dominantShare(used, measure);
  return load < 1 && exceeded(used, least, measure) >= 0 ? 1 - (1 - load) * LAST_STRETCH : load;
}

function rankQueue(queue: Queue): void {
  const { used, guaranteedShare } = queue;
  queue.load =
    guaranteedShare > 0 ? guaranteedLoad(queue) : UNGUARANTEED_LOAD + dominantShare(used, queue.partition.measure);
  const byPriority = queue.parent?.spec.childOrdering === "priority";
  queue.tier = byPriority ? (queue.load < 1 ? 0 : SATISFIED_TIER) - queue.spec.priority : 0;
  // Between equally loaded queues, the one with the larger guarantee goes first.
  queue.since = -guaranteedShare;
}

function loadOf(stake: Stake, { spec }: Queue): number {
  if (spec.ordering !== "fair") return spec.ordering === "usage" ? (stake.user?.recentUse ?? 0) : 0;
  const share = dominantShare(stake.used, stake.partition.measure);
  if (!spec.sizeBasedWeight || share === 0) return share;
  let demandMiB = stake.used[MEMORY] ?? 0;
  for (const { shape, count } of stake.job.asks) demandMiB += (shape.vector[MEMORY] ?? 0) * count;
  return share / Math.log2(2 + demandMiB);
}

/** A lane ranks as its first ask does. */
function followFirst(leaf: Queue, lane: Lane): void {
  const at = leaf.line.indexOf(lane);
  const short = lane.isShortlisted ? leaf.shortlist?.line : undefined;
  const shortAt = short?.indexOf(lane) ?? 0;
  copyRank(lane.first, lane);
  leaf.line.settle(at);
  short?.settle(shortAt);
}
