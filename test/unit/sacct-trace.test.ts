import fc from "fast-check";
import { expect, test } from "vitest";
import { readQueueFile } from "../../src/compat/yarn/config/queue-file.ts";
import { addResources } from "../../src/model/resources.ts";
import { uniformNodes } from "../../src/model/trace.ts";
import { replay } from "../../src/simulator/replay/replay.ts";
import { readTrace } from "../../src/simulator/traces/read-trace.ts";

const at = (seconds) => new Date(Date.UTC(2030, 0, 1, 0, 0, seconds)).toISOString().slice(0, 19);
const USUAL = {
  JobID: "1",
  User: "ana",
  Account: "physics",
  Partition: "batch",
  Submit: at(0),
  Start: at(10),
  End: at(70),
  AllocTRES: "billing=2,cpu=2,mem=3G,node=1",
};

/** Each record is the usual one with some fields changed. Undefined leaves a column out. */
function sacct(...changes) {
  const records = changes.map((change) => ({ ...USUAL, ...change }));
  const columns = Object.keys(records[0]).filter((name) => records[0][name] !== undefined);
  return [columns, ...records.map((record) => columns.map((name) => record[name]))]
    .map((row) => row.join("|"))
    .join("\n");
}
const jobOf = (change) => readTrace(sacct(change)).jobs[0];
const sizeOf = (change) => jobOf(change).groups.map(({ count, resources }) => [count, resources]);

test("a record gives a job's owner, times and size, and its steps are passed over", () => {
  const { jobs, skipped } = readTrace(sacct({ Timelimit: "1-00:00:00" }, { JobID: "1.batch" }, { JobID: "1.0" }));
  expect(skipped.size).toBe(0);
  expect(jobs).toEqual([
    {
      user: "ana",
      userGroup: "physics",
      queueHints: ["physics", "batch"],
      submitMs: Date.UTC(2030, 0, 1),
      gang: false,
      timeLimitMs: 86_400_000,
      groups: [{ count: 1, resources: { memory: 3072, vcores: 2 }, durationsMs: [60_000] }],
    },
  ]);
});

test.each([
  [{ Eligible: at(5) }, { submitMs: Date.UTC(2030, 0, 1, 0, 0, 5) }],
  [{ Eligible: "Unknown" }, { submitMs: Date.UTC(2030, 0, 1) }],
  [
    { Submit: 100, Start: 110, End: 115 },
    { submitMs: 100_000, groups: [{ durationsMs: [5000] }] },
  ],
  [{ Elapsed: "00:00:20" }, { groups: [{ durationsMs: [20_000] }] }],
  [{ Start: undefined, End: undefined, ElapsedRaw: 7 }, { groups: [{ durationsMs: [7000] }] }],
  [{ Timelimit: "UNLIMITED" }, { timeLimitMs: undefined }],
  [{ Timelimit: "00:30" }, { timeLimitMs: 60_000 }],
  [{ TimelimitRaw: 10 }, { timeLimitMs: 600_000 }],
])("times: %o", (change, job) => {
  expect(jobOf(change)).toMatchObject(job);
});

test.each([
  [
    { AllocTRES: "cpu=4,gres/gpu:a100=2,gres/gpu=2,gres/gpumem=9,license/x=1,mem=1.50G,node=2" },
    [[2, { memory: 768, vcores: 2, gpu: 1 }]],
  ],
  [{ AllocTRES: "cpu=1,gres/gpu:a=1,gres/gpu:b=2,node=1" }, [[1, { memory: 1024, vcores: 1, gpu: 3 }]]],
  [{ AllocTRES: undefined, NCPUS: 8, NNodes: 2, ReqMem: "500Mc" }, [[2, { memory: 2000, vcores: 4 }]]],
  [{ AllocTRES: undefined, NCPUS: 8, NNodes: 2, ReqMem: "4Gn" }, [[2, { memory: 4096, vcores: 4 }]]],
  [{ AllocTRES: undefined, AllocCPUS: "4K", NNodes: "1K", ReqMem: "1T" }, [[1024, { memory: 1024, vcores: 4 }]]],
])("sizes: %o", (change, size) => {
  expect(sizeOf(change)).toEqual(size);
});

