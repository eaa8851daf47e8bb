import { DEFAULT_PARTITION, shareIn } from "../model/queue-config.ts";
import {
  add,
  dominantShare,
  exceeded,
  isZero,
  plus,
  timesIn,
  VCORES,
  type Vector,
  zero,
} from "../model/resource-vector.ts";
import type { Division, Queue, User, UserCap } from "./accounts.ts";
import { precedes } from "./collections/sorted-list.ts";
import type { Ask, Job, Stake } from "./ledger.ts";

/** The limits that can keep an ask waiting beside free room. */
export type Limit = "queue-maximum" | "user-cap" | "user-limit" | "master-limit" | "user-master-limit" | "not-open";

/** Stands for the smallest container where requests are not rounded up. */
const LEAST_SHARE = 1e-7;
const SHARE_TOLERANCE = 1e-12;

/** The first dimension in which the amount would pass the queue's own limit, or -1. */
export function dimensionOverLimit({ used, limit }: Queue, wanted: Vector): number {
  const at = limit ? exceeded(used, wanted, limit) : -1;
  return limit && at < limit.length ? at : -1;
}

/** The queue, from this one up, whose maximum the amount would pass. */
export function queueAtMaximum(from: Queue | undefined, wanted: Vector): Queue | undefined {
  for (let queue = from; queue?.isLimited; queue = queue.parent) {
    if (dimensionOverLimit(queue, wanted) >= 0) return queue;
  }
  return undefined;
}

export function dimensionOverCap({ used, maximum }: UserCap, wanted: Vector): number {
  const at = exceeded(used, wanted, maximum);
  return at < maximum.length ? at : -1;
}

export function capInTheWay({ caps }: Stake, wanted: Vector): UserCap | undefined {
  return caps.length === 0 ? undefined : caps.find((cap) => dimensionOverCap(cap, wanted) >= 0);
}

function smallestShare({ partition }: Queue): number {
  return Math.max(LEAST_SHARE, dominantShare(partition.minimum, partition.measure));
}

/**
 * A user's own part of a limit. Where requests are rounded up, as in YARN, the limit is a whole number of the smallest, and YARN stops only a
 * user who is above it.
 */
function weighted({ partition }: Queue, { weight }: User, share: number): number {
  const step = dominantShare(partition.minimum, partition.measure);
  if (!(step > 0)) return share * weight;
  // It rounds memory up, but vcores down.
  const steps = partition.minimum[VCORES] ? Math.floor(share / step + 1e-6) : Math.ceil(share / step - 1e-6);
  return (Math.floor(steps * weight) + 1) * step;
}

/** What `userLimitFactor` lets one user hold, as a share of the partition. */
export function userCeiling(leaf: Queue, user: User): number {
  const factor = leaf.spec.userLimitFactor;
  if (factor === undefined || leaf.guaranteedShare === 0) return Number.POSITIVE_INFINITY;
  const ceiling = weighted(leaf, user, Math.max(leaf.guaranteedShare, smallestShare(leaf)) * factor);
  return ceiling < 1 ? ceiling : Number.POSITIVE_INFINITY;
}

/**
 * The user's part while others wait too, as a share of the partition: an equal part of what the waiting users hold, or
 * `minimumUserLimitPercent` of the queue if that is more. The queue is its guarantee, or what it uses beyond that.
 */
export function userPart(leaf: Queue, user: User): number {
  if (!leaf.dividesAmongUsers || leaf.activeUsers <= Math.min(1, user.waiting)) return Number.POSITIVE_INFINITY;
  leaf.division ??= divisionOf(leaf);
  const { heldByActive, weights, least, step } = leaf.division;
  const joins = user.waiting === 0;
  const held = dominantShare(joins ? plus(heldByActive, user.used) : heldByActive, leaf.partition.measure);
  const all = joins ? weights + user.weight : weights;
  return weighted(leaf, user, Math.max(all > 0 ? (held + step) / all : 0, least));
}

