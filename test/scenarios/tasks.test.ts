import { expect, test } from "vitest";
import { simulatedCommand } from "../simulation/machine.ts";
import { simulate } from "../support/simulate.ts";

const NODE = "memory=8Gi,vcores=8";
const by = { user: "ana", groups: [], role: "user" };
const call = (sim, method, id, more) => sim.cluster.ask(sim.cluster.layout.jobShard(id), method, { id, by, ...more });
const change = (sim, id, wanted) => call(sim, "job.change", id, { change: wanted });
const indexOf = (run) => Number(run.launch.env.HEDDLE_TASK_INDEX);
const startsOf = (sim, id) => sim.runsOf(id).map((run) => Math.floor(sim.secondsAt(run.startedAt)));
const live = (sim, id) => sim.runsOf(id).filter((run) => !run.end);
const takeOver = (sim) => sim.cluster.startManager("manager", true);

test("an array runs its own indices, no more at once than its throttle, across a takeover", () => {
  const sim = simulate({ nodes: [NODE] });
  const id = sim.submit({ array: "1-9:2,20%2", seconds: 10 });
  sim.advance(5);
  takeOver(sim);
  sim.advance(2);
  expect(sim.job(id).waiting).toMatchObject([{ code: "throttled" }]);
  sim.advance(30);
  expect(sim.runsOf(id).map(indexOf)).toEqual([1, 3, 5, 7, 9, 20]);
  expect(startsOf(sim, id)).toEqual([0, 0, 10, 10, 20, 20]);
});

test("retries back off, outlive a takeover, and end in the task's own code", () => {
  const sim = simulate({ nodes: [NODE] });
  const id = sim.submit({ retries: 3, retryDelay: "10s", seconds: 0, exitCode: 7 });
  sim.advance(15);
  expect(sim.job(id)).toMatchObject({ state: "pending", waiting: [{ code: "delayed" }] });
  takeOver(sim);
  sim.advance(100);
  expect(startsOf(sim, id)).toEqual([0, 10, 30, 70]);
  expect(sim.job(id)).toMatchObject({ state: "failed", exitCode: 7, retries: 3, tasks: { failed: 1 } });
});

test("a job leaves a node on which it keeps failing", () => {
  const sim = simulate({ nodes: [NODE, NODE] });
  const id = sim.submit({ retries: 2, seconds: 0, exitCode: 1 });
  sim.advance(10);
  const [first, , third] = sim.runsOf(id).map((run) => run.machine.name);
  expect(third).not.toBe(first);
});

test("a task has all of its time limit, and running out of it is a failure whatever its code", () => {
  const sim = simulate({ nodes: [NODE] });
  const [inTime, late] = [59.9, 61].map((seconds) => sim.submit({ timeLimit: "60s", seconds }));
  sim.advance(70);
  expect(sim.job(inTime).state).toBe("succeeded");
  expect(sim.job(late)).toMatchObject({ state: "failed", exitCode: 124 });
  const [run] = sim.runsOf(late);
  expect(run.end.at - run.startedAt).toBe(60_000);
});

for (const when of ["before", "after"]) {
  test(`dependencies that are submitted ${when} the end hold on every shard, through takeovers`, () => {
    const sim = simulate({ nodes: ["memory=64Gi,vcores=64"], shardCount: 3 });
    const [good, bad] = [0, 1].map((exitCode) => sim.submit({ seconds: 20, exitCode }));
    if (when === "after") sim.advance(30);
    takeOver(sim);
    const table = [
      [`${good}`, "succeeded"],
      [`failure:${good}`, "cancelled"],
      [`success:${bad}`, "cancelled"],
      [`failure:${bad}`, "succeeded"],
      [`any:${good}:${bad}`, "succeeded"],
      [`${good},${bad}`, "cancelled"],
    ];
    const jobs = [...table, ...table].map(([after, state]) => ({ id: sim.submit({ after, seconds: 1 }), state }));
    const last = sim.submit({ after: jobs[1].id });
    takeOver(sim);
    sim.advance(30);
    expect(jobs.map(({ id }) => sim.job(id).state)).toEqual(jobs.map(({ state }) => state));
    expect(Math.min(...jobs.flatMap(({ id }) => startsOf(sim, id)))).toBeGreaterThanOrEqual(20);
    expect(sim.job(last).message).toMatch(/dependency can no longer be met/);
  });
}

