/**
 * The recount. The scheduler keeps its totals up to date step by step, so one missed step leaves a total wrong for good.
 * This file works each of them out afresh from the containers, the asks and the nodes' offers, and throws at the first
 * difference. It changes nothing, so a run with it is the same as a run without. It reads everything, so only tests and
 * the fault simulation call it, between turns.
 */

import { add, fits, isEqual, plus, type Vector, zero } from "../model/resource-vector.ts";
import { Lane, type Queue, type User, type UserCap } from "./accounts.ts";
import type { ClusterState } from "./cluster-state.ts";
import { type Line, precedes, type Ranked } from "./collections/sorted-list.ts";
import { MOST_HOLDS } from "./holds.ts";
import type { Ask, Container, Job, Node, Stake } from "./ledger.ts";
import { Tally } from "./neighbours.ts";
import type { Partition } from "./partition.ts";
import { leafPathOf } from "./reservations/shares.ts";
import type { Shape } from "./shapes.ts";

export function checkInvariants(state: ClusterState): void {
  const containers = state.containers.values();
  const asks = [...state.jobs.values()].flatMap((job) => job.asks);
  same(state.containers.size, containers.length, "the number of containers");
  const byJob = groupBy(containers, ({ job }) => [job]);
  for (const job of byJob.keys()) check(state.jobs.get(job.id) === job, `job ${job.id} has containers, but is gone`);
  for (const job of state.jobs.values()) checkJob(state, job, byJob.get(job) ?? []);
  checkNodes(state, containers);
  checkAccounts(state, asks);
  checkHolds(state);
  checkKeptCapacity(state);
  checkShapes(state, [...asks, ...containers]);
  checkTags(state, containers);
  checkNames(state, asks);
}

function check(condition: unknown, fault: string): asserts condition {
  if (!condition) throw new Error(`the scheduler's recount failed: ${fault}`);
}

function same(kept: number, recounted: number, what: string): void {
  check(kept === recounted, `${what} is ${kept}, but should be ${recounted}`);
}

function sameVector(kept: Vector, recounted: Vector, what: string): void {
  check(isEqual(kept, recounted), `${what} is [${kept}], but should be [${recounted}]`);
}

function sameMembers<T>(kept: Iterable<T>, recounted: readonly T[], what: string): void {
  const list = [...kept];
  same(list.length, recounted.length, `the number of ${what}`);
  const members = new Set(list);
  check(
    recounted.every((member) => members.has(member)),
    `the ${what} are not the ones that they should be`,
  );
}

/** Each item goes into the group of every key that it gives. */
function groupBy<T, K>(items: Iterable<T>, keysOf: (item: T) => Iterable<K | undefined>): Map<K, T[]> {
  const groups = new Map<K, T[]>();
  for (const item of items) {
    for (const key of keysOf(item)) if (key !== undefined && !groups.get(key)?.push(item)) groups.set(key, [item]);
  }
  return groups;
}

function sum(vectors: readonly Vector[]): Vector {
  const total = zero();
  for (const vector of vectors) add(total, vector, 1);
  return total;
}

function sizeOf(items: readonly { shape: Shape }[]): Vector {
  return sum(items.map(({ shape }) => shape.vector));
}

function lineageOf(queue: Queue | undefined): Queue[] {
  return queue ? [queue, ...lineageOf(queue.parent)] : [];
}

function nameOf({ spec, partition }: Queue): string {
  return partition.name === "" ? spec.path : `${spec.path} in partition ${partition.name}`;
}

function checkJob(state: ClusterState, job: Job, containers: Container[]): void {
  const listed: Container[] = [];
  for (let held = job.newest; held && listed.length <= containers.length; held = held.older) {
    check(held.newer === listed.at(-1), `the list of job ${job.id}'s containers is broken at ${held.id}`);
    listed.push(held);
  }
  sameMembers(listed, containers, `containers of job ${job.id}`);
  for (const { id, stake, node, isCharged } of containers) {
    check(isCharged, `container ${id} is not charged`);
    check(job.stakes.includes(stake) && stake.partition === node.partition, `container ${id} is on the wrong account`);
  }
  const path = leafPathOf(state.config, job.standing.queue, job.standing.reservation);
  for (const stake of job.stakes) {
    const charged = containers.filter((container) => container.stake === stake && !container.opportunistic);
    same(stake.containers, charged.length, `the container count of job ${job.id}`);
    sameVector(stake.used, sizeOf(charged), `the usage of job ${job.id}`);
    sameVector(stake.masters, sizeOf(charged.filter(({ terms }) => terms.master)), `the masters of job ${job.id}`);
    check(state.partitionList.includes(stake.partition), `job ${job.id} is charged to a partition that is gone`);
    const named = stake.partition.queues.get(path);
    const leaf = named?.isLeaf ? named : undefined;
    check(stake.queue === leaf, `job ${job.id} is not charged to ${path}`);
    check(stake.user === leaf?.users.get(job.standing.user), `job ${job.id} is not charged to its user`);
    const capped = lineageOf(leaf).filter(({ spec }) => spec.userMaximum);
    same(stake.caps.length, capped.length, `the number of user maxima of job ${job.id}`);
  }
  for (const [tag, tally] of job.tallies ?? []) {
    const counted = containers.filter(({ terms }) => tag === undefined || terms.tags?.includes(tag));
    checkTally(tally, counted, `job ${job.id}'s containers with ${tag ?? "any tag"}`);
  }
  for (const ask of job.asks) {
    check(ask.count >= 0 && job.stakes.includes(ask.stake), `ask ${ask.id} of job ${job.id} is on no account`);
    const isInLine = !ask.isOpportunistic && state.isServed(ask) && ask.rules?.isMatched !== false;
    check((ask.lane !== undefined) === isInLine, `ask ${ask.id} of job ${job.id} is wrongly in or out of line`);
  }
}

