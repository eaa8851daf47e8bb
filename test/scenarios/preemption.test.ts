import { expect, test } from "vitest";
import { simulatedCommand } from "../simulation/machine.ts";
import { scheduling } from "../support/scheduling.ts";

const cores = (count) => `memory=${count}Gi,vcores=${count}`;
const nodesOf = (count, size) => Array(count).fill(cores(size));
const halves = (preemption = "{}", a = "{}", b = "{}") => `preemption: ${preemption}\nqueues: {a: ${a}, b: ${b}}`;
const victimsOf = (sim) => sim.runs.filter(({ stop }) => stop?.reason === "preempted");
const plan = (sim) => sim.cluster.ask("scheduler", "scheduler.preemption", {});

/** Queue b fills the cluster with one-core tasks, and wants more. */
function borrowed({ nodes = nodesOf(4, 8), queues = halves(), ...job } = {}) {
  const sim = scheduling({ nodes, queues });
  const borrower = sim.submit({ queue: "b", user: "bo", count: 100, ...job });
  sim.advance(10);
  return { sim, borrower };
}

/** A master outside the cluster, with that many containers running. */
function masterIn(sim, queue, count) {
  const id = sim.submit({ queue, master: {}, command: undefined });
  const news = (more = {}) => sim.ask(id, "master.allocate", { heard: 0, ...more });
  sim.ask(id, "master.register", {});
  news({ asks: [{ key: "work", resources: { memory: 1024, vcores: 1 }, count }] });
  sim.advance(1);
  const launch = { command: simulatedCommand(3_600_000), env: {} };
  for (const { container } of news().events) sim.ask(id, "master.launch", { container: container.id, launch });
  return { id, wanted: () => news().wanted.length };
}

test("12: a large request gets exactly eight victims, all on one node, and they are told who took it", () => {
  const { sim, borrower } = borrowed();
  const large = sim.submit({ queue: "a", resources: "memory=8Gi" });
  sim.advance(120);
  expect(victimsOf(sim).map(({ machine }) => machine.name)).toEqual(Array(8).fill(sim.placesOf(large)[0]));
  expect(sim.startOf(large)).toBe(10);
  expect(JSON.stringify(sim.job(borrower).events)).toContain(
    `its resources went to job ${large} of ana, as root.a was below its guarantee`,
  );
});

test.each([
  ["no node is large enough", halves(), { resources: "memory=9Gi" }],
  ["no node meets its constraint", halves(), { constraints: ["ssd"] }],
  ["it would pass its guarantee", "queues: {a: {capacity: 20%}, b: {capacity: 80%}}", { resources: cores(8) }],
  ["the borrower is protected", halves("{}", "{}", "{preemptionDisabled: true}"), {}],
  ["preemption is off", halves("{policy: off}"), {}],
])("12: there are no victims if %s", (_, queues, job) => {
  const { sim } = borrowed({ queues });
  sim.submit({ queue: "a", ...job });
  sim.advance(60);
  expect(victimsOf(sim)).toEqual([]);
});

test("12: there are no victims if every node has a container that cannot be taken", () => {
  const sim = scheduling({ nodes: nodesOf(4, 8), queues: "queues: {a: {capacity: 2w}, b: {}, c: {}}" });
  sim.submit({ queue: "c", count: 4, constraints: ["apart"] });
  sim.advance(1);
  sim.submit({ queue: "b", count: 100 });
  sim.advance(1);
  sim.submit({ queue: "a", resources: cores(8) });
  sim.advance(60);
  expect(victimsOf(sim)).toEqual([]);
});

test("13: the victim does not take the freed capacity back", () => {
  const sim = scheduling({ nodes: [cores(8)], queues: "queues: {q1: {capacity: 3w}, q2: {capacity: 5w}}" });
  const first = sim.submit({ queue: "q1", resources: cores(4) });
  sim.submit({ queue: "q2" });
  sim.advance(5);
  const second = sim.submit({ queue: "q2", resources: cores(4) });
  sim.advance(600);
  expect([victimsOf(sim).length, sim.running(first), sim.running(second)]).toEqual([1, 0, 1]);
});

