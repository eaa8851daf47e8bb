import { add, dominantShare, exceeded, plus, timesIn, type Vector, zero } from "../../model/resource-vector.ts";
import type { Lane, Queue, User } from "../accounts.ts";
import type { ClusterState } from "../cluster-state.ts";
import type { Ask } from "../ledger.ts";
import { limitOn, userCeiling, userPart, wantedBy } from "../limits.ts";

/** How far down a leaf's line its demand is looked at. */
const LANES_A_LEAF = 1024;

/** What waits in one leaf and partition, has no room kept yet, and would start if there were room. */
export interface LeafDemand {
  leaf: Queue;
  pending: Vector;
  /** The first of it: each entry is one ask, or a gang's. */
  first: { ask: Ask; count: number }[][];
  /** How many asks were looked at. */
  effort: number;
}

/** Whether taking room from others could lift what holds the ask back, if anything does. */
export function lacksOnlyRoom(ask: Ask): boolean {
  const limit = limitOn(ask);
  return limit === undefined || limit === "queue-maximum" || limit === "not-open";
}

/** Whether the smallest ask that waits below the queue would fit within its guarantee. */
export function isBelowGuarantee({ used, least, measure, guaranteedShare }: Queue): boolean {
  return (
    guaranteedShare > 0 &&
    exceeded(
      used,
      least.map((amount, at) => (measure[at] ? amount : 0)),
      measure,
    ) < 0
  );
}

export function waitingLeaves(queue: Queue): Queue[] {
  if (queue.isLeaf) return queue.isWaiting ? [queue] : [];
  return (queue.line.members as Queue[]).flatMap(waitingLeaves);
}

/** Demand that a user's limit or the leaf's maximum would block is left out, so that it causes no kills. */
export function demandOf(state: ClusterState, leaf: Queue, mostListed: number): LeafDemand {
  const demand: LeafDemand = { leaf, pending: zero(), first: [], effort: 0 };
  const promised = new Map<User, Vector>();
  const lanes = leaf.lanes.slice(0, LANES_A_LEAF);
  const listedALane = Math.ceil(mostListed / lanes.length);
  for (const lane of lanes) {
    const { job, stake, shape } = lane.first;
    demand.effort++;
    if (!stake.user || !lacksOnlyRoom(lane.first) || !leaf.partition.couldHold(shape.counted)) continue;
    const toUser = promised.get(stake.user) ?? zero();
    promised.set(stake.user, toUser);
    const listedUpTo = Math.min(mostListed, demand.first.length + listedALane);
    for (const entry of job.isGang ? gangIn(state, lane.first, toUser) : asksIn(state, lane, toUser)) {
      demand.effort++;
      for (const { ask, count } of entry) add(demand.pending, ask.shape.counted, count);
      if (demand.first.length < listedUpTo && entry.every(({ ask }) => ask.queue === leaf)) demand.first.push(entry);
    }
  }
  demand.pending = demand.pending.map((amount, at) => Math.min(amount, leaf.maximum[at] ?? 0));
  return demand;
}

/** A gang has a lane for each of its asks, and is listed with the first. */
function* gangIn(state: ClusterState, ask: Ask, toUser: Vector): Generator<LeafDemand["first"][number]> {
  const members = ask.job.asks.filter(({ count }) => count > 0);
  const isPossible = members.every(
    (one) => one.lane && state.kept.nodesOf(one).length === 0 && one.stake.partition.couldHold(one.shape.counted),
  );
  const whole = wantedBy(ask);
  if (members[0] !== ask || !isPossible || allowance(ask, plus(toUser, plus(whole, ask.shape.counted, -1))) < 1) return;
  add(toUser, whole, 1);
  yield members.map((member) => ({ ask: member, count: member.count }));
}

function* asksIn(state: ClusterState, lane: Lane, toUser: Vector): Generator<LeafDemand["first"][number]> {
  let left = allowance(lane.first, toUser);
  for (const ask of lane.asks.members) {
    if (left <= 0) return;
    const allowed = Math.min(left, ask.count);
    const count = allowed - state.kept.nodesOf(ask).length;
    add(toUser, ask.shape.counted, allowed);
    left -= allowed;
    if (count > 0) yield [{ ask, count }];
  }
}

/** How many containers of the ask's size its user may start, on top of `promised`. Masters go one at a time. */
function allowance({ stake, shape, spec }: Ask, promised: Vector): number {
  const { queue, user, partition, caps } = stake;
  if (!queue || !user) return 0;
  const held = dominantShare(plus(user.used, promised), partition.measure);
  const share = Math.min(userCeiling(queue, user), userPart(queue, user)) - held;
  const byUser = spec.master ? 1 : Math.ceil(share / dominantShare(shape.counted, partition.measure) - 1e-6);
  const byCaps = caps.map(({ maximum, used }) =>
    timesIn(
      shape.counted,
      shape.counted.map((_, at) => (maximum[at] ?? Infinity) - (used[at] ?? 0) - (promised[at] ?? 0)),
    ),
  );
  return Math.min(byUser, ...byCaps, timesIn(shape.counted, plus(queue.maximum, promised, -1)));
}
