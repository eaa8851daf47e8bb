import { describe, expect, test } from "vitest";
import { simulatedCommand } from "../simulation/machine.ts";
import { scheduling } from "../support/scheduling.ts";

const EIGHT = "memory=64Gi,vcores=8";
const ONE = "memory=1Gi,vcores=1";
const fifo = (more = "") => `queues: {default: {ordering: fifo, ${more}}}`;

describe("holds", () => {
  /** Eight 60 s jobs that end one by one from the 53rd second, a large one behind them, and small ones behind that. */
  function crowded(queues, limit) {
    const sim = scheduling({ nodes: [EIGHT], queues });
    for (let at = 0; at < 8; at++) sim.submit({ seconds: at < 2 ? 10 : 53 + at, timeLimit: limit && `${61}s` });
    sim.advance(5);
    const large = sim.submit({ resources: "vcores=8", seconds: 10 });
    const long = sim.submit({ count: 100, seconds: 60, timeLimit: limit && "60s" });
    const short = sim.submit({ seconds: 20, timeLimit: limit && "30s" });
    return { sim, large, long, short };
  }

  test.each(["fifo", "fair"])("small jobs cannot starve a large one under %s order", (ordering) => {
    const { sim, large, long, short } = crowded(`queues: {default: {ordering: ${ordering}}}`, undefined);
    sim.advance(20);
    expect(sim.why(long)[0]).toMatchObject({ code: "behind", message: expect.stringContaining(`job ${large}`) });
    expect(sim.queue("root").reserved.vcores).toBe(8);
    sim.advance(100);
    expect([large, long].map(sim.startOf)).toEqual([60, 70]);
    expect(sim.startOf(short) ?? 70).toBeGreaterThanOrEqual(70);
  });

  test.each([
    [true, 10],
    [false, undefined],
  ])("with backfill: %s, a job known to end in time starts at %s", (backfill, start) => {
    const { sim, large, long, short } = crowded(fifo(`backfill: ${backfill}`), true);
    expect(sim.secondsAt(sim.why(large)[0].estimatedStart)).toBeCloseTo(61, 0);
    sim.advance(70);
    expect([large, long, short].map(sim.startOf)).toEqual([60, 70, start]);
  });

  test("a hold that cannot be met pins one node, and gives way to a higher priority", () => {
    const sim = scheduling({ nodes: Array(4).fill(EIGHT), queues: fifo("preemptionDisabled: true") });
    sim.submit({ count: 4, constraints: "apart", service: true });
    sim.advance(1);
    sim.submit({ count: 4, resources: "vcores=8" });
    const equal = sim.submit({ count: 4, resources: "vcores=4" });
    sim.advance(1);
    expect(sim.running(equal)).toBe(3);
    const urgent = sim.submit({ resources: "vcores=4", priority: 5 });
    sim.advance(0.1);
    expect(sim.running(urgent)).toBe(1);
  });

  test("a held ask goes wherever capacity is freed first", () => {
    const sim = scheduling({ nodes: [EIGHT], queues: fifo() });
    sim.submit({});
    const large = sim.submit({ resources: "vcores=8" });
    const small = sim.submit({});
    sim.advance(1);
    expect(sim.running(small)).toBe(0);
    sim.addNode(EIGHT);
    sim.advance(2);
    expect([large, small].map(sim.placesOf)).toEqual([["node-2"], ["node-1"]]);
  });

  test("a job that no node could hold keeps nobody waiting", () => {
    const sim = scheduling({ nodes: [EIGHT], queues: fifo() });
    const [huge, gang] = [sim.submit({ resources: "vcores=9" }), sim.submit({ count: 9, gang: true })];
    const small = sim.submit({});
    sim.advance(1);
    expect(sim.running(small)).toBe(1);
    expect(sim.why(huge)[0].message).toContain("the most that one has is vcores=8");
    expect(sim.why(gang)[0].message).toContain("more than the nodes could ever hold");
  });

  test("small jobs cannot keep a large one out of a queue's maximum", () => {
    const sim = scheduling({ nodes: [EIGHT], queues: "queues: {a: {maximum: 50%, ordering: fifo}, b: {}}" });
    for (const seconds of [10, 20, 30, 40]) sim.submit({ queue: "a", seconds });
    const large = sim.submit({ queue: "a", resources: "vcores=4" });
    sim.submit({ queue: "a", count: 100, seconds: 35 });
    sim.advance(50);
    expect(sim.startOf(large)).toBe(40);
  });
});