test.each([
  ["another queue", "queues: {low: {capacity: 10%}, high: {capacity: 90%}}", "low", "high"],
  ["a higher priority", "preemption: {intraQueue: {enabled: true}}\nqueues: {all: {}}", "all", "all"],
])("14: a task evicted for %s runs again, and no attempt has failed", (_, queues, lowQueue, highQueue) => {
  const sim = scheduling({ nodes: ["memory=1946Mi,vcores=4"], queues });
  const low = sim.submit({ queue: lowQueue, resources: "memory=1000", seconds: 100 });
  sim.advance(5);
  const high = sim.submit({ queue: highQueue, resources: "memory=1500", seconds: 30, priority: 5 });
  sim.advance(10);
  expect([sim.job(low).tasks.pending, sim.running(high)]).toEqual([1, 1]);
  sim.advance(200);
  expect(sim.job(low)).toMatchObject({ state: "succeeded", preemptions: 1, tasks: { failed: 0 } });
});

test.each(["targeted", "proportional"])("under %s, only what the user limit allows causes kills", (policy) => {
  const { sim } = borrowed({
    queues: halves(`{policy: ${policy}, naturalTerminationFactor: 1}`, "{userLimitFactor: 0.25}"),
  });
  const jobs = [sim.submit({ queue: "a", count: 3 }), sim.submit({ queue: "a", count: 20, timeLimit: "2h" })];
  sim.advance(120);
  expect([victimsOf(sim).length, sim.running(jobs[0]) + sim.running(jobs[1])]).toEqual([4, 4]);
});

test("only what a user's maximum allows causes kills", () => {
  const { sim } = borrowed({ queues: halves("{}", "{userMaximum: vcores=3}") });
  const capped = sim.submit({ queue: "a", count: 10 });
  sim.advance(30);
  expect([victimsOf(sim).length, sim.running(capped)]).toEqual([3, 3]);
});

test("the node that loses least work is cleared", () => {
  const sim = scheduling({ nodes: nodesOf(3, 4), queues: halves() });
  const [old, young, older] = [200, 1, 0].map((waitSeconds, at) => {
    const id = sim.submit({ queue: "b", count: 4, hold: at === 1 });
    sim.advance(waitSeconds);
    return id;
  });
  sim.advance(100);
  sim.change(young, { held: false });
  sim.advance(5);
  sim.submit({ queue: "a", resources: cores(4) });
  sim.advance(5);
  expect([old, young, older].map((id) => sim.job(id).preemptions)).toEqual([0, 4, 0]);
});

test("a gang gets capacity for all its members or for none, where its constraints allow", () => {
  const racks = ["r1", "r1", "r2", "r2"].map((rack) => ({ resources: cores(8), rack }));
  for (const [constraints, nodes, distinctRacks] of [
    [["apart per rack"], 2, 2],
    [["apart", "near per rack"], 2, 1],
  ]) {
    const { sim } = borrowed({ nodes: racks });
    const gang = sim.submit({ queue: "a", gang: true, count: 2, resources: cores(3), constraints });
    sim.advance(5);
    const places = new Set(sim.placesOf(gang));
    expect([places.size, new Set([...places].map((name) => name > "node-2")).size]).toEqual([nodes, distinctRacks]);
    sim.submit({ queue: "a", gang: true, count: 5, constraints: ["apart"] });
    sim.advance(30);
    expect(victimsOf(sim)).toHaveLength(6);
  }
});

test("a member costs its whole gang, so an older lone task goes first, and a gang's capacity is used before more is taken", () => {
  const sim = scheduling({ nodes: nodesOf(2, 4), queues: halves() });
  const lone = sim.submit({ queue: "b", count: 2 });
  sim.advance(20);
  const gang = sim.submit({ queue: "b", gang: true, count: 6 });
  sim.advance(20);
  sim.submit({ queue: "a" });
  sim.advance(5);
  expect([sim.running(lone), sim.running(gang)]).toEqual([1, 6]);
  const more = sim.submit({ queue: "a", count: 3 });
  sim.advance(5);
  expect([sim.running(more), sim.running(gang), sim.job(gang).state]).toEqual([3, 0, "pending"]);
});

