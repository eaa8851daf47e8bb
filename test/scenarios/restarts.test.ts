import { expect, test, vi } from "vitest";
import { toJobSpec } from "../../src/formats/job-file/job-file.ts";
import { simulatedCommand } from "../simulation/machine.ts";
import { simulate } from "../support/simulate.ts";

const NODE = "memory=8Gi,vcores=8";
const by = { user: "ana", groups: [], role: "user" };
const LOST = { reason: "lost", message: "its supervisor was killed" };
const PREEMPTED = { reason: "preempted", message: "another job needed the node" };
const KINDS = {
  "a task": {},
  "a service": { service: true },
  "a gang": { gang: true, count: 2 },
  "a master": { master: {} },
};

let tokens = 0;
const call = (sim, method, id, more) =>
  sim.cluster.ask(sim.cluster.layout.jobShard(id), method, { id, by, token: `token-${++tokens}`, ...more });
const takeOver = (sim) => sim.cluster.startManager("manager", true);
const indexOf = (run) => Number(run.launch.env.HEDDLE_TASK_INDEX);
const firstTaskRuns = (sim, id) => sim.runsOf(id).filter((run) => indexOf(run) === 0);
const startsOf = (sim, id) => firstTaskRuns(sim, id).map((run) => Math.floor(sim.secondsAt(run.startedAt)));
const eventsOf = (sim, id, kind) => sim.job(id).events.filter((event) => event.kind === kind);
const endRun = (sim, run, end) => run.machine.end(run, { ...end, at: sim.cluster.clock.now() });
const applicationOf = (sim, id) => sim.cluster.actors.get(sim.cluster.layout.jobShard(id)).live.get(id);

/** `restarts` of each ended container of the job's task 0. */
function restartsOf(sim, id) {
  const containers = sim.cluster.history().flatMap((entry) => entry.containers ?? []);
  return containers.filter(({ job, task }) => job === id && task === 0).map(({ restarts = 0 }) => restarts);
}

/** Every run of a task 0 ends like this, a moment after its start. */
function endEveryRun(sim, end) {
  const started = (run) => indexOf(run) === 0 && sim.cluster.clock.after(10, () => endRun(sim, run, end));
  sim.cluster.witnesses.push({ started });
}

/** The node returns every container until `mend` is called. */
function breakNode(sim, name) {
  const machine = sim.cluster.machines.get(name);
  const end = { reason: "returned", nodeFault: true, message: "its disk is full" };
  const start = vi.spyOn(machine, "start").mockImplementation(({ id }) => {
    machine.tell((events) => events.ended(id, { ...end, at: sim.cluster.clock.now() }));
  });
  return { tries: () => start.mock.calls.length, mend: () => start.mockRestore() };
}

function submitWithoutRequeue(sim, file) {
  const spec = { ...toJobSpec({ command: simulatedCommand(3_600_000), ...file }), requeue: false };
  const key = `key-${++tokens}`;
  const submission = { user: "ana", spec, key, fingerprint: key, keepKeyMs: 1000 };
  return sim.cluster.ask(sim.cluster.layout.submissionShard("ana", key), "job.submit", submission).id;
}