describe("gangs", () => {
  const GPUS = Array(2).fill("memory=64Gi,vcores=16,gpu=4");
  const six = { count: 6, resources: "gpu=1", gang: true, seconds: 30 };

  test("of two that do not fit together one gets all and the other none, then they swap", () => {
    const sim = scheduling({ nodes: GPUS });
    const jobs = [sim.submit(six), sim.submit(six)];
    sim.advance(10);
    expect(jobs.map(sim.running)).toEqual([6, 0]);
    expect(sim.why(jobs[1])).toMatchObject([
      { code: "gang", message: expect.stringContaining("with free capacity for 2") },
    ]);
    sim.advance(30);
    expect(jobs.map(sim.running)).toEqual([0, 6]);
  });

  test("the loss of a node frees what was held for a gang, and a new node completes it", () => {
    const sim = scheduling({ nodes: GPUS, queues: fifo() });
    sim.submit({ count: 3, resources: "gpu=1", constraints: "host=node-1", seconds: 900 });
    const gang = sim.submit({ ...six, seconds: 3600 });
    const small = sim.submit({ resources: "gpu=1", constraints: "host=node-1", seconds: 10 });
    sim.advance(1);
    expect([sim.running(small), sim.queue("root").reserved.gpu]).toEqual([0, 6]);
    sim.cluster.agents.get("node-2").kill();
    sim.advance(700);
    expect([sim.job(small).state, sim.running(gang), sim.queue("root").reserved.gpu]).toEqual([
      "succeeded",
      0,
      undefined,
    ]);
    sim.addNode(GPUS[0]);
    sim.advance(300);
    expect(sim.running(gang)).toBe(6);
  });

  test("a gang gathers whichever nodes come free first", () => {
    const sim = scheduling({ nodes: Array(4).fill(ONE), queues: fifo() });
    for (const seconds of [500, 10, 500, 20]) sim.submit({ seconds });
    const gang = sim.submit({ count: 2, gang: true });
    sim.submit({ count: 10 });
    sim.advance(30);
    expect(sim.startOf(gang)).toBe(20);
  });

  test("groups of different sizes start together, and members that must be near each other are", () => {
    const sim = scheduling({ nodes: ["memory=2Gi,vcores=2", "memory=8Gi,vcores=8"] });
    const command = simulatedCommand(60_000);
    const groups = { a: { command, count: 2 }, b: { command, resources: "vcores=2" } };
    const gang = sim.submit({ gang: true, constraints: "near", groups });
    sim.advance(1);
    expect(sim.placesOf(gang)).toEqual(["node-2", "node-2", "node-2"]);
  });
});