test("the tasks of a job on several nodes add up to its allocation", () => {
  const [small, large] = [fc.nat(50), fc.nat(100_000)];
  const property = fc.property(small, small, small, large, (moreNodes, moreCpus, gpu, moreMiB) => {
    const nodes = 1 + moreNodes;
    const total = { vcores: nodes + moreCpus, memory: nodes + moreMiB, ...(gpu && { gpu }) };
    const size = sizeOf({ AllocTRES: `cpu=${total.vcores},gres/gpu=${gpu},mem=${total.memory}M,node=${nodes}` });
    expect(size.reduce((sum, [count]) => sum + count, 0)).toBe(nodes);
    expect(size.reduce((sum, [count, resources]) => addResources(sum, resources, count), {})).toEqual(total);
  });
  fc.assert(property, { seed: 1 });
});

test.each([
  [{ Start: "None" }, "it never started"],
  [{ Start: "Unknown", End: "Unknown" }, "it never started"],
  [{ End: "Unknown" }, "it has not finished"],
  [{ End: undefined, Elapsed: "00:01:00", State: "RUNNING" }, "it has not finished"],
  [{ AllocTRES: "" }, "it was allocated no CPU"],
  [{ AllocTRES: "cpu=1,node=2" }, "it has more nodes than CPUs"],
  [{ Submit: "Ystday 12:00" }, "a time is unreadable; export with SLURM_TIME_FORMAT unset"],
  [{ End: "soon", Elapsed: "00:01:00" }, "a time is unreadable; export with SLURM_TIME_FORMAT unset"],
  [{ JobName: "a|b", Comment: "" }, 'a field holds "|"; export no column of free text'],
])("skipped: %o", (change, reason) => {
  expect(readTrace(sacct(change))).toEqual({ jobs: [], skipped: new Map([[reason, 1]]) });
});

test("a name may hold anything, and a cut record spoils no other", () => {
  const header = "JobID|JobName|Submit|Elapsed|NCPUS";
  const record = (name, cpus) => `${cpus}|${name}|${at(0)}|00:01|${cpus}`;
  const lines = [
    header,
    record("a|b", 1),
    record("two\nworkloads: {", 2),
    "9|cut",
    record("", 3),
    header,
    record("", 4),
  ];
  const { jobs, skipped } = readTrace(["sacct: warning: slow", ...lines, "||||"].join("\r\n"));
  expect(jobs.map(({ groups }) => groups[0].resources.vcores)).toEqual([1, 2, 3, 4]);
  expect([...skipped]).toEqual([["it has too few fields", 1]]);
});

test("an export that lacks something is refused with the command for a good one", () => {
  const usual = "JobID|JobName|Partition|Account|AllocCPUS|State|ExitCode\n1|a|batch|ml|2|COMPLETED|0:0";
  expect(() => readTrace(usual)).toThrow(/no column Submit, End, Start; export it with\nsacct /);
  expect(() => readTrace(usual.replaceAll("|", "  "))).toThrow(/not separated by "\|"/);
});

test("a job goes to the leaf of its account, or of its partition, or where the rules send its account", () => {
  const config = readQueueFile(`
queues: { physics: {}, gpu: {}, others: {} }
placement: { rules: [{ on: group, matches: bio, queue: root.others }] }`);
  const trace = readTrace(sacct({ Partition: "gpu" }, { Account: "ml", Partition: "gpu" }, { Account: "bio" }));
  const { queues } = replay(trace, { config, nodes: uniformNodes(1, { memory: 16_384, vcores: 8 }) });
  expect(Object.fromEntries(queues.map(({ path, completed }) => [path, completed]))).toEqual({
    "root.physics": 1,
    "root.gpu": 1,
    "root.others": 1,
  });
});