function checkNodes(state: ClusterState, containers: Container[]): void {
  const byNode = groupBy(containers, ({ node }) => [node]);
  const keptByNode = groupBy(state.kept.seats(), ({ node }) => [node]);
  for (const node of byNode.keys())
    check(state.nodes.get(node.name) === node, `${node.name} has containers, but is gone`);
  for (const node of state.nodes.values()) {
    const { name, offer } = node;
    const all = byNode.get(node) ?? [];
    const guaranteed = all.filter(({ opportunistic }) => !opportunistic);
    const opportunistic = all.filter((container) => container.opportunistic);
    check(offer || all.length > 0, `${name} is remembered with no offer and no container`);
    check(node.isOpen === (offer?.open === true), `${name} is not open or closed as its offer says`);
    sameMembers(node.containers, guaranteed, `guaranteed containers on ${name}`);
    sameMembers(node.opportunistic, opportunistic, `opportunistic containers on ${name}`);
    for (const [slot, container] of node.containers.entries())
      same(container.slot, slot, `the slot of ${container.id}`);
    same(node.reclaiming, all.filter(({ reclaimedFor }) => reclaimedFor).length, `the count of victims on ${name}`);
    const capacity = state.dimensions.vectorOf(offer?.capacity ?? {});
    const kept = sizeOf((keptByNode.get(node) ?? []).map(({ ask }) => ask));
    const taken = sum([sizeOf(guaranteed), kept, state.dimensions.vectorOf(offer?.unclaimed ?? {})]);
    sameVector(node.capacity, capacity, `the capacity of ${name}`);
    sameVector(node.free, plus(capacity, taken, -1), `the free capacity of ${name}`);
    if (offer) check(state.partitionList.includes(node.partition), `the partition of ${name} is gone`);
  }
  for (const partition of state.partitionList) {
    const offered = [...state.nodes.values()].filter(
      ({ offer }) => offer && (offer.partition ?? "") === partition.name,
    );
    checkPartition(partition, offered);
  }
}

function checkPartition(partition: Partition, offered: Node[]): void {
  const where = `partition "${partition.name}"`;
  const open = offered.filter(({ isOpen }) => isOpen);
  sameMembers(partition.nodes, offered, `nodes of ${where}`);
  sameVector(partition.total, sum(offered.map(({ capacity }) => capacity)), `the total of ${where}`);
  sameVector(partition.open, sum(open.map(({ capacity }) => capacity)), `the open capacity of ${where}`);
  for (const { name, capacity } of offered) check(partition.couldHold(capacity), `${where} lacks the size of ${name}`);
  for (const isHeld of [false, true]) {
    const index = isHeld ? partition.heldIndex : partition.index;
    const nodes = open.filter(({ hold }) => (hold !== undefined) === isHeld);
    const indexed = index.emptiest(Number.POSITIVE_INFINITY, () => true);
    sameMembers(indexed, nodes, `${isHeld ? "held" : "unheld"} nodes in the index of ${where}`);
    for (const node of nodes) check(index.isFiledRightly(node), `${node.name} is not indexed by its free capacity`);
  }
}

