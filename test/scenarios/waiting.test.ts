import { describe, expect, test } from "vitest";
import { simulatedCommand } from "../simulation/machine.ts";
import { scheduling } from "../support/scheduling.ts";

const TEN_SLOTS = ["memory=10Gi,vcores=10"];
const NO_PREEMPTION = "preemption: {policy: off}\n";

test("a master that would pass the masters' share says so, and starts when the share is raised", () => {
  const queues = (share) => `calculator: memory\nqueues: {default: {maxMasterShare: ${share}}}`;
  const sim = scheduling({ nodes: ["memory=30Gi,vcores=8"], queues: queues(0.1) });
  sim.submit({ master: {}, resources: "memory=1536" });
  sim.advance(1);
  const late = sim.submit({ master: {}, resources: "memory=2048" });
  expect(sim.why(late)).toMatchObject([
    {
      code: "master-limit",
      message: expect.stringContaining("1536 + 2048 > 3072"),
      remedy: expect.stringMatching(/maxMasterShare .* from 0.1 to 0.12/),
    },
  ]);
  sim.applyQueues(queues(0.2));
  sim.advance(1);
  expect(sim.running(late)).toBe(1);
});

test("a burst of masters leaves capacity for their workers", () => {
  const sim = scheduling({ nodes: ["memory=8Gi,vcores=4", "memory=8Gi,vcores=4"] });
  const jobs = Array.from({ length: 10 }, () => ({ id: sim.submit({ master: {}, seconds: 1e4 }), heard: 0, ended: 0 }));
  const workers = { key: "workers", resources: { memory: 1024, vcores: 1 }, count: 2 };
  const launch = { command: simulatedCommand(5000), env: {} };
  const drive = (job) => {
    if (!job.registered) sim.ask(job.id, "master.register", {});
    const news = sim.ask(job.id, "master.allocate", { heard: job.heard, asks: job.registered ? [] : [workers] });
    Object.assign(job, { registered: true, heard: news.sequence });
    for (const { kind, container } of news.events) {
      if (kind === "granted") sim.ask(job.id, "master.launch", { container: container.id, launch });
      if (kind === "ended" && ++job.ended === 2) sim.ask(job.id, "master.finish", { status: "succeeded" });
    }
  };
  sim.advance(1);
  expect(jobs.filter(({ id }) => sim.running(id))).toHaveLength(4);
  for (let second = 0; second < 400; second += 2) {
    for (const job of jobs) if (job.ended < 2 && sim.running(job.id)) drive(job);
    sim.advance(2);
  }
  expect(jobs.map(({ id }) => sim.job(id).state)).toEqual(jobs.map(() => "succeeded"));
});

test("with no nodes a job says so with its size, and starts when one joins", () => {
  const sim = scheduling({});
  const job = sim.submit({ master: {}, resources: "memory=1408" });
  expect(sim.why(job)).toMatchObject([{ code: "no-nodes", message: expect.stringMatching(/no healthy nodes.*1408/) }]);
  sim.addNode("memory=8Gi,vcores=4");
  sim.advance(2);
  expect([sim.running(job), sim.why(job)]).toEqual([1, []]);
});

test("a job that misses its start deadline fails with its last reason and never launches", () => {
  const sim = scheduling({ nodes: ["memory=8Gi,vcores=8"] });
  sim.submit({ resources: "memory=8Gi", seconds: 300 });
  const job = sim.submit({ startDeadline: "60s" });
  sim.advance(400);
  expect(sim.job(job)).toMatchObject({ state: "failed", message: expect.stringContaining("the cluster is full") });
  expect(sim.secondsAt(sim.job(job).endedAt)).toBeCloseTo(60, 0);
  expect(sim.runsOf(job)).toEqual([]);
});

describe("a small job that comes after a large one", () => {
  const start = (ordering) => {
    const sim = scheduling({ nodes: TEN_SLOTS, queues: `queues: {default: {ordering: ${ordering}}}` });
    const large = sim.submit({ count: 1000, seconds: 60 });
    sim.advance(10);
    const small = sim.submit({ count: 2, seconds: 60 });
    sim.advance(55);
    return { sim, large, small };
  };
  test("starts with the first free slots under fair order", () => {
    const { sim, small } = start("fair");
    expect([sim.startOf(small), sim.running(small)]).toEqual([60, 2]);
  });
  test("is told whom it is behind under FIFO", () => {
    const { sim, large, small } = start("fifo");
    expect(sim.codes(small)).toEqual(["behind", "cluster-full"]);
    expect(sim.why(small)[0].message).toContain(`behind job ${large} `);
  });
  test("goes first under FIFO once its priority is raised", () => {
    const { sim, small } = start("fifo");
    sim.change(small, { priority: 1 });
    sim.advance(60);
    expect(sim.startOf(small)).toBe(120);
  });
});