function divisionOf(leaf: Queue): Division {
  const step = smallestShare(leaf);
  const heldByActive = zero();
  let consumed = 0;
  let weights = 0;
  for (const { containers, used, waiting, weight } of leaf.users.values()) {
    if (waiting > 0) weights += weight;
    if (containers === 0) continue;
    consumed += dominantShare(used, leaf.partition.measure);
    if (waiting > 0) add(heldByActive, used, 1);
  }
  const capacity = Math.max(leaf.guaranteedShare, step);
  const current = consumed < capacity ? capacity : consumed + step;
  return { heldByActive, weights, step, least: (current * leaf.spec.minimumUserLimitPercent) / 100 };
}

/** The user limit as an amount of each resource. */
export function userLimit(leaf: Queue, user: User): Vector {
  const share = Math.min(1, userCeiling(leaf, user), userPart(leaf, user));
  return leaf.partition.total.map((all) => all * share);
}

/** As in YARN, a user who is below the limit gets one more container, whatever its size. */
function isAtUserLimit(leaf: Queue, user: User, before: Vector | undefined): boolean {
  if (leaf.spec.userLimitFactor === undefined && !leaf.dividesAmongUsers) return false;
  const { measure } = leaf.partition;
  const share = dominantShare(user.used, measure) + SHARE_TOLERANCE;
  const last = before ? dominantShare(plus(user.used, before), measure) + SHARE_TOLERANCE : share;
  if (last >= userCeiling(leaf, user)) return true;
  const assured = (leaf.guaranteedShare * leaf.spec.minimumUserLimitPercent * user.weight) / 100;
  return share >= assured && share >= userPart(leaf, user);
}

/** How far the queue could grow now without taking from another. */
export function currentLimit(queue: Queue): Vector {
  const { parent, maximum, used } = queue;
  if (!parent) return queue.partition.total;
  return currentLimit(parent).map((above, at) =>
    Math.min(maximum[at] ?? 0, above - (parent.used[at] ?? 0) + (used[at] ?? 0)),
  );
}

function partForMasters(leaf: Queue, base: Vector, times: number): Vector {
  const { name, minimum } = leaf.partition;
  const fraction = shareIn(leaf.spec, name).maxMasterShare * times;
  return base.map((amount, at) => {
    const step = minimum[at] || 1;
    return Math.ceil((amount * fraction) / step - 1e-6) * step;
  });
}

export function masterLimit(leaf: Queue): Vector {
  const usable = leaf.partition.name === DEFAULT_PARTITION ? currentLimit(leaf) : leaf.guaranteed;
  const isLarger = leaf.measure.every((amount, at) => amount <= (usable[at] ?? 0));
  return partForMasters(leaf, isLarger ? usable : leaf.guaranteed, 1);
}

export function userMasterLimit(leaf: Queue, user: User): Vector {
  const { userLimitFactor, minimumUserLimitPercent } = leaf.spec;
  if (userLimitFactor === undefined) return partForMasters(leaf, leaf.guaranteed, 1);
  let active = 0;
  for (const { waiting, waitingMasters } of leaf.users.values()) if (waiting + waitingMasters > 0) active++;
  const part = Math.max(minimumUserLimitPercent / 100, 1 / Math.max(1, active));
  return partForMasters(leaf, leaf.guaranteed, Math.min(1, part * user.weight) * userLimitFactor);
}

/** A queue may always run one master, or a small share would let nothing start. */
function limitOnMaster(leaf: Queue, user: User, wanted: Vector): Limit | undefined {
  if (isZero(leaf.masters)) return undefined;
  if (exceeded(leaf.masters, wanted, masterLimit(leaf)) >= 0) return "master-limit";
  return exceeded(user.masters, wanted, userMasterLimit(leaf, user)) >= 0 ? "user-master-limit" : undefined;
}

/** Whether the leaf is that of a reservation which has not started. */
export function isEarly(leaf: Queue | undefined): boolean {
  return leaf?.spec.reservation?.opensAt !== undefined;
}

