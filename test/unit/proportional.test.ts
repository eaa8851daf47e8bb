import { expect, test } from "vitest";
import { answer, caseSchema, snapshotOf } from "../../bench/conformance/preemption-case.ts";
import { planRound } from "../../src/scheduling/preemption/plan.ts";

const UNDAMPED = { naturalTerminationFactor: 1, totalPerRound: 1 };
const memory = (amount) => ({ memory: amount });
const group = (count, more = {}) => ({ count, resources: memory(1), node: "n1", ...more });

/** 100 units. Each leaf is `{guaranteed, used, ...}`, and has one job of that many containers unless `jobs` says otherwise. */
function caseOf(leaves, settings = {}) {
  const entries = Object.entries(leaves);
  const shareOf = ({ guaranteed, max = 100, used = 0, pending = 0, reserved = 0, userLimit = 100 }) => ({
    default: Object.fromEntries(
      Object.entries({ guaranteed, max, used, pending, reserved, userLimit }).map(([key, amount]) => [
        key,
        memory(amount),
      ]),
    ),
  });
  return caseSchema.parse({
    id: "case",
    settings: { ...UNDAMPED, ...settings },
    partitions: [{ name: "default", total: memory(100) }],
    nodes: ["n1", "n2"].map((id) => ({ id, partition: "default" })),
    queues: {
      path: "root",
      partitions: shareOf({ guaranteed: 100, used: entries.reduce((sum, [, { used = 0 }]) => sum + used, 0) }),
      children: entries.map(([path, leaf]) => ({ maxMasterShare: 0, ...leaf, path, partitions: shareOf(leaf) })),
    },
    applications: entries.flatMap(([queue, { used = 0, jobs = [{ id: queue, containers: [group(used)] }] }]) =>
      jobs.map((job) => ({ ...job, queue })),
    ),
  });
}
const taken = (leaves, settings) => answer(caseOf(leaves, settings)).preempted;
const WANTS_HALF = { guaranteed: 50, pending: 50 };

test.each([
  [1, 50],
  [0.2, 10],
  [0.03, 2],
  [0.009, 0],
])("a natural termination factor of %f takes %i of a surplus of 50", (naturalTerminationFactor, count) => {
  expect(taken({ a: { guaranteed: 50, used: 100 }, b: WANTS_HALF }, { naturalTerminationFactor }).a).toBe(count);
});

test("a round's cap scales every donor's surplus, and is not spent on the first", () => {
  const leaves = {
    a: { guaranteed: 30, used: 60 },
    b: { guaranteed: 30, used: 40 },
    c: { guaranteed: 40, pending: 40 },
  };
  // Rounded offers leave c an ideal of 39, so the surpluses are 29 and 10, and the factor is 20/39.
  expect(taken(leaves, { totalPerRound: 0.2 })).toEqual({ a: 14, b: 5, c: 0 });
});

test("the surplus is measured from the guarantee where that is larger than the ideal", () => {
  const amount = ([memory, vcores]) => ({ memory, vcores });
  const share = (guaranteed, used, pending = [0, 0]) => ({
    default: { guaranteed: amount(guaranteed), max: amount([100, 100]), used: amount(used), pending: amount(pending) },
  });
  const written = caseSchema.parse({
    id: "case",
    settings: { ...UNDAMPED, calculator: "dominant" },
    partitions: [{ name: "default", total: amount([100, 100]) }],
    nodes: [{ id: "n1" }],
    queues: {
      path: "root",
      partitions: share([100, 100], [10, 100]),
      children: [
        { path: "a", partitions: share([60, 20], [10, 70]) },
        { path: "b", partitions: share([40, 80], [0, 30], [0, 30]) },
      ],
    },
    applications: [{ id: "a", queue: "a", containers: [group(10, { resources: amount([1, 7]) })] }],
  });
  // From the ideal's 40 cores it would be five containers; from the guarantee's 20 it is eight.
  expect([...planRound(snapshotOf(written)).ideal.slice(2, 4)]).toEqual([10, 40]);
  expect(answer(written).preempted.a).toBe(8);
});

test("a queue's maximum bounds what is taken for it", () => {
  const leaves = (max) => ({
    a: { guaranteed: 10, used: 100 },
    b: { guaranteed: 30, max, pending: 100 },
    c: { guaranteed: 60 },
  });
  const balancing = { balanceBeyondGuarantee: true };
  const idealOfB = (max) => planRound(snapshotOf(caseOf(leaves(max), balancing))).ideal[2];
  expect([idealOfB(100), idealOfB(40)]).toEqual([76, 40]);
  expect(taken(leaves(40), balancing).a).toBe(40);
});

test.each([
  [0, 9],
  [5, 5],
  [10, 0],
])("masters are taken only while they hold more than %f times the guarantee", (maxMasterShare, count) => {
  const jobs = Array.from({ length: 10 }, (_, at) => ({
    id: `m${at}`,
    containers: [group(1, { resources: memory(10), isMaster: true })],
  }));
  const lost = taken({ a: { guaranteed: 10, used: 100, maxMasterShare, jobs }, b: { guaranteed: 90, pending: 90 } });
  expect(jobs.filter(({ id }) => lost[id]).map(({ id }) => id)).toEqual(jobs.slice(10 - count).map(({ id }) => id));
});

test("in a job the least important containers go first, however old", () => {
  const containers = [group(50, { priority: 9, node: "n2" }), group(50, { priority: 1 })];
  const written = caseOf({ a: { guaranteed: 50, used: 100, jobs: [{ id: "a", containers }] }, b: WANTS_HALF });
  expect(answer(written).preemptedOnNode.a).toEqual({ n1: 0, n2: 50 });
});

test("a job's holds go before its running containers, however old", () => {
  const containers = [group(1, { resources: memory(20), reserved: true, node: "n2" }), group(80, { priority: 9 })];
  const written = caseOf({
    a: { guaranteed: 50, used: 100, reserved: 20, jobs: [{ id: "a", containers }] },
    b: WANTS_HALF,
  });
  expect(answer(written).preemptedOnNode.a).toEqual({ n1: 30, n2: 1 });
});

test("the dead zone is measured from the guarantee, and past it the whole surplus counts", () => {
  const lost = (used) => taken({ a: { guaranteed: 50, used }, b: { guaranteed: 50, used: 100 - used, pending: 50 } }).a;
  expect([lost(55), lost(56)]).toEqual([0, 6]);
});

test("a protected queue loses nothing, and the next donor pays for it", () => {
  const leaves = {
    a: { guaranteed: 20, used: 50, preemptionDisabled: true },
    b: { guaranteed: 20, used: 50 },
    c: { guaranteed: 60, pending: 60 },
  };
  expect(taken(leaves)).toEqual({ a: 0, b: 30, c: 0 });
});

test("inside a queue the higher priority takes from the lower, up to the limit of a round", () => {
  const jobs = [
    { id: "low", priority: 1, containers: [group(100)] },
    { id: "high", priority: 2, pending: { default: memory(50) } },
  ];
  const lost = (intraQueue) => taken({ a: { guaranteed: 100, used: 100, pending: 50, jobs } }, { intraQueue }).low;
  expect([lost({}), lost({ enabled: true, order: "priorityFirst" })]).toEqual([0, 20]);
});