test.each([
  ["dominant", 2],
  ["memory", 8],
])("with the %s calculator %i run, each recorded with the cores that it asked for", (calculator, running) => {
  const sim = scheduling({
    nodes: ["memory=64Gi,vcores=8"],
    queues: `calculator: ${calculator}\nqueues: {default: {}}`,
  });
  const job = sim.submit({ count: 8, resources: "memory=4Gi,vcores=4" });
  sim.advance(1);
  expect(sim.runsOf(job).map(({ allocation }) => allocation.resources.vcores)).toEqual(Array(running).fill(4));
  expect(sim.nodes()[0]).toMatchObject({ used: { vcores: 4 * running }, capacity: { vcores: 8 } });
});

test("a queue's cap in a partition is measured against that partition", () => {
  const sim = scheduling({
    nodes: ["memory=300Gi,vcores=90", { resources: "memory=100Gi,vcores=10", partition: "x" }],
    queues: "queues: {a: {partitions: {x: {capacity: 50%, maximum: 50%}}}, b: {partitions: {x: {capacity: 50%}}}}",
  });
  sim.submit({ queue: "a", partition: "x", count: 5, resources: "memory=6Gi" });
  sim.advance(1);
  const capped = sim.submit({ queue: "a", partition: "x" });
  const other = sim.submit({ queue: "b", partition: "x" });
  sim.advance(1);
  expect(sim.why(capped)).toMatchObject([
    { code: "queue-maximum", message: "root.a would pass its maximum on partition x: vcores 5 + 1 > 5" },
  ]);
  expect(sim.placesOf(other)).toEqual(["node-2"]);
});

test("every total equals the sum over live containers after each kind of change", () => {
  const sim = scheduling({ nodes: ["memory=16Gi,vcores=8"], queues: "queues: {a: {}, b: {}}" });
  const expectGiB = (a, b) => {
    sim.advance(1);
    const ofUsers = (path) => sim.queue(path).users.reduce((sum, { used }) => sum + used.memory, 0);
    const totals = ["root.a", "root.b", "root"].map((path) => sim.queue(path).used.memory);
    const amounts = [...totals, ofUsers("root.a"), ofUsers("root.b"), sim.nodes()[0].used.memory];
    expect(amounts.map((memory) => memory / 1024)).toEqual([a, b, a + b, a, b, a + b]);
  };
  const submit = (seconds) => sim.submit({ queue: "a", resources: "memory=2Gi", seconds });
  const [exiting, growing] = [submit(3), submit(3600), submit(3600)];
  sim.cancel(submit(3600));
  expectGiB(6, 0);
  sim.advance(3);
  const { allocation } = sim.runsOf(exiting)[0];
  expectGiB(4, 0);
  // An agent that starts again reports all that it knows once more.
  sim.cluster.startAgent(sim.cluster.machines.get(allocation.node));
  expectGiB(4, 0);
  sim.resize(growing, sim.runsOf(growing)[0].allocation.id, "memory=4Gi,vcores=1");
  expectGiB(6, 0);
  sim.change(growing, { queue: "b" });
  expectGiB(2, 4);
  sim.cluster.startManager("manager", true);
  sim.advance(10);
  expectGiB(2, 4);
  sim.cluster.agents.get("node-1").kill();
  sim.advance(700);
  expectGiB(0, 0);
});

describe("users in one queue", () => {
  const cases = [
    { name: "a factor caps one user on an idle cluster", leaf: "userLimitFactor: 1.5", gets: [6] },
    { name: "FIFO alone lets the first take all", leaf: "", gets: [10, 0] },
    { name: "two share equally below a minimum percent", leaf: "minimumUserLimitPercent: 25", gets: [5, 5] },
    { name: "weights divide the queue", leaf: "minimumUserLimitPercent: 10, userWeights: {u0: 4}", gets: [8, 2] },
    { name: "the minimum percent leaves the third out", leaf: "minimumUserLimitPercent: 50", gets: [5, 5, 0], of: 100 },
    { name: "an absolute cap holds for each", leaf: "userMaximum: vcores=3", gets: [3, 3] },
  ];
  test.each(cases)("$name", ({ leaf, gets, of = 40 }) => {
    const queues = `${NO_PREEMPTION}queues: {a: {capacity: ${of}%, ordering: fifo, ${leaf}}, b: {capacity: ${100 - of}%}}`;
    const sim = scheduling({ queues });
    const jobs = gets.map((_, at) => sim.submit({ queue: "a", user: `u${at}`, count: 20 }));
    sim.addNode(TEN_SLOTS[0]);
    sim.advance(2);
    expect(jobs.map(sim.running)).toEqual(gets);
  });

  test("the reason gives the numbers, and its remedy starts the next task", () => {
    const queues = (factor) => `queues: {ml: {capacity: 45%, userLimitFactor: ${factor}}, b: {capacity: 55%}}`;
    const sim = scheduling({ nodes: ["memory=200Gi,vcores=200,gpu=20"], queues: queues(1) });
    const job = sim.submit({ queue: "ml", count: 10, resources: "gpu=1" });
    sim.advance(1);
    expect(sim.why(job)).toEqual([
      {
        code: "user-limit",
        message: "user ana holds 9 of the 9 gpu that one user may hold in root.ml",
        remedy: "raise userLimitFactor of root.ml to 1.12, or wait",
      },
    ]);
    expect(sim.cluster.ask("scheduler", "scheduler.headroom", { job }).headroom).toEqual({
      memory: 81 * 1024,
      vcores: 81,
    });
    sim.applyQueues(queues(1.12));
    sim.advance(1);
    expect(sim.running(job)).toBe(10);
  });

  test("whoever used least goes first, also after a takeover", () => {
    const sim = scheduling({ nodes: ["memory=1Gi,vcores=1"], queues: "queues: {default: {ordering: usage}}" });
    sim.submit({ user: "ana", seconds: 100 });
    sim.submit({ user: "ben", seconds: 20 });
    sim.advance(130);
    sim.submit({ user: "cy", seconds: 30 });
    const [ana, ben] = ["ana", "ben"].map((user) => sim.submit({ user }));
    sim.cluster.startManager("manager", true);
    sim.advance(60);
    expect([sim.running(ana), sim.running(ben)]).toEqual([0, 1]);
    expect(sim.why(ana)[0].code).toBe("cluster-full");
  });
});

