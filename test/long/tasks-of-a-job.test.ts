import { expect, test } from "vitest";
import { Client } from "../../src/client/client.ts";
import { containerSchema, jobSchema, taskSchema } from "../../src/protocol/job-view-schemas.ts";
import { Layout } from "../../src/protocol/layout.ts";
import { heddleHome } from "../support/heddle.ts";

const RESOURCES = ["--resources", "memory=64Gi,vcores=16"];

async function clusterWithUsers(...args) {
  const heddle = heddleHome();
  const up = await heddle.up(...RESOURCES, ...args);
  const client = heddle.client();
  const user = async (name) => {
    const { token } = await client.access.createToken({ user: name, role: "user" });
    return Object.assign(new Client({ url: up.url, token }), {
      run: (...words) => heddle.run(...words, "--url", up.url, "--token", token),
    });
  };
  return { heddle, up, client, ana: await user("ana"), bo: await user("bo") };
}

test("one task of a sparse array is read, requeued and cancelled, and is found after the job's end", async () => {
  const { heddle, client } = await clusterWithUsers();
  const script =
    "echo task $HEDDLE_TASK_INDEX; case $HEDDLE_TASK_INDEX in 3) exit 0;; 7) exit 9;; esac; exec sleep 600";
  const id = await heddle.detach("--array", "3,7,500,9000,9001%1", "--time-limit", "1h", "--", "sh", "-c", script);
  const task = (index) => client.task(id, { task: index });
  const outputOf = (index) => heddle.succeed("logs", `${id}_${index}`);
  await expect.poll(() => outputOf(500)).toBe("task 500\n");
  expect(await heddle.json("status", id, "--task", 7)).toMatchObject({ task: 7, state: "failed", exitCode: 9 });
  expect(await task(9000)).toMatchObject({ state: "pending", timeLimitMs: 3_600_000 });

  await heddle.succeed("requeue", `${id}_500`);
  await expect.poll(() => outputOf(500)).toBe("task 500\ntask 500\n");
  expect(await heddle.json("cancel", id, "--task", 9000)).toMatchObject({ state: "cancelled" });
  expect(await task(500)).toMatchObject({ state: "running", restarts: 1 });
  const follower = heddle.start(["logs", id, "--task", 500, "--follow"]);
  await heddle.succeed("cancel", `${id}_500`);
  expect(await follower.done).toMatchObject({ code: 0, stdout: "task 500\ntask 500\n" });
  await expect.poll(async () => (await task(9001)).state).toBe("running");
  await heddle.succeed("cancel", id);

  const tasks = await Promise.all([3, 7, 500, 9000].map(task));
  expect(tasks.map(({ state }) => state)).toEqual(["succeeded", "failed", "cancelled", "cancelled"]);
  for (const one of tasks) expect(taskSchema.parse(one)).toEqual(one);
  expect(await outputOf(7)).toBe("task 7\n");
  expect(await heddle.run("cancel", `${id}_3`)).toMatchObject({
    code: 0,
    stderr: expect.stringContaining("already succeeded"),
  });
  expect(await heddle.run("logs", `${id}_4`)).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("has no task 4"),
  });
  expect(await heddle.run("requeue", id)).toMatchObject({ code: 1, stderr: expect.stringContaining("heddle rerun") });
});

test("a task's group is needed only where several have its index, and a vague cancel stops nothing", async () => {
  const { heddle, client } = await clusterWithUsers();
  const groups = { chief: { command: ["sleep", "600"] }, worker: { count: 2, command: ["sleep", "601"] } };
  const id = await client.submit({ groups });
  await expect.poll(async () => (await client.job(id)).tasks.running).toBe(3);
  expect(await client.task(id, { task: 1 })).toMatchObject({ group: "worker", command: ["sleep", "601"] });
  const vague = [
    [`${id}_0`],
    [id, "--group", "worker"],
    [`${id}_0`, "--task", 1],
    [id, "--state", "running"],
    ["--name", ""],
    [],
  ];
  const refusals = await Promise.all(vague.map((words) => heddle.run("cancel", ...words)));
  expect(refusals.map(({ code }) => code)).toEqual([1, 2, 2, 2, 2, 2]);
  expect(refusals[0].stderr).toContain("(chief, worker); name one with --group");
  await heddle.succeed("cancel", `${id}_0`, "--group", "worker");
  expect((await client.job(id)).groups).toMatchObject([
    { command: ["sleep", "600"], tasks: { running: 1 } },
    { tasks: { running: 1, cancelled: 1 } },
  ]);
});