test("scenario 4: a job that misses its start deadline fails with its last reason, and never launches", () => {
  const sim = simulate({ nodes: [NODE] });
  sim.submit({ resources: "memory=8Gi", seconds: 300 });
  const id = sim.submit({ startDeadline: "60s" });
  sim.advance(400);
  const job = sim.job(id);
  expect(job).toMatchObject({ state: "failed", message: expect.stringMatching(/did not start within 1m: .*memory/) });
  expect(Math.floor(sim.secondsAt(job.endedAt))).toBe(60);
  expect(sim.runsOf(id)).toEqual([]);
});

test("a lifetime ends a job, and can be made longer", () => {
  const sim = simulate({ nodes: [NODE] });
  const id = sim.submit({ lifetime: "60s", retries: 5 });
  change(sim, id, { deadline: sim.job(id).submittedAt + 90_000 });
  takeOver(sim);
  sim.advance(80);
  expect(sim.job(id).state).toBe("running");
  sim.advance(20);
  expect(sim.job(id)).toMatchObject({ state: "failed", message: "its lifetime of 1m30s ran out" });
});

test("a held job lets its tasks finish and starts no others; only its owner may release it", () => {
  const sim = simulate({ nodes: [NODE] });
  const id = sim.submit({ count: 10, seconds: 10 });
  sim.advance(1);
  change(sim, id, { held: true });
  sim.advance(60);
  expect(sim.job(id)).toMatchObject({ tasks: { succeeded: 8, pending: 2 }, waiting: [{ code: "held" }] });
  expect(() => call(sim, "job.change", id, { by: { ...by, user: "bo" }, change: { held: false } })).toThrow("ana");
  change(sim, id, { held: false });
  sim.advance(11);
  expect(sim.job(id).state).toBe("succeeded");
});

test("a service restarts, and follows its count down to none and up again", () => {
  const sim = simulate({ nodes: [NODE] });
  const id = sim.submit({ service: true, count: 3, seconds: 100, stubborn: true });
  sim.advance(110);
  expect(sim.runsOf(id)).toHaveLength(6);
  // The second change comes while the tasks that the first dropped are still stopping.
  for (const counts of [[1, 4], [0], [2]]) {
    for (const main of counts) change(sim, id, { counts: { main } });
    sim.advance(10);
    expect(live(sim, id).map(indexOf).sort()).toEqual([...Array(counts.at(-1)).keys()]);
  }
  sim.cancel(id);
  sim.advance(10);
  expect(sim.job(id).state).toBe("cancelled");
});

test("a job moves with its containers, and a refused move changes nothing", () => {
  const sim = simulate({ nodes: [NODE], queues: "queues: { a: { capacity: 50% }, b: { capacity: 50% } }" });
  const id = sim.submit({ queue: "a", count: 2 });
  expect(() => change(sim, id, { queue: "c", held: true })).toThrow(/no queue/);
  expect(change(sim, id, { queue: "b", priority: 5 }).job).toMatchObject({ queue: "root.b", priority: 5 });
  takeOver(sim);
  sim.advance(5);
  expect([sim.queue("root.a").containers, sim.queue("root.b").containers]).toEqual([0, 2]);
  expect(sim.job(id)).toMatchObject({ queue: "root.b", priority: 5 });
});

test("a container grows once there is free capacity, and a repeated signal is sent once", () => {
  const sim = simulate({ nodes: [NODE] });
  sim.submit({ resources: "memory=6Gi", seconds: 30 });
  const id = sim.submit();
  sim.advance(1);
  const [run] = sim.runsOf(id);
  call(sim, "job.resize", id, { container: run.allocation.id, resources: { memory: 4096 } });
  for (const token of ["a", "a", "b"]) call(sim, "job.signal", id, { name: "SIGHUP", token });
  takeOver(sim);
  sim.advance(10);
  expect(run.allocation.resources.memory).toBe(1024);
  sim.advance(30);
  expect(run).toMatchObject({ allocation: { resources: { memory: 4096, vcores: 1 } }, signals: ["SIGHUP", "SIGHUP"] });
  expect(sim.queue("root").used.memory).toBe(4096);
});

