import { expect, test } from "vitest";
import { before } from "../faults/scheduling-judge.ts";
import { simulatedCommand } from "../simulation/machine.ts";
import { driveScheduler } from "../support/scheduler-driver.ts";
import { simulate } from "../support/simulate.ts";

const NODE = "memory=8Gi,vcores=8";
const ANA = { user: "ana", groups: [], role: "user" };
const call = (sim, method, id, more) =>
  sim.cluster.ask(sim.cluster.layout.jobShard(id), method, { id, by: ANA, ...more });
const setLimit = (sim, id, seconds, more = {}) =>
  call(sim, "job.setTimeLimit", id, { timeLimitMs: seconds * 1000, ...more });
const endsOf = (sim, id) => sim.runsOf(id).map((run) => Math.round(sim.secondsAt(run.end.at)));
const queues = (longest) =>
  `queues: { short: { capacity: 50%, maxRunTime: 2m }, long: { capacity: 50%, maxRunTime: ${longest} } }`;

test("an extension reaches running and later tasks, through a takeover and a restart of the agent", () => {
  const sim = simulate({ nodes: [NODE] });
  const id = sim.submit({ array: "0-1%1", timeLimit: "60s" });
  sim.advance(30);
  expect(setLimit(sim, id, 200).job.timeLimitMs).toBe(200_000);
  sim.advance(5);
  sim.cluster.startManager("manager", true);
  sim.cluster.startAgent(sim.cluster.machines.get("node-1"));
  sim.advance(500);
  expect(endsOf(sim, id)).toEqual([200, 400]);
  expect(sim.job(id)).toMatchObject({ state: "failed", exitCode: 124 });
});

test("a limit can be given to one group that had none, and one that has passed stops the task at once", () => {
  const sim = simulate({ nodes: [NODE] });
  const command = simulatedCommand(100_000, {});
  const id = sim.submit({ groups: { kept: { command }, cut: { command } } });
  sim.advance(30);
  setLimit(sim, id, 10, { group: "cut" });
  sim.advance(100);
  expect(endsOf(sim, id).sort((a, b) => a - b)).toEqual([30, 100]);
});

test("the queue's maximum as it is now bounds an extension, and a move cannot evade it", () => {
  const sim = simulate({ nodes: [NODE], queues: queues("5m") });
  const id = sim.submit({ queue: "long", timeLimit: "60s" });
  sim.advance(1);
  expect(() => setLimit(sim, id, 600)).toThrow("the longest time limit that root.long allows is 5m");
  expect(() => setLimit(sim, id, 100, { group: "nobody" })).toThrow("has no group nobody");
  expect(() => setLimit(sim, id, 100, { by: { ...ANA, user: "bob" } })).toThrow("belongs to ana");
  sim.applyQueues(queues("1h"));
  expect(setLimit(sim, id, 600).job.timeLimitMs).toBe(600_000);
  expect(() => call(sim, "job.change", id, { change: { queue: "short" } })).toThrow("time limit is 10m");
});

test("a job that waits for the task is told its later start", () => {
  const sim = simulate({ nodes: [NODE] });
  const running = sim.submit({ resources: "memory=1Gi,vcores=6", timeLimit: "60s" });
  const waiting = sim.submit({ resources: "memory=1Gi,vcores=8" });
  const estimate = () => {
    sim.advance(1);
    const { reasons } = sim.cluster.ask("scheduler", "scheduler.why", { jobs: [waiting] });
    return Math.round(sim.secondsAt(reasons[0][0].estimatedStart));
  };
  expect(estimate()).toBe(60);
  setLimit(sim, running, 300);
  expect(estimate()).toBe(300);
});

test("a limit that is changed and changed back while the agent is paused ends as it was", () => {
  const sim = simulate({ nodes: [NODE] });
  const id = sim.submit({ timeLimit: "60s" });
  sim.advance(1);
  setLimit(sim, id, 300);
  sim.advance(1);
  sim.cluster.agents.get("node-1").pause(2000);
  setLimit(sim, id, 100);
  sim.advance(0.5);
  setLimit(sim, id, 300);
  sim.advance(400);
  expect(endsOf(sim, id)).toEqual([300]);
});

test.each([
  ["a task", { resources: "memory=1Gi,vcores=6" }],
  ["a gang", { resources: "memory=1Gi,vcores=3", count: 2, gang: true }],
])("the scheduler learns the new limit of %s whose grant was on its way", (_, job) => {
  const sim = simulate({ nodes: [NODE] });
  const id = sim.submit({ ...job, timeLimit: "60s", hold: true });
  const jobs = sim.cluster.actors.get(sim.cluster.layout.jobShard(id));
  before(
    jobs,
    "received",
    (_, { kind }) => kind === "grant" && jobs.live.get(id).setTimeLimit(300_000, undefined, "ana"),
  );
  call(sim, "job.change", id, { change: { held: false } });
  sim.advance(0.1);
  const waiting = sim.submit({ resources: "memory=1Gi,vcores=8" });
  sim.advance(1);
  const { reasons } = sim.cluster.ask("scheduler", "scheduler.why", { jobs: [waiting] });
  expect(Math.round(sim.secondsAt(reasons[0][0].estimatedStart))).toBe(300);
});

test("the scheduler learns a new limit from a shard's report, when the change was lost with the link", () => {
  const scheduler = driveScheduler();
  const resources = { memory: 1024, vcores: 1 };
  const demand = (id, count) => ({
    kind: "demand",
    job: { id, user: "ana", queue: "root.default", submittedAt: id },
    asks: [{ id: 0, resources, count, timeLimitMs: 60_000 }],
    lastGrant: 0,
  });
  const offer = { incarnation: "", capacity: resources, unclaimed: {}, open: true };
  scheduler.send({ kind: "node", name: "node", offer });
  scheduler.report([demand(1, 1), demand(2, 1)]);
  const [granted] = scheduler.settle();
  scheduler.report([demand(1, 0), demand(2, 1), { kind: "holding", allocation: { ...granted, timeLimitMs: 300_000 } }]);
  scheduler.settle();
  expect(scheduler.call("scheduler.why", { jobs: [2] }).reasons[0][0].estimatedStart).toBe(300_000);
});