for (const [kind, file] of Object.entries(KINDS)) {
  test(`${kind} that keeps killing its supervisor backs off, and fails at the limit, across a takeover`, () => {
    const sim = simulate({ nodes: [NODE] });
    endEveryRun(sim, LOST);
    const id = sim.submit(file);
    sim.advance(4);
    expect(sim.job(id).waiting).toMatchObject([{ code: "delayed" }]);
    takeOver(sim);
    sim.advance(600);
    expect(startsOf(sim, id)).toEqual([0, 0, 1, 3, 7]);
    expect(restartsOf(sim, id)).toEqual([0, 1, 2, 3, 4]);
    const message = expect.stringMatching(/its supervisor was killed; it was lost 5 times/);
    expect(sim.job(id)).toMatchObject({ state: "failed", exitCode: 1, message });
  });

  test(`${kind} that is preempted again and again backs off, and is never given up`, () => {
    const sim = simulate({ nodes: [NODE] });
    endEveryRun(sim, PREEMPTED);
    const id = sim.submit(file);
    sim.advance(130);
    expect(startsOf(sim, id)).toEqual([0, 0, 1, 3, 7, 15, 31, 61, 91, 121]);
    expect(sim.job(id).state).toBe("pending");
  });

  test(`${kind} waits out a faulty node, says why once, and runs when the node is mended`, () => {
    const sim = simulate({ nodes: [NODE] });
    const node = breakNode(sim, "node-1");
    const id = submitWithoutRequeue(sim, file);
    sim.advance(600);
    expect(node.tries()).toBeLessThan(30 * (file.count ?? 1));
    expect(sim.job(id).waiting[0].message).toBe("node-1 cannot run its tasks: its disk is full");
    expect(sim.job(id).events.map((event) => event.kind)).toEqual(["submitted", "started", "avoiding"]);
    node.mend();
    sim.advance(31);
    expect(sim.running(id)).toBe(file.count ?? 1);
    expect([...applicationOf(sim, id).containers.values()][0].restarts).toBeUndefined();
  });

  test(`${kind} that forbids requeueing fails with the cause of its interruption`, () => {
    const sim = simulate({ nodes: [NODE] });
    endEveryRun(sim, PREEMPTED);
    const id = submitWithoutRequeue(sim, file);
    expect(() => call(sim, "job.requeue", id)).toThrow("forbids requeueing");
    sim.advance(60);
    expect(startsOf(sim, id)).toEqual([0]);
    const message = expect.stringMatching(/another job needed the node; .*forbids requeueing/);
    expect(sim.job(id)).toMatchObject({ state: "failed", message });
    expect(eventsOf(sim, id, "requeued")).toEqual([]);
  });

  test(`${kind} can be requeued any number of times, at once and once for each call`, () => {
    const sim = simulate({ nodes: [NODE] });
    const id = sim.submit(file);
    for (const token of ["a", "a", "b", "c", "d", "e", "f"]) {
      sim.advance(1);
      call(sim, "job.requeue", id, { token });
    }
    sim.advance(1);
    expect(startsOf(sim, id)).toEqual([0, 1, 3, 4, 5, 6, 7]);
    expect(restartsOf(sim, id)).toEqual([0, 1, 2, 3, 4, 5]);
    expect(sim.job(id)).toMatchObject({ state: "running", preemptions: 0 });
    expect(sim.job(id).retries).toBeUndefined();
  });
}

test("a task that keeps crashing its node fails, and the rest of its array succeeds", () => {
  const sim = simulate({ nodes: [NODE] });
  const reboot = ({ machine }) => {
    machine.reboot();
    sim.cluster.startAgent(machine);
  };
  sim.cluster.witnesses.push({
    started: (run) => indexOf(run) === 0 && sim.cluster.clock.after(5000, () => reboot(run)),
  });
  const id = sim.submit({ array: "0-2%1", seconds: 10 });
  sim.advance(300);
  expect(firstTaskRuns(sim, id)).toHaveLength(5);
  expect(sim.job(id)).toMatchObject({ state: "failed", tasks: { succeeded: 2, failed: 1 } });
});

test("retries and interruptions are both restarts, and only failures use retries", () => {
  const sim = simulate({ nodes: [NODE] });
  const id = sim.submit({ retries: 1, seconds: 10, exitCode: 3 });
  for (const [seconds, end] of [
    [1, LOST],
    [15, PREEMPTED],
  ]) {
    sim.advance(seconds);
    endRun(sim, sim.runs.at(-1), end);
  }
  sim.advance(60);
  expect(restartsOf(sim, id)).toEqual([0, 1, 2, 3]);
  expect(sim.runs.map((run) => run.launch.env.HEDDLE_ATTEMPT)).toEqual(["1", "1", "2", "2"]);
  expect(sim.job(id)).toMatchObject({ state: "failed", exitCode: 3, retries: 1 });
});

test("an array finishes as soon on the good half of a cluster as if the faulty half were not there", () => {
  const sim = simulate({ nodes: Array(8).fill(NODE) });
  for (const number of [1, 3, 5, 7]) breakNode(sim, `node-${number}`);
  const id = sim.submit({ count: 640, seconds: 10 });
  sim.advance(205);
  expect(sim.job(id)).toMatchObject({ state: "succeeded", tasks: { succeeded: 640 } });
  expect(eventsOf(sim, id, "avoiding")).toHaveLength(4);
});