test("signal and resize take ID_N for one task", async () => {
  const { heddle, client } = await clusterWithUsers();
  const id = await client.submit({ count: 2, resources: { memory: 128 }, command: ["sleep", "600"] });
  await expect.poll(async () => (await client.job(id)).tasks.running).toBe(2);
  const memoryByTask = async () => {
    const memory = [];
    for await (const { task, resources } of client.containers(id)) memory[task] = resources.memory;
    return memory;
  };
  await heddle.succeed("resize", `${id}_1`, "memory=64");
  await expect.poll(memoryByTask).toEqual([128, 64]);
  expect((await heddle.run("signal", `${id}_1`, "KILL", "--task", 0)).code).toBe(2);
  await heddle.succeed("signal", `${id}_1`, "KILL");
  await expect.poll(async () => (await client.task(id, { task: 1 })).state).toBe("failed");
  expect((await client.task(id, { task: 0 })).state).toBe("running");
});

test("resize demotes and promotes a running task, and time-limit changes when it is stopped", async () => {
  const { heddle, client } = await clusterWithUsers();
  const id = await client.submit({ resources: { memory: 128 }, timeLimit: "1h", command: ["sleep", "600"] });
  const task = async () => (await client.containers(id).next()).value;
  await expect.poll(async () => (await task())?.startedAt).toBeDefined();
  await heddle.succeed("resize", id, "--demote");
  await expect.poll(task).toMatchObject({ opportunistic: true, resources: { memory: 128 } });
  expect(await heddle.succeed("status", id)).toMatch(/^opportunistic +1 of its containers$/m);
  expect(await heddle.succeed("status", `${id}_0`)).toMatch(/^opportunistic +yes$/m);
  expect((await heddle.run("resize", id, "--promote", "memory=256")).stderr).toContain("is resized and promoted");
  await expect.poll(async () => (await task()).opportunistic).toBeUndefined();
  expect((await task()).resources.memory).toBe(256);
  expect(await heddle.succeed("events", id)).toMatch(/and is opportunistic\n.*and is guaranteed\n/s);
  expect(await heddle.run("resize", id)).toMatchObject({ code: 2, stderr: expect.stringContaining("--promote") });
  await heddle.succeed("time-limit", id, "2h");
  const refusals = [
    ["120", 2, "Give it a unit"],
    ["0s", 2, "a time limit can be changed, but not removed"],
    ["0", 2, "a time limit can be changed, but not removed"],
    ["+1h", 2, "the whole new limit"],
    ["10ms", 1, "would stop it now"],
  ];
  for (const [limit, code, cause] of refusals) {
    expect(await heddle.run("time-limit", id, limit)).toMatchObject({ code, stderr: expect.stringContaining(cause) });
  }
  const status = await heddle.succeed("status", id);
  expect(status).toMatch(/time limit +2h/);
  expect(status).not.toContain("opportunistic");
  await heddle.succeed("time-limit", id, "1s", "--force");
  expect(await client.wait(id)).toMatchObject({ exitCode: 124, message: expect.stringContaining("time limit of 1s") });
});

test("status has every failed task, the node and the limits, and the command only for those who may read the job", async () => {
  const { heddle, client, ana, bo } = await clusterWithUsers();
  const command = ["sh", "-c", "exit $((HEDDLE_TASK_INDEX % 2))"];
  const odd = Array.from({ length: 30 }, (_, at) => 2 * at + 1).join();
  const file = { command, count: 60, directory: heddle.directory, timeLimit: "1h", acls: { view: { users: ["cy"] } } };
  const id = await ana.submit(file);
  expect((await ana.wait(id)).groups[0].failed).toBe(odd);
  const [{ name: node }] = (await client.nodes()).nodes;
  const shared = { node, nodes: [node], priority: 0, timeLimitMs: 3_600_000, restarts: 0, groups: [{ failed: odd }] };
  const job = await ana.job(id);
  expect(job).toMatchObject({ ...shared, command, directory: heddle.directory });
  expect(jobSchema.parse(job)).toEqual(job);
  for await (const container of ana.containers(id)) expect(containerSchema.parse(container)).toEqual(container);
  const { stdout } = await ana.run("status", id);
  for (const text of [node, odd, heddle.directory, `sh -c '${command[2]}'`, "1h"]) expect(stdout).toContain(text);

  const strangers = [await bo.job(id), await bo.task(id, { task: 1 })];
  expect(strangers[0]).toMatchObject(shared);
  expect(strangers.flatMap((view) => view.command ?? view.directory ?? [])).toEqual([]);
  expect((await ana.wait(await ana.rerun(id))).tasks).toMatchObject({ failed: 30, succeeded: 0 });
});

