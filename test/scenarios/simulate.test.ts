import { expect, test } from "vitest";
import { reportPage } from "../../src/cli/simulate/report-page.ts";
import { readQueueFile } from "../../src/compat/yarn/config/queue-file.ts";
import { HandOvers } from "../../src/gateway/reports/hand-overs.ts";
import { replay } from "../../src/simulator/replay/replay.ts";
import { readSlsJobs, readSlsNodes } from "../../src/simulator/traces/sls.ts";
import { readSwf } from "../../src/simulator/traces/swf.ts";
import { synthesize } from "../../src/simulator/traces/synthetic.ts";

const record = (submit, run, processors, limit = -1) =>
  `1 ${submit} -1 ${run} ${processors} -1 -1 -1 ${limit} -1 1 1 1 -1 -1 -1 -1 -1`;
const play = (trace, queues) => replay(trace, { config: readQueueFile(queues), nodes: trace.nodes });

test("a short job passes a waiting gang only with backfill, and records that cannot be used are counted", () => {
  const records = [
    record(0, 100, 3, 100),
    record(10, 50, 4, 50),
    record(20, 30, 1, 10),
    record(30, -1, 1),
    record(40, 5, 9),
    "1 2 x",
  ];
  const trace = readSwf(["; MaxProcs: 4", ...records].join("\r\n"));
  expect(play(trace, "queues: {all: {ordering: fifo}}")).toMatchObject({
    jobs: 6,
    completed: 3,
    skippedReasons: { "no run time": 1, "not a record of 18 numbers": 1, "it is larger than the cluster": 1 },
    makespanSeconds: 150,
    meanWaitSeconds: 30,
    workVcoreSeconds: 530,
    utilization: 0.88333,
  });
  expect(play(trace, "queues: {all: {ordering: fifo, backfill: false}}")).toMatchObject({
    makespanSeconds: 180,
    meanWaitSeconds: 73.333,
  });
});

test("SLS files are objects one after another, and a broken one is named by its line", () => {
  const job = {
    "job.start.ms": 5,
    "job.count": 2,
    "job.tasks": [{ count: 3, "container.duration.ms": 1000, "container.vcores": 2 }],
  };
  const trace = readSlsJobs(`${JSON.stringify(job)}\n{"job.tasks": []}`);
  trace.nodes = readSlsNodes('{"rack": "r{1}", "nodes": [{"node": "a", "vcores": 6, "labels": "x"}]}');
  expect(play(trace, "queues: {all: {}}")).toMatchObject({
    completed: 2,
    skipped: 1,
    makespanSeconds: 2,
    utilization: 1,
  });
  expect(() => readSlsJobs('{"a": 1}\n\n{"b": }')).toThrow(/line 3/);
});

test("a guarantee shows as preemptions and lost work, the same in every run, and names stay text in the report", () => {
  const workloads = [
    { queue: "a", jobs: 1, every: 1, tasks: 4, duration: "1h" },
    { queue: "b", jobs: 1, start: "10m", every: 1, tasks: 2, duration: ["1m", "2m"] },
  ];
  const run = () =>
    play(synthesize({ nodes: { count: 1, resources: "memory=4Gi,vcores=4" }, workloads }), "queues: {a: {}, b: {}}");
  const outcome = run();
  expect(outcome.queues).toMatchObject([
    { path: "root.a", preemptions: 2 },
    { path: "root.b", preemptions: 0 },
  ]);
  expect(outcome.queues[0].workLostVcoreSeconds).toBeCloseTo(1200, -1);
  expect(run()).toEqual(outcome);
  expect(reportPage("<script>", [{ name: "proposed", outcome }])).not.toMatch(/<script|https?:/);
});

test("a gang that can never start is counted with its reason, and keeps no other job waiting", () => {
  const trace = readSwf(["; MaxProcs: 8", record(0, 10, 6), record(1, 10, 4), record(2, 10, 6)].join("\n"));
  const outcome = play(
    trace,
    "queues: {all: {maximum: 50%, capacity: 50%, maxParallelApplications: 1}, default: {capacity: 50%, maximum: 50%, maxParallelApplications: 1}}",
  );
  expect(outcome).toMatchObject({ completed: 1, meanWaitSeconds: 0, queues: [{ secondsBelowGuarantee: 0 }] });
  expect(outcome.skippedReasons).toEqual({ "it could not start even on the empty cluster (queue-maximum)": 2 });
});

test("a queue's run time cuts a task short, and a job follows its queue to a new parent", () => {
  const workloads = [
    { queue: "root.a", jobs: 1, every: 1, tasks: 2, duration: "1m" },
    { queue: "b", jobs: 1, start: "1h", every: 1, duration: "1h" },
  ];
  const trace = synthesize({ nodes: { count: 1, resources: "memory=1Gi,vcores=1" }, workloads });
  const outcome = play(trace, "queues: {team: {queues: {a: {}}}, b: {maxRunTime: 10m}}");
  expect(outcome.skippedReasons).toEqual({ "a limit of its queue ended it": 1 });
  expect(outcome.queues).toMatchObject([
    { path: "root.b", completed: 0, workLostVcoreSeconds: 600 },
    { path: "root.team.a", completed: 1, meanWaitSeconds: 0, meanTaskWaitSeconds: 30 },
  ]);
});

test("history charges a task with the time that capacity took to change hands, but not with idle time", () => {
  const handOvers = new HandOvers();
  const stay = (id, node, askedAt, grantedAt, at) => handOvers.add({ id, node, grantedAt, end: { at } }, askedAt);
  stay(1, "a", 0, 0, 1000);
  stay(2, "a", 0, 1040, 2000);
  stay(3, "a", 2100, 2110, 3000);
  stay(4, "b", 0, 3010, 4000);
  stay(5, "a", 0, 9000, 9500);
  expect([...handOvers.delaysMs()]).toEqual([
    [1, 40],
    [3, 10],
  ]);
});