/** Queues and users are recounted from the jobs' usage, which `checkJob` has recounted from the containers. */
function checkAccounts(state: ClusterState, asks: Ask[]): void {
  const stakes = [...state.jobs.values()].flatMap((job) => job.stakes);
  const stakesByQueue = groupBy(stakes, ({ queue }) => lineageOf(queue));
  const stakesByUser = groupBy(stakes, ({ user }) => [user]);
  const inLine = asks.filter(({ lane }) => lane);
  const waiting = inLine.filter(({ count }) => count > 0);
  const waitingByQueue = groupBy(waiting, ({ queue }) => lineageOf(queue));
  const asksByUser = groupBy(inLine, ({ stake }) => [stake.user]);
  for (const queue of state.partitionList.flatMap(({ queues }) => [...queues.values()])) {
    const own = stakesByQueue.get(queue) ?? [];
    checkUsage(queue, own, nameOf(queue));
    sameVector(
      queue.masters,
      sum(queue.isLeaf ? own.map(({ masters }) => masters) : []),
      `the masters of ${nameOf(queue)}`,
    );
    checkPending(queue, waitingByQueue.get(queue) ?? []);
    for (const user of queue.users.values()) {
      checkUser(user, stakesByUser.get(user) ?? [], asksByUser.get(user) ?? [], `${user.name} in ${nameOf(queue)}`);
    }
  }
  const stakesByCap = groupBy<Stake, UserCap>(stakes, ({ caps }) => caps);
  sameMembers(state.books.caps.values(), [...stakesByCap.keys()], "users' maxima");
  for (const [cap, own] of stakesByCap) {
    same(cap.stakes, own.length, `the job count of ${cap.user}'s maximum in ${cap.path}`);
    sameVector(cap.used, sum(own.map(({ used }) => used)), `the usage of ${cap.user}'s maximum in ${cap.path}`);
  }
}

function checkUsage(account: Queue | User, stakes: Stake[], name: string): void {
  const containers = stakes.reduce((count, stake) => count + stake.containers, 0);
  same(account.containers, containers, `the container count of ${name}`);
  sameVector(account.used, sum(stakes.map(({ used }) => used)), `the usage of ${name}`);
}

function checkUser(user: User, stakes: Stake[], asks: Ask[], name: string): void {
  check(stakes.length > 0, `${name} has an account, but no job`);
  same(user.jobs, stakes.length, `the job count of ${name}`);
  checkUsage(user, stakes, name);
  sameVector(user.masters, sum(stakes.map(({ masters }) => masters)), `the masters of ${name}`);
  const waiting = asks.filter(({ count }) => count > 0);
  same(user.waiting, waiting.filter(({ spec }) => !spec.master).length, `the waiting asks of ${name}`);
  same(user.waitingMasters, waiting.filter(({ spec }) => spec.master).length, `the waiting masters of ${name}`);
  const byLane = groupBy(asks, ({ lane }) => [lane]);
  const shared = [...byLane.keys()].filter(({ key }) => key !== undefined);
  sameMembers(user.lanes.values(), shared, `lanes of ${name}`);
  for (const [lane, members] of byLane) same(lane.members, members.length, `the size of a lane of ${name}`);
}

/** `waiting` are the asks that wait in the queue or below it. */
function checkPending(queue: Queue, waiting: Ask[]): void {
  const name = nameOf(queue);
  const pending = sum(waiting.map(({ shape, count }) => plus(zero(), shape.vector, count)));
  sameVector(queue.pending, pending, `the pending demand of ${name}`);
  for (const { shape, job } of waiting) {
    check(fits(queue.least, shape.counted), `job ${job.id} asks for less than the lower bound of ${name}`);
  }
  const own = queue.isLeaf ? waiting : [];
  const active = new Set(own.filter(({ spec }) => !spec.master).map(({ stake }) => stake.user));
  same(queue.activeUsers, active.size, `the number of waiting users in ${name}`);
  same(queue.timedAsks, own.filter(({ spec }) => spec.timeLimitMs !== undefined).length, `the timed asks of ${name}`);
  const byLane = groupBy(own, ({ lane }) => [lane]);
  const members = [...byLane.keys(), ...queue.children.filter((child) => child.isWaiting)];
  checkLine(queue.line, members, `the line of ${name}`);
  for (const [lane, asks] of byLane) {
    checkLine(lane.asks, asks, `a lane of ${name}`);
    check(
      !precedes(lane, lane.first) && !precedes(lane.first, lane),
      `a lane of ${name} does not rank as its first ask`,
    );
  }
  const { shortlist } = queue;
  if (!shortlist) return;
  const listed = members.filter((member) => member instanceof Lane && member.isShortlisted);
  checkLine<Ranked>(shortlist.line, listed, `the shortlist of ${name}`);
  for (const { isShortlisted, shape } of byLane.keys()) {
    const isCovered = isShortlisted || shortlist.smallest.some((size) => fits(size, shape.counted));
    check(isCovered, `the shortlist of ${name} has lost a lane`);
  }
}

function checkLine<T extends Ranked>({ members }: Line<T>, recounted: T[], name: string): void {
  sameMembers(members, recounted, `members of ${name}`);
  for (let at = 1; at < members.length; at++) {
    check(precedes(members[at - 1] as T, members[at] as T), `${name} is out of order`);
  }
}