/** The limit that keeps the stake from growing by `wanted`. For a gang, `before` is all but its last member. */
export function limitOnGrowth(stake: Stake, wanted: Vector, before?: Vector): Limit | undefined {
  const { queue, user } = stake;
  if (!queue || !user) return undefined;
  if (isEarly(queue)) return "not-open";
  if (capInTheWay(stake, wanted)) return "user-cap";
  if (isAtUserLimit(queue, user, before)) return "user-limit";
  return queueAtMaximum(queue, wanted) && "queue-maximum";
}

/** All that a gang still wants, in one partition or in all. */
export function gangTotal(job: Job, stake?: Stake): Vector {
  const total = zero();
  for (const ask of job.asks) if (!stake || ask.stake === stake) add(total, ask.shape.counted, ask.count);
  return total;
}

/** What placing the ask takes in its partition. */
export function wantedBy(ask: Ask): Vector {
  return ask.job.isGang ? gangTotal(ask.job, ask.stake) : ask.shape.counted;
}

/** The limit in the way of one more container of the ask, or of its gang's members in its partition. */
export function limitOnAsk(ask: Ask): Limit | undefined {
  const { job, stake, shape } = ask;
  const onMaster =
    ask.spec.master && stake.queue && stake.user && limitOnMaster(stake.queue, stake.user, shape.counted);
  if (onMaster) return onMaster;
  if (!job.isGang) return limitOnGrowth(stake, shape.counted);
  if (stake.caps.length > 0 && capInTheWay(stake, gangTotal(job))) return "user-cap";
  const wanted = wantedBy(ask);
  return limitOnGrowth(stake, wanted, plus(wanted, shape.counted, -1));
}

/** As `limitOnAsk`, but for all of a gang's asks. */
export function limitOn(ask: Ask): Limit | undefined {
  if (!ask.job.isGang) return limitOnAsk(ask);
  for (const member of ask.job.asks) {
    const limit = member.count > 0 ? limitOnAsk(member) : undefined;
    if (limit) return limit;
  }
  return undefined;
}

/** The ask ahead in its leaf for which it must leave the room below a queue's maximum. */
export function barredBy(ask: Ask): Ask | undefined {
  const barrier = ask.stake.queue?.barrier;
  const first = barrier?.lane.asks.members[0];
  if (!barrier || !first || first.job === ask.job || !precedes(first, ask)) return undefined;
  return (ask.shape.counted[barrier.dimension] ?? 0) > 0 ? first : undefined;
}

/** What more the stake's user could get, were the nodes no obstacle. */
function allowed({ queue, user, caps }: Stake, from: Vector): Vector {
  const room = [...from];
  const keepWithin = (limit: Vector, used: Vector): void => {
    for (const [at, most] of limit.entries()) room[at] = Math.max(0, Math.min(room[at] ?? 0, most - (used[at] ?? 0)));
  };
  for (const cap of caps) keepWithin(cap.maximum, cap.used);
  for (let above = queue; above; above = above.parent) if (above.limit) keepWithin(above.limit, above.used);
  return queue && user ? room : zero();
}

/** How many more containers of the ask its limits allow as things stand, whatever room the nodes have. */
export function allowance(ask: Ask): number {
  const { stake, shape, count } = ask;
  const { queue, user, partition } = stake;
  if (!queue || !user || !ask.lane || limitOn(ask) || barredBy(ask)) return 0;
  if (ask.job.isGang) return count;
  const share = Math.min(userCeiling(queue, user), userPart(queue, user)) - dominantShare(user.used, partition.measure);
  const byUser = Math.ceil(share / dominantShare(shape.counted, partition.measure) - 1e-6);
  return Math.min(ask.spec.master ? 1 : count, count, byUser, timesIn(shape.counted, allowed(stake, partition.total)));
}

/** What more the stake's user could be given now, as YARN tells a master. */
export function headroom(stake: Stake): Vector {
  const { queue, user, partition } = stake;
  if (!queue || !user) return zero();
  const belowUserLimit = plus(userLimit(queue, user), user.used, -1);
  return allowed(stake, plus(currentLimit(queue), queue.used, -1)).map((amount, at) => {
    const step = partition.minimum[at] || 1;
    return Math.max(0, Math.floor(Math.min(amount, belowUserLimit[at] ?? 0) / step + 1e-6) * step);
  });
}