describe("constraints", () => {
  const nodes = [
    { resources: EIGHT, rack: "/a", attributes: { "gpu.model": "T4" } },
    { resources: EIGHT, rack: "/a", attributes: { "gpu.model": "A100", ssd: "" } },
    { resources: EIGHT, rack: "/b", attributes: {} },
  ];
  test.each([
    ["gpu.model=A100|H100", 1, [2]],
    ["!gpu.model", 1, [3]],
    ["gpu.model, !ssd", 1, [1]],
    ["rack=a, host!=node-1", 2, [2, 2]],
    ["apart", 4, [1, 2, 3]],
    ["at-most 1, rack=/a", 5, [1, 1, 2, 2]],
    ["apart per rack, host!=node-1", 3, [2, 3]],
    ["prefer apart, rack=/b", 2, [3, 3]],
    ["prefer host=nowhere, ssd", 1, [2]],
  ])("%s puts %i tasks on nodes %j", (constraints, count, places) => {
    const sim = scheduling({ nodes });
    const job = sim.submit({ constraints, count });
    sim.advance(1);
    expect(sim.placesOf(job)).toEqual(places.map((at) => `node-${at}`));
    expect(sim.codes(job)).toEqual(places.length < count ? ["constraint"] : []);
  });

  test("a task waits for the tagged container of another job, and joins it", () => {
    const sim = scheduling({ nodes });
    const reader = sim.submit({ constraints: "near any cache" });
    expect(sim.why(reader)[0].message).toContain("near any cache");
    sim.submit({ containerTags: ["cache"], constraints: "host=node-3" });
    sim.advance(1);
    expect(sim.placesOf(reader)).toEqual(["node-3"]);
  });

  test("a gang that cannot have the host it prefers says that it waits for that", () => {
    const sim = scheduling({ nodes });
    const job = sim.submit({ constraints: "apart, prefer host=node-3", count: 2, gang: true });
    expect(sim.codes(job)).toEqual(["locality"]);
    sim.advance(10);
    expect([sim.startOf(job), sim.running(job)]).toEqual([6, 2]);
  });

  test("a preferred host gives way to its rack, and later to any node", () => {
    const sim = scheduling({ nodes });
    const job = sim.submit({ constraints: "prefer host=node-1", count: 3, resources: "vcores=8" });
    sim.advance(1);
    expect(sim.codes(job)).toEqual(["locality"]);
    sim.advance(10);
    const starts = sim
      .runsOf(job)
      .map(({ machine, startedAt }) => [machine.name, Math.round(sim.secondsAt(startedAt))]);
    expect(Object.fromEntries(starts)).toEqual({ "node-1": 0, "node-2": 3, "node-3": 6 });
  });
});

test.each([
  ["pack", 1],
  ["spread", 3],
])("nodeChoice: %s puts three tasks on %i nodes", (policy, used) => {
  const sim = scheduling({ nodes: Array(3).fill(EIGHT), queues: `nodeChoice: ${policy}\nqueues: {default: {}}` });
  const job = sim.submit({ count: 3 });
  sim.advance(1);
  expect(new Set(sim.placesOf(job)).size).toBe(used);
});

test("a long line of requests that fit nowhere is served in order once capacity is free", () => {
  const sim = scheduling({ nodes: [EIGHT], queues: fifo() });
  const large = Array.from({ length: 20 }, (_, at) => sim.submit({ resources: `vcores=${9 + at}` }));
  const small = sim.submit({ count: 30, seconds: 1 });
  sim.advance(10);
  expect(sim.job(small).state).toBe("succeeded");
  sim.addNode("memory=64Gi,vcores=9");
  sim.advance(2);
  expect(large.filter(sim.running)).toEqual([large[0]]);
});

test("free capacity that is scattered is told from a full cluster", () => {
  const sim = scheduling({ nodes: [EIGHT, EIGHT] });
  sim.submit({ count: 2, resources: "vcores=5" });
  const job = sim.submit({ resources: "vcores=4" });
  sim.advance(1);
  expect(sim.codes(job)).toEqual(["fragmented"]);
  expect(sim.cluster.ask("scheduler", "scheduler.room", {}).partitions).toMatchObject([
    { free: { vcores: 6 }, largest: [{ vcores: 3 }] },
  ]);
});

test("opportunistic tasks go to the least loaded nodes and count against no queue", () => {
  const sim = scheduling({ nodes: [EIGHT, EIGHT] });
  sim.submit({ count: 4, constraints: "host=node-1" });
  sim.advance(1);
  const job = sim.submit({ count: 6, opportunistic: true });
  sim.advance(1);
  expect(sim.placesOf(job)).toEqual(["node-1", ...Array(5).fill("node-2")]);
  expect(sim.queue("root").used.vcores).toBe(4);
});