test("the shortest time limit goes first, no limit last, and equal ones as submitted", () => {
  const sim = scheduling({ queues: "queues: {default: {ordering: shortest}}" });
  const jobs = [undefined, "2h", "5m", undefined, "5m", "1m"].map((timeLimit) => {
    sim.advance(1);
    return sim.submit({ timeLimit, seconds: 10 });
  });
  sim.addNode("memory=1Gi,vcores=1");
  sim.advance(2);
  expect(sim.why(jobs[0])[0].message).toContain(
    `behind job ${jobs[2]} in root.default, which has a shorter time limit`,
  );
  sim.advance(70);
  const served = jobs.toSorted((a, b) => sim.startOf(a) - sim.startOf(b));
  expect(served.map((job) => jobs.indexOf(job))).toEqual([5, 2, 4, 1, 0, 3]);
});

test("a queue of higher priority gets the capacity first", () => {
  const sim = scheduling({ queues: `${NO_PREEMPTION}queues: {a: {}, b: {priority: 1}}` });
  const jobs = ["a", "b"].map((queue) => sim.submit({ queue, count: 10, resources: "vcores=3" }));
  sim.addNode("memory=10Gi,vcores=15");
  sim.advance(2);
  expect(jobs.map(sim.running)).toEqual([2, 3]);
});

describe("partitions", () => {
  const nodes = ["memory=2Gi,vcores=2", { resources: "memory=2Gi,vcores=2", partition: "x" }];
  test.each([
    [true, ["node-1", "node-1"]],
    [false, ["node-1", "node-1", "node-2"]],
  ])("with exclusive: %s, work without a label runs on %j", (exclusive, places) => {
    const sim = scheduling({ nodes, queues: `partitions: {x: {exclusive: ${exclusive}}}\nqueues: {default: {}}` });
    const job = sim.submit({ count: 3 });
    sim.advance(1);
    expect(sim.placesOf(job)).toEqual(places);
  });

  test("a node's containers move with it to its new partition", () => {
    const sim = scheduling({ nodes });
    sim.submit({ count: 2 });
    sim.advance(1);
    sim.configure("node-1", { partition: "x" });
    sim.advance(1);
    const used = sim.queue("root.default").partitions.map(({ partition, used }) => [partition, used.vcores]);
    expect(Object.fromEntries(used)).toEqual({ "": 0, x: 2 });
  });
});

test("a container grows when its node has the capacity, ahead of new work", () => {
  const sim = scheduling({ nodes: ["memory=4Gi,vcores=4"] });
  const job = sim.submit({});
  sim.submit({ resources: "memory=3Gi", seconds: 20 });
  sim.advance(1);
  const later = sim.submit({ resources: "memory=2Gi" });
  sim.resize(job, sim.runsOf(job)[0].allocation.id, "memory=3Gi,vcores=1");
  sim.advance(1);
  expect(sim.why(job)[0].message).toContain("needs memory=2Gi,vcores=0 more on node-1");
  sim.advance(30);
  expect([sim.job(job).used.memory, sim.running(later)]).toEqual([3072, 0]);
  sim.resize(job, sim.runsOf(job)[0].allocation.id, "memory=1Gi,vcores=1");
  sim.advance(1);
  expect(sim.running(later)).toBe(1);
});

test("use, counts and resource-seconds are summed from users to the root", () => {
  const sim = scheduling({ nodes: TEN_SLOTS, queues: "queues: {ml: {queues: {a: {}, b: {}}}}" });
  sim.submit({ queue: "a", count: 2, seconds: 10 });
  sim.submit({ queue: "b", user: "ben", count: 3 });
  sim.submit({ queue: "b", resources: "vcores=11" });
  sim.advance(20);
  expect(sim.queue("root.ml")).toMatchObject({
    ...{ allocated: 5, released: 2, containers: 3, pendingContainers: 1 },
    ...{ pending: { vcores: 11 }, available: { vcores: 7 }, resourceSeconds: { vcores: 80 } },
  });
});