function checkHolds({ holds, nodes, partitionList, jobs }: ClusterState): void {
  check(holds.all.length <= MOST_HOLDS, `there are ${holds.all.length} holds`);
  const ofLeaves = partitionList.flatMap(({ queues }) => [...queues.values()].flatMap(({ hold }) => hold ?? []));
  sameMembers(holds.all, ofLeaves, "holds");
  for (const hold of holds.all) {
    const { job } = hold.ask;
    check(jobs.get(job.id) === job, `job ${job.id} has a hold, but is gone`);
    check(hold.leaf.hold === hold, `the hold of job ${job.id} is not its leaf's`);
    const byNode = groupBy(hold.seats, ({ node }) => [node]);
    sameMembers(hold.nodes, [...byNode.keys()], `nodes held for job ${job.id}`);
    for (const [node, seats] of byNode) {
      check(node.hold === hold && nodes.get(node.name) === node, `${node.name} is not held for job ${job.id}`);
      sameVector(node.held ?? [], sum(seats.map(({ ask }) => ask.shape.counted)), `what is held on ${node.name}`);
    }
  }
  for (const node of nodes.values()) {
    const isHeld = holds.all.some((hold) => hold.nodes.includes(node));
    check(isHeld || (!node.hold && !node.held), `${node.name} is held for nobody`);
  }
}

function checkKeptCapacity({ kept, jobs, nodes }: ClusterState): void {
  for (const [ask, seats] of groupBy(kept.seats(), (seat) => [seat.ask])) {
    const { job, count } = ask;
    check(
      jobs.get(job.id) === job && job.asks.includes(ask),
      `capacity is kept for job ${job.id}, which has no use for it`,
    );
    check(
      seats.length <= count,
      `capacity is kept for ${seats.length} containers of job ${job.id}, which wants ${count}`,
    );
  }
  const byNode = groupBy(kept.seats(), ({ node }) => [node]);
  for (const node of nodes.values()) {
    const asks = (byNode.get(node) ?? []).map(({ ask }) => ask);
    sameMembers(kept.on(node), asks, `asks for which ${node.name} keeps capacity`);
    sameVector(kept.amountOn(node), sizeOf(asks), `the capacity kept on ${node.name}`);
  }
}

function checkShapes({ shapes }: ClusterState, users: readonly { shape: Shape }[]): void {
  const byShape = groupBy(users, ({ shape }) => [shape]);
  sameMembers(shapes.values(), [...byShape.keys()], "shapes");
  for (const [shape, own] of byShape) {
    same(shape.uses, own.length, `the use count of the shape [${shape.vector}]`);
    sameVector(shape.counted, shapes.counted(shape.vector), `the counted part of the shape [${shape.vector}]`);
  }
}

function checkTags({ neighbours }: ClusterState, containers: Container[]): void {
  const byTag = groupBy(containers, ({ terms }) => new Set(terms.tags));
  sameMembers(neighbours.byTag.keys(), [...byTag.keys()], "tags");
  for (const [tag, tally] of neighbours.byTag) checkTally(tally, byTag.get(tag) ?? [], `the containers tagged ${tag}`);
}

function checkTally(tally: Tally, containers: Container[], name: string): void {
  const recounted = new Tally();
  for (const { node } of containers) recounted.count(node, 1);
  const isSame = <K>(a: Map<K, number>, b: Map<K, number>): boolean =>
    a.size === b.size && [...a].every(([key, count]) => b.get(key) === count);
  same(tally.total, recounted.total, `the number of ${name}`);
  check(isSame(tally.byNode, recounted.byNode) && isSame(tally.byRack, recounted.byRack), `${name} are misplaced`);
}

/** No text of a job outlives it, and nothing stays parked that a node could serve. */
function checkNames({ parked, jobs, nodes, rules }: ClusterState, asks: Ask[]): void {
  for (const job of parked.byJob.keys()) check(jobs.get(job.id) === job, `job ${job.id} is parked, but gone`);
  const unknown = [...parked.byJob.values()].flatMap((demand) => demand.unknown);
  same(parked.names, new Set(unknown.map(({ kind, name }) => `${kind}/${name}`)).size, "the number of unknown names");
  const unmatched = asks.filter((ask) => ask.rules?.isMatched === false);
  for (const node of nodes.values()) {
    const { offer } = node;
    if (!offer) continue;
    for (const { kind, name } of unknown) {
      const isOffered = kind === "partition" ? offer.partition === name : offer.capacity[name];
      check(!isOffered, `an ask is parked for the ${kind} ${name}, which ${node.name} has`);
    }
    for (const ask of unmatched) {
      check(!rules.hasRequiredAttributes(ask, node), `job ${ask.job.id} is out of line, though ${node.name} suits it`);
    }
  }
  const used = new Set(asks.flatMap((ask) => [...(ask.rules?.matches ?? [])]));
  for (const match of rules.matches.values()) check(used.has(match), "the nodes that match a rule outlive its asks");
}