test("a big array does not pour through a cluster of faulty nodes", () => {
  const sim = simulate({ nodes: [NODE] });
  const node = breakNode(sim, "node-1");
  sim.submit({ count: 100_000 });
  sim.advance(300);
  expect(node.tries()).toBeLessThan(8 * 30);
});

test("single tasks are cancelled whether they run, wait or back off, and the job is then no success", () => {
  const sim = simulate({ nodes: [NODE] });
  const id = sim.submit({ array: "10-50:10%2", seconds: 20, retries: 1, retryDelay: "1h" });
  const [onSuccess, onAny] = [`${id}`, `any:${id}`].map((after) => sim.submit({ after, seconds: 1 }));
  sim.advance(1);
  endRun(sim, sim.runs[0], { reason: "exited", exitCode: 1 });
  sim.advance(1);
  for (const task of [10, 20, 50, 50]) call(sim, "job.cancelTask", id, { task });
  expect(() => call(sim, "job.cancelTask", id, { task: 15 })).toThrow("has no task 15");
  expect(() => call(sim, "job.cancelTask", id, { task: 30, by: { ...by, user: "bo" } })).toThrow("belongs to ana");
  takeOver(sim);
  sim.advance(5);
  expect(() => call(sim, "job.requeue", id, { task: 20 })).toThrow("has ended (cancelled)");
  sim.advance(60);
  expect(sim.runsOf(id).map(indexOf)).toEqual([10, 20, 30, 40]);
  const message = "task 10 was cancelled by ana";
  expect(sim.job(id)).toMatchObject({
    state: "cancelled",
    exitCode: 143,
    message,
    tasks: { succeeded: 2, cancelled: 3 },
  });
  expect([sim.job(onSuccess).state, sim.job(onAny).state]).toEqual(["cancelled", "succeeded"]);
});

test("a task that is cancelled while it is being requeued does not run again", () => {
  const sim = simulate({ nodes: [NODE] });
  const id = sim.submit({ count: 2, stubborn: true });
  sim.advance(1);
  call(sim, "job.requeue", id, { task: 1 });
  call(sim, "job.cancelTask", id, { task: 1 });
  takeOver(sim);
  sim.advance(30);
  expect(sim.runsOf(id)).toHaveLength(2);
  expect(sim.job(id).tasks).toMatchObject({ running: 1, cancelled: 1, pending: 0 });
});

test("a part of a gang or of a master's job is neither cancelled nor requeued, nor is a task that waits requeued", () => {
  const sim = simulate({ nodes: [NODE] });
  const [gang, master, held] = [KINDS["a gang"], KINDS["a master"], { hold: true }].map((file) => sim.submit(file));
  sim.advance(1);
  for (const method of ["job.cancelTask", "job.requeue"]) {
    expect(() => call(sim, method, gang, { task: 0 })).toThrow("is a gang");
    expect(() => call(sim, method, master, { task: 0 })).toThrow("has a master");
  }
  expect(() => call(sim, "job.requeue", held)).toThrow("nothing of it runs");
  expect(() => call(sim, "job.requeue", held, { task: 0 })).toThrow("waiting to run already");
});

test("each distinct notice is one event, up to a bound, also when it comes with the end", () => {
  const sim = simulate({ nodes: [NODE] });
  const id = sim.submit({ count: 2 });
  sim.advance(1);
  const tell = (notice, end) => {
    const status = { kind: "status", allocation: sim.runs[0].allocation, notice, end };
    sim.cluster.actors.get(sim.cluster.layout.jobShard(id)).received("nodes-0", status);
  };
  tell("no such directory");
  sim.job(id);
  takeOver(sim);
  sim.advance(2);
  tell("no such directory");
  tell("limit lowered", { reason: "exited", exitCode: 0, at: sim.cluster.clock.now() });
  expect(eventsOf(sim, id, "notice").map(({ message }) => message)).toEqual(["no such directory", "limit lowered"]);
  sim.runs.shift();
  for (let count = 0; count < 100; count++) tell(`notice ${count}`);
  expect(eventsOf(sim, id, "notice")).toHaveLength(10);
});