test("bulk cancel takes the matches that one may change, and its repeat spares later jobs", async () => {
  const { heddle, client, ana, bo } = await clusterWithUsers();
  const waiting = (who, name) => who.submit({ name, hold: true, command: ["true"] });
  const running = await ana.submit({ name: "sweep-x", command: ["sleep", "600"] });
  const own = await Promise.all(Array.from({ length: 20 }, (_, at) => waiting(ana, `sweep-${at}`)));
  const [other, foreign] = [await waiting(ana, "keep"), await waiting(bo, "sweep-1")];
  const unfinished = async () => {
    const { jobs } = await client.jobs();
    return jobs.filter(({ state }) => state !== "cancelled").map(({ id }) => id);
  };
  await expect.poll(async () => (await ana.job(running)).state).toBe("running");

  expect(await ana.cancelMatching({ user: "ana", dryRun: true })).toMatchObject({ cancelled: { length: 22 } });
  const { code, stdout, stderr } = await ana.run("cancel", "--name", "sweep-*", "--state", "pending", "--json");
  expect([code, stderr]).toEqual([0, expect.stringContaining(`left 1 job of bo alone (${foreign})`)]);
  expect(JSON.parse(stdout).cancelled).toEqual(own.toSorted((a, b) => a - b));
  expect((await ana.run("cancel", "--user", "bo")).code).toBe(1);
  expect(await unfinished()).toEqual([foreign, other, running]);

  const headers = { "idempotency-key": "once" };
  const request = { method: "POST", path: "/v1/jobs/cancel", headers, body: { user: "ana", waitMs: 10_000 } };
  expect(await ana.transport.json(request)).toEqual({ cancelled: [running, other], stopping: [], refused: [] });
  const later = [await waiting(ana, "a"), await waiting(ana, "b")];
  expect((await ana.transport.json(request)).cancelled).toEqual([]);
  expect(await unfinished()).toEqual([...later.toReversed(), foreign]);
  expect((await heddle.run("cancel", "--queue", "nope", "--dry-run")).code).toBe(1);
  await heddle.succeed("cancel", "--queue", "default");
  expect(await unfinished()).toEqual([]);
  expect(await heddle.succeed("audit", "--user", "ana")).toContain("sweep-*");
});

test("ids rise through one gateway, whatever the user and the key, and across a restart", async () => {
  const { heddle, up, client, ana, bo } = await clusterWithUsers();
  const job = { hold: true, command: ["true"] };
  const ids = [];
  for (let at = 0; at < 30; at++) {
    ids.push(await [ana, bo, client][at % 3].submit(job, { idempotencyKey: at % 2 ? undefined : `key-${at}` }));
  }
  // One shard is left far ahead of the other, which only the shards can tell a new gateway.
  const layout = new Layout({ shardCount: 2 });
  const keys = Array.from({ length: 40 }, (_, at) => `late-${at}`);
  const keysFor = (shard) => keys.filter((key) => layout.submissionShard("cy", key) === shard);
  for (const idempotencyKey of keysFor("jobs-0").slice(0, 5))
    ids.push(await client.submit(job, { as: "cy", idempotencyKey }));
  up.child.kill("SIGTERM");
  await up.done;
  await heddle.up(...RESOURCES);
  ids.push(await heddle.client().submit(job, { as: "cy", idempotencyKey: keysFor("jobs-1")[0] }));

  const steps = ids.map((id, at) => id - (ids[at - 1] ?? 0));
  expect(steps.filter((step) => step !== 1 && step !== 2)).toEqual([]);
  expect(await heddle.client().submit(job, { as: "ana", idempotencyKey: "key-0" })).toBe(ids[0]);
});