test("the members of a gang learn each other's addresses", () => {
  const sim = simulate({ nodes: ["memory=8Gi,vcores=2", "memory=8Gi,vcores=2"] });
  const command = simulatedCommand(10_000);
  const ps = { command: simulatedCommand(1e9), service: true };
  const id = sim.submit({ gang: true, groups: { chief: { command }, worker: { command, count: 2 }, ps } });
  sim.advance(20);
  const envs = sim.runsOf(id).map((run) => ({ ...run.launch.env, node: run.machine.name }));
  envs.sort((a, b) => a.RANK - b.RANK);
  const peers = envs.map((env) => `${env.node}:${env.HEDDLE_PORT}`);
  expect(new Set([...peers, `${envs[0].node}:${envs[0].MASTER_PORT}`]).size).toBe(5);
  for (const env of envs)
    expect(env).toMatchObject({ HEDDLE_PEERS: peers.join(), MASTER_ADDR: envs[0].node, WORLD_SIZE: "4" });
  expect(JSON.parse(envs[2].TF_CONFIG)).toEqual({
    cluster: { chief: [peers[0]], worker: [peers[1], peers[2]], ps: [peers[3]] },
    task: { type: "worker", index: 1 },
  });
  expect(sim.job(id).state).toBe("succeeded");
});

test("a member's failure stops the whole gang and uses one retry", () => {
  const sim = simulate({ nodes: [NODE] });
  const groups = {
    quick: { command: simulatedCommand(1000) },
    bad: { command: simulatedCommand(5000, { exitCode: 3 }) },
    slow: { command: simulatedCommand(60_000), count: 2 },
  };
  const id = sim.submit({ gang: true, retries: 1, groups });
  sim.advance(30);
  expect(startsOf(sim, id)).toEqual([0, 0, 0, 0, 6, 6, 6, 6]);
  expect(sim.job(id)).toMatchObject({ state: "failed", exitCode: 3, tasks: { succeeded: 1, failed: 1, cancelled: 2 } });
});

test("a gang that loses a node or is preempted starts again as a whole, and uses no retry", () => {
  const queues = "preemption: { grace: 2s }\nqueues: { a: { capacity: 50% }, b: { capacity: 50% } }";
  const sim = simulate({ nodes: [NODE, NODE], queues });
  const id = sim.submit({ queue: "a", gang: true, count: 12, seconds: 200 });
  sim.advance(5);
  sim.cluster.machines.get("node-1").reboot();
  sim.advance(5);
  expect([sim.runsOf(id).length, sim.running(id)]).toEqual([24, 12]);
  const other = sim.submit({ queue: "b", count: 6, seconds: 60 });
  sim.advance(40);
  expect([sim.running(id), sim.running(other)]).toEqual([0, 6]);
  sim.advance(300);
  const job = sim.job(id);
  expect(job).toMatchObject({ state: "succeeded", preemptions: 1, tasks: { succeeded: 12 } });
  expect(job.events.find(({ kind }) => kind === "preempted").byJob).toBe(other);
});

test("a gang's members are shown with their ports, also after a takeover", () => {
  const sim = simulate({ nodes: [NODE] });
  const id = sim.submit({ gang: true, count: 2 });
  sim.advance(1);
  takeOver(sim);
  sim.advance(5);
  const given = sim.runsOf(id).map((run) => ({ task: indexOf(run), port: Number(run.launch.env.HEDDLE_PORT) }));
  expect(given).toHaveLength(2);
  expect(call(sim, "job.details", id).job.activity).toEqual(
    expect.arrayContaining(given.map((member) => expect.objectContaining(member))),
  );
});
