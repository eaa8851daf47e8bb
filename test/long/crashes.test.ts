import { resolve } from "node:path";
import { expect, test } from "vitest";
import { heddleHome, isAlive } from "../support/heddle.ts";

/** Each task notes its start, waits for the file `gate-<job>`, and exits with its index. */
const GATED =
  'echo "$HEDDLE_JOB_ID $HEDDLE_TASK_INDEX $$" >> starts; until [ -e gate-$HEDDLE_JOB_ID ]; do sleep 0.05; done; exit $HEDDLE_TASK_INDEX';

/** Runs `fault` under two running and two pending tasks, then checks that each ran once and kept its code. */
async function survives(heddle, fault) {
  const id = await heddle.detach("--count", "4", "--", "sh", "-c", GATED);
  const starts = () =>
    heddle
      .lines("starts")
      .filter((line) => line.startsWith(`${id} `))
      .map((line) => line.split(" ").map(Number));
  await expect.poll(starts).toHaveLength(2);
  const finishRunning = async () => {
    const pids = starts().map(([, , pid]) => pid);
    heddle.write(`gate-${id}`, "");
    await expect.poll(() => pids.filter(isAlive)).toEqual([]);
  };
  await fault(finishRunning);
  heddle.write(`gate-${id}`, "");
  expect(await heddle.client().wait(id)).toMatchObject({ state: "failed", tasks: { succeeded: 1, failed: 3 } });
  const codes = [];
  for await (const { task, end } of heddle.client().containers(id)) codes[task] = end.exitCode;
  expect(codes).toEqual([0, 1, 2, 3]);
  expect(
    starts()
      .map(([, task]) => task)
      .sort(),
  ).toEqual([0, 1, 2, 3]);
}

test.each([[[]], [["--cluster"]]])(
  "after SIGKILL of up %j, the next adopts running tasks and those that ended meanwhile",
  async (form) => {
    const heddle = heddleHome();
    const start = () => heddle.up(...form, "--resources", "memory=2Gi,vcores=2");
    let up = await start();
    for (const endMeanwhile of [false, true]) {
      await survives(heddle, async (finishRunning) => {
        up.child.kill("SIGKILL");
        await up.done;
        if (endMeanwhile) await finishRunning();
        up = await start();
      });
    }
  },
);

test("SIGTERM of up stops the tasks, and the next runs them again", async () => {
  const heddle = heddleHome();
  const up = await heddle.up();
  const id = await heddle.detach("--", "sh", "-c", GATED);
  await expect.poll(() => heddle.lines("starts")).toHaveLength(1);
  up.child.kill("SIGTERM");
  expect((await up.done).code).toBe(0);
  expect(isAlive(Number(heddle.lines("starts")[0].split(" ")[2]))).toBe(false);
  heddle.write(`gate-${id}`, "");
  await heddle.up();
  await heddle.succeed("wait", id);
  expect(heddle.lines("starts")).toHaveLength(2);
});

test("jobs survive SIGKILL of each process of a cluster", async () => {
  const heddle = heddleHome();
  await heddle.up("--cluster", "--managers", "2", "--resources", "memory=2Gi,vcores=2");
  for (const name of ["manager-1", "manager-2", "gateway-1", "node-1", "nats"]) {
    const pidOf = () => heddle.processes().find((entry) => entry.name === name)?.pid;
    await survives(heddle, async () => {
      const pid = pidOf();
      process.kill(pid, "SIGKILL");
      await expect.poll(() => (pidOf() ?? pid) !== pid).toBe(true);
      // A client that has never had an answer does not wait long for a gateway that is still starting.
      await expect.poll(() => heddle.client().queues()).toHaveProperty("queues");
    });
  }
});

test("the other manager takes over from one that holds the scheduler and stays dead", async () => {
  const heddle = heddleHome();
  await heddle.up("--cluster", "--managers", "2", "--no-restart", "--resources", "memory=2Gi,vcores=2");
  const holder = async () => (await heddle.json("cluster")).shards.find(({ name }) => name === "scheduler").manager;
  const first = await holder();
  await survives(heddle, () => process.kill(heddle.processes().find(({ name }) => name === first).pid, "SIGKILL"));
  expect(
    heddle
      .processes()
      .filter(({ role }) => role === "manager")
      .map(({ name }) => name),
  ).toEqual([await holder()]);
});

test("shard threads that crash are replaced, and the tasks go on", async () => {
  const heddle = heddleHome({ NODE_OPTIONS: `--require ${JSON.stringify(resolve("test/support/crash-threads.cjs"))}` });
  const up = await heddle.up("--resources", "memory=2Gi,vcores=2");
  await survives(heddle, async () => {
    up.child.kill("SIGUSR2");
    await expect.poll(() => up.stderr.match(/a shard thread crashed/g)).toHaveLength(4);
  });
});

test("preemption goes on after the pool's threads die with its rounds in hand", async () => {
  const heddle = heddleHome({
    NODE_OPTIONS: `--require ${JSON.stringify(resolve("test/support/kill-pool-tasks.cjs"))}`,
  });
  const queues = heddle.write(
    "queues.yaml",
    "preemption: {grace: 1s}\nqueues: {a: {capacity: 50%}, b: {capacity: 50%}}",
  );
  const up = await heddle.up("--resources", "memory=2Gi,vcores=2", "--queues", queues);
  const borrower = await heddle.detach("--queue", "b", "--count", 2, "--", "sleep", 600);
  await expect.poll(async () => (await heddle.client().job(borrower)).tasks.running).toBe(2);
  expect(await heddle.succeed("run", "--queue", "a", "--", "echo", "mine")).toBe("mine\n");
  expect(heddle.lines("pool-kills")).toHaveLength(2);
  expect(up.stderr.match(/a pool task failed/g)).toHaveLength(2);
  expect(up.stderr).not.toMatch(/shard (thread )?crashed/);
});
