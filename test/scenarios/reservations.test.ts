import { expect, test } from "vitest";
import { ADMINISTRATOR, scheduling } from "../support/scheduling.ts";

const ANA = { user: "ana", groups: [], role: "user" };
const BO = { ...ANA, user: "bo" };

/** Two nodes of four cores. The plan is half of them. */
function planned(reservable = "true") {
  const sim = scheduling({
    nodes: Array(2).fill("memory=4Gi,vcores=4"),
    queues: `preemption: {grace: 5s}\nqueues: {plan: {reservable: ${reservable}}, other: {}}`,
  });
  const origin = sim.cluster.clock.now();
  const ask = (method, request) => sim.cluster.ask("control", method, request);
  let keys = 0;
  const requestOf = (start, seconds, count, more = {}) => ({
    ...{ startAt: origin + start * 1000, combine: "all", ...more },
    stages: [{ resources: { memory: 1024, vcores: 1 }, count, gang: count, durationMs: seconds * 1000 }],
  });
  return {
    ...sim,
    ask,
    reserve: (start, seconds, count, { by = ANA, key = `${++keys}`, ...more } = {}) =>
      ask("reservation.create", { by, user: by.user, key, request: requestOf(start, seconds, count, more) }).id,
    update: (id, start, seconds, count, by = ANA) =>
      ask("reservation.update", { name: `${id}`, by, key: `${++keys}`, request: requestOf(start, seconds, count) }),
    get: (id) => ask("reservation.get", { name: `${id}`, by: ANA }),
    into: (id, job) => sim.submit({ queue: "plan", reservation: `${id}`, ...job }),
  };
}

test.each([false, true])(
  "a reservation takes its capacity on time from stubborn work, and gives it back (gang: %s)",
  (gang) => {
    const sim = planned();
    const [ordinary, other] = ["plan", "other"].map((queue) => sim.submit({ queue, count: 10, stubborn: true }));
    const id = sim.reserve(30, 60, 3);
    const job = sim.into(id, { count: 3, gang, seconds: 60 });
    sim.advance(20);
    expect([sim.running(ordinary), sim.running(other), sim.why(job)[0].message]).toEqual([
      4,
      4,
      expect.stringMatching(/waits for reservation 1, which starts in/),
    ]);
    sim.advance(20);
    expect([sim.startOf(job), sim.running(job), sim.running(ordinary), sim.running(other)]).toEqual([30, 3, 1, 4]);
    expect(JSON.stringify(sim.job(ordinary).events)).toContain("reservation 1 in root.plan was due");
    sim.advance(60);
    expect([sim.running(ordinary), sim.get(id).state]).toEqual([4, "ended"]);
  },
);

test("nothing starts before its reservation, unused capacity is lent, and a job that outlives it loses the guarantee", () => {
  const sim = planned();
  const id = sim.reserve(10, 60, 4);
  const early = sim.into(id, { seconds: 1 });
  sim.advance(15);
  expect(sim.startOf(early)).toBe(10);
  const ordinary = sim.submit({ queue: "plan", count: 8 });
  sim.advance(5);
  expect(sim.running(ordinary)).toBe(8);
  const late = sim.into(id, { count: 4 });
  sim.advance(5);
  const other = sim.submit({ queue: "other", count: 2 });
  sim.advance(5);
  expect([late, ordinary, other].map(sim.running)).toEqual([4, 2, 2]);
  sim.advance(60);
  sim.submit({ queue: "other", count: 2 });
  sim.advance(5);
  expect(sim.running(late) + sim.running(ordinary)).toBe(4);
  expect(sim.queue("root.plan.(unreserved)")).toBeUndefined();
});

test("a recurring reservation survives a new manager, and its jobs wait for each time", () => {
  const sim = planned();
  const id = sim.reserve(10, 10, 2, { periodMs: 60_000 });
  sim.advance(30);
  sim.cluster.startManager("manager", true);
  sim.advance(5);
  const job = sim.into(id, { seconds: 1 });
  sim.advance(60);
  expect([sim.startOf(job), sim.get(id).state]).toEqual([70, "scheduled"]);
});