test("a parent's guarantee goes to its busy child, and a sibling gets its own back below the parent's maximum", () => {
  const { sim } = borrowed({ queues: "queues: {a: {maximum: 50%, queues: {x: {}, y: {}}}, b: {}}" });
  const busy = sim.submit({ queue: "x", count: 100 });
  sim.advance(5);
  expect(sim.running(busy)).toBe(16);
  const sibling = sim.submit({ queue: "y", count: 100 });
  sim.advance(5);
  expect([sim.running(busy), sim.running(sibling), victimsOf(sim).length]).toEqual([8, 8, 24]);
});

test.each(["targeted", "proportional"])("under %s, work on another partition's idle nodes goes first", (policy) => {
  const shares = "{partitions: {x: {capacity: 50%}}}";
  const queues = `partitions: {x: {exclusive: false}}\n${halves(`{policy: ${policy}, naturalTerminationFactor: 1, totalPerRound: 1}`, shares, shares)}`;
  const sim = scheduling({ nodes: [cores(1), { resources: cores(8), partition: "x" }], queues });
  const guest = sim.submit({ queue: "b", count: 5 });
  sim.advance(60);
  const own = sim.submit({ queue: "b", count: 4, partition: "x" });
  sim.advance(5);
  const owner = sim.submit({ queue: "a", count: 3, partition: "x" });
  sim.advance(10);
  expect([guest, own, owner].map(sim.running)).toEqual([2, 4, 3]);
});

test("proportional takes a damped part each round, and does not add to it while the grace runs", () => {
  const { sim } = borrowed({ nodes: nodesOf(4, 25), queues: halves("{policy: proportional}"), stubborn: true });
  const owner = sim.submit({ queue: "a", count: 50 });
  sim.advance(15);
  expect([victimsOf(sim).length, sim.running(owner)]).toEqual([2, 0]);
  // It stops once the borrower is in the dead zone, at 55 or below.
  sim.advance(480);
  expect([victimsOf(sim).length, sim.running(owner)]).toEqual([46, 46]);
});

test.each(["targeted", "proportional"])(
  "under %s, a master's notice is withdrawn if the demand goes, and else runs out",
  (policy) => {
    const sim = scheduling({
      nodes: [cores(4)],
      queues: halves(`{policy: ${policy}, naturalTerminationFactor: 1, totalPerRound: 1}`),
    });
    const master = masterIn(sim, "b", 4);
    const owner = sim.submit({ queue: "a", count: 2 });
    sim.advance(5);
    expect([master.wanted(), plan(sim).counts.warned]).toEqual([2, 2]);
    sim.cancel(owner);
    sim.advance(30);
    expect([master.wanted(), plan(sim).counts.warned, sim.running(master.id)]).toEqual([0, 0, 4]);
    const patient = sim.submit({ queue: "a", count: 2 });
    sim.advance(14);
    expect(sim.running(master.id)).toBe(4);
    sim.advance(6);
    expect([sim.running(master.id), sim.running(patient)]).toEqual([2, 2]);
  },
);

test("observing only, the plan names victims and nothing is taken", () => {
  const { sim, borrower } = borrowed({ queues: halves("{observeOnly: true}") });
  const owner = sim.submit({ queue: "a", count: 3 });
  sim.advance(60);
  expect(plan(sim).victims).toMatchObject(
    Array(3).fill({ job: borrower, user: "bo", forJob: owner, forQueue: "root.a" }),
  );
  expect(victimsOf(sim)).toEqual([]);
  sim.applyQueues(halves());
  sim.advance(2);
  expect(sim.running(owner)).toBe(3);
});
