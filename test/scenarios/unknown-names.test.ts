import { expect, test } from "vitest";
import { parseConstraints } from "../../src/formats/values/constraints.ts";
import { queueConfig, queueSpec } from "../../src/model/queue-config.ts";
import { driveScheduler } from "../support/scheduler-driver.ts";
import { scheduling } from "../support/scheduling.ts";

const NODE = "memory=4Gi,vcores=4";
const queuesOf = (sim) => sim.cluster.ask("scheduler", "scheduler.queues", {});

test("jobs with unknown names add only their count to the queues' answer, and leave nothing", () => {
  const sim = scheduling({ nodes: [NODE] });
  const before = queuesOf(sim);
  const jobs = Array.from({ length: 20 }, (_, at) => [
    { user: `a${at}`, partition: `typo-${at}` },
    { user: `b${at}`, resources: `typo-${at}=1` },
  ]).flat();
  const ids = jobs.map(sim.submit);
  sim.advance(1);
  const pending = { pending: { memory: 40 * 1024, vcores: 40 }, pendingContainers: 40 };
  expect(queuesOf(sim)).toEqual({ ...before, queues: before.queues.map((queue) => ({ ...queue, ...pending })) });
  for (const [at, id] of ids.entries()) sim.cancel(id, { user: jobs[at].user, groups: [], role: "user" });
  sim.advance(1);
  expect(queuesOf(sim)).toEqual(before);
});

test.each([
  { job: { partition: "late" }, code: "no-nodes", node: { partition: "late" } },
  { job: { resources: "fpga=1" }, code: "no-nodes", node: { capacity: { fpga: 1 } } },
  { job: { constraints: "zone=late" }, code: "constraint", node: { attributes: { zone: "late" } } },
  { job: { resources: "fpga=1", opportunistic: true }, code: "no-nodes", node: { capacity: { fpga: 1 } } },
  {
    job: { constraints: "zone=late", opportunistic: true },
    code: "constraint",
    node: { attributes: { zone: "late" } },
  },
])("a job waits for $job, also through a takeover, and runs once a node has that", ({ job, code, node }) => {
  const sim = scheduling({ nodes: [NODE, NODE] });
  const id = sim.submit(job);
  sim.cluster.startManager("manager", true);
  sim.advance(10);
  expect([sim.running(id), sim.codes(id)]).toEqual([0, [code]]);
  sim.configure("node-2", node);
  sim.advance(5);
  expect(sim.placesOf(id)).toEqual(["node-2"]);
});

test.each([false, true])("a group with an unknown name holds the others back only in a gang (%s)", (gang) => {
  const sim = scheduling({ nodes: [NODE] });
  const command = ["sleep", "3600"];
  const id = sim.submit({ gang, groups: { plain: { command, count: 2 }, odd: { command, resources: "fpga=1" } } });
  sim.advance(1);
  expect([sim.runsOf(id).length, sim.why(id)[0].message]).toEqual([
    gang ? 0 : 2,
    expect.stringContaining("no node has the resource fpga"),
  ]);
  sim.addNode(`${NODE},fpga=1`);
  sim.advance(2);
  expect(sim.runsOf(id)).toHaveLength(3);
});

test("a misspelt resource or partition is answered with its neighbour, and a missing one with what to add", () => {
  const sim = scheduling({ nodes: [`${NODE},licence=1`, { resources: NODE, partition: "highmem" }] });
  const remedyFor = (job) => {
    const id = sim.submit(job);
    sim.advance(1);
    return sim.why(id)[0].remedy;
  };
  expect(remedyFor({ resources: "gpy=1" })).toBe(
    "submit it again with gpu in place of gpy, or add a node that has gpy",
  );
  expect(remedyFor({ resources: "license=1" })).toMatch(/^submit it again with licence /);
  expect(remedyFor({ partition: "higmem" })).toMatch(/^submit it again with highmem /);
  expect(remedyFor({ resources: "gpu=1" })).toBe("leave gpu out, or add a node that has it");
  expect(remedyFor({ resources: "fpga=1" })).toBe("add a node that has fpga");
});

test("a container that is to grow by an unknown resource stays as it is, and says why", () => {
  const sim = scheduling({ nodes: [NODE] });
  const id = sim.submit();
  sim.advance(1);
  sim.resize(id, sim.runsOf(id)[0].allocation.id, "vcorse=2");
  sim.advance(1);
  expect(sim.why(id)[0].message).toMatch(/no node has the resource vcorse.*did you mean vcores/);
  expect(sim.queue("root").used).toEqual({ memory: 1024, vcores: 1 });
});

test("a job with too many names is refused with their kind and the limit", () => {
  const sim = scheduling({ nodes: [NODE] });
  const names = (count, write) => Array.from({ length: count }, (_, at) => write(`name${at}`)).join();
  expect(() => sim.submit({ resources: names(31, (name) => `${name}=1`) })).toThrow(
    "the job names 33 different resources; one job may name at most 32",
  );
  expect(() => sim.submit({ constraints: names(1001, String) })).toThrow(/1001 different attributes .* at most 1000/);
  expect(sim.submit({ resources: names(30, (name) => `${name}=1`) })).toBeGreaterThan(0);
});

test("of the users, shapes, tags and rules of finished jobs, only the latest users' counts remain", () => {
  const scheduler = driveScheduler();
  const queues = [queueSpec("root"), queueSpec("root.default", { userMaximum: { vcores: 2 } })];
  scheduler.send({ kind: "configuration", config: queueConfig({ queues }) });
  const offer = { incarnation: "", capacity: { memory: 4096, vcores: 4 }, unclaimed: {}, open: true };
  scheduler.send({ kind: "node", name: "node", offer });
  for (let id = 1; id <= 150; id++) {
    const job = { id, user: `user${id}`, queue: "root.default", submittedAt: id };
    const constraints = parseConstraints(`!attribute${id}`);
    const asks = [{ id: 0, count: 1, resources: { memory: id, vcores: 1 }, tags: [`tag${id}`], constraints }];
    scheduler.send({ kind: "demand", job, asks, lastGrant: 0 });
    expect(scheduler.settle()).toHaveLength(1);
    scheduler.advanceTo(id * 1000);
    scheduler.send({ kind: "withdrawal", job: id });
  }
  // The recount refuses any account, shape, tag or rule that no job needs.
  scheduler.checkInvariants();
  const leaf = scheduler.call("scheduler.queues").queues[1];
  expect(leaf).toMatchObject({ allocated: 150, released: 150, resourceSeconds: { vcores: 150 } });
  expect([leaf.users.length, leaf.users[0].user]).toEqual([100, "user51"]);
});