test("a repeated call books once, a refused update changes nothing, and only the owner changes or uses it", () => {
  const sim = planned();
  const id = sim.reserve(10, 60, 3, { key: "same" });
  expect(sim.reserve(10, 60, 3, { key: "same" })).toBe(id);
  expect(() => sim.reserve(20, 10, 2)).toThrow(/no free capacity .* the earliest window that fits is/);
  const before = sim.get(id);
  expect(() => sim.update(id, 10, 60, 5)).toThrow(/the queue is guaranteed 4/);
  expect(() => sim.update(id, 10, 60, 1, BO)).toThrow(/belongs to ana/);
  expect(() => sim.ask("reservation.use", { name: `${id}`, user: "bo" })).toThrow(/belongs to ana/);
  expect(sim.get(id)).toEqual(before);
  sim.advance(30);
  expect(sim.update(id, 10, 90, 4)).toMatchObject({
    state: "active",
    startAt: before.startAt,
    endAt: before.endAt + 30_000,
  });
  sim.ask("reservation.delete", { name: `${id}`, by: ADMINISTRATOR });
  expect(sim.get(sim.reserve(40, 10, 4, { by: BO })).state).toBe("scheduled");
});

test("when the cluster shrinks the newest is dropped and says why, and it returns with the capacity", () => {
  const sim = planned();
  const ids = [sim.reserve(600, 60, 2), sim.reserve(600, 60, 2)];
  sim.configure("node-2", { capacity: { memory: 1024, vcores: 1 } });
  sim.advance(5);
  expect(ids.map(sim.get)).toMatchObject([
    { state: "scheduled" },
    { state: "dropped", note: expect.stringMatching(/guarantee fell to memory=2.5Gi/) },
  ]);
  sim.addNode("memory=4Gi,vcores=4");
  sim.advance(5);
  expect(sim.get(ids[1])).toMatchObject({ state: "scheduled", note: expect.stringMatching(/^restored/) });
});

test.each(["{reservable: true}", "{reservable: true, partitions: {fast: {capacity: 50%}}}"])(
  "a reservation is guaranteed only on nodes without a label (plan: %s)",
  (plan) => {
    const sim = planned();
    const other = plan.includes("fast") ? "{partitions: {fast: {capacity: 50%}}}" : "{}";
    sim.applyQueues(`queues: {plan: ${plan}, other: ${other}}`);
    sim.addNode("memory=8Gi,vcores=8");
    sim.advance(1);
    sim.configure("node-3", { partition: "fast" });
    sim.reserve(10, 60, 4);
    sim.advance(15);
    const vcoresOf = (leaf) => sim.queue(`root.plan.${leaf}`).partitions.map(({ guaranteed }) => guaranteed.vcores);
    expect(["reservation-1", "(unreserved)"].map(vcoresOf)).toEqual([
      [4, 0],
      [0, 4],
    ]);
  },
);

test("a drained node cannot be booked, and what was booked on it is dropped only once the drain has lasted", () => {
  const sim = planned();
  const id = sim.reserve(600, 60, 3);
  sim.configure("node-2", { drain: { reason: "new disks" } });
  sim.advance(30);
  expect(() => sim.reserve(900, 60, 3)).toThrow(/the queue is guaranteed 2/);
  expect(sim.get(id).state).toBe("scheduled");
  sim.advance(40);
  expect(sim.get(id).state).toBe("dropped");
  sim.configure("node-2", { drain: null });
  sim.advance(5);
  expect([sim.get(id).state, sim.get(sim.reserve(900, 60, 3)).state]).toEqual(["scheduled", "scheduled"]);
});

test("the leaves below a reservable queue count their jobs, also after a takeover", () => {
  const sim = planned();
  const [now, later] = [sim.reserve(5, 600, 2), sim.reserve(900, 60, 2)];
  sim.advance(10);
  for (const id of [now, now, later]) sim.into(id);
  sim.submit({ queue: "plan" });
  sim.advance(1);
  const counts = () =>
    Object.fromEntries(
      sim.ask("queues.list", {}).queues.map(({ path, runningJobs, pendingJobs }) => [path, [runningJobs, pendingJobs]]),
    );
  const expected = {
    "root.plan": [3, 1],
    "root.plan.reservation-1": [2, 0],
    "root.plan.(not-started)": [0, 1],
    "root.plan.(unreserved)": [1, 0],
  };
  expect(counts()).toMatchObject(expected);
  sim.cluster.startManager("manager", true);
  sim.advance(10);
  expect(counts()).toMatchObject(expected);
});
