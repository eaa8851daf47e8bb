import { chmodSync, existsSync, readFileSync, rmSync } from "node:fs";
import { userInfo } from "node:os";
import { join } from "node:path";
import { expect, test } from "vitest";
import { rigOf } from "../kernel/checks.mjs";
import { heddleHome, isAlive } from "../support/heddle.ts";

/** Each run is noted with its variables and its pid. It waits while `hold-<kind>` exists, and fails if `fail-<kind>` does. */
const script = (directory) => `#!/bin/sh
cd '${directory}'
env >"$HEDDLE_SCRIPT-$HEDDLE_JOB_ID.env"
echo $$ >"$HEDDLE_SCRIPT.pid"
echo "$HEDDLE_JOB_ID $HEDDLE_SCRIPT $HEDDLE_END_REASON $HEDDLE_EXIT_CODE" >>runs
while [ -e "hold-$HEDDLE_SCRIPT" ]; do sleep 0.05; done
if rm "fail-$HEDDLE_SCRIPT"; then echo "scratch is not mounted" >&2; exit 3; fi
`;

async function clusterWithScripts(...flags) {
  const heddle = heddleHome();
  const path = (name) => join(heddle.directory, name);
  const read = (name) => (existsSync(path(name)) ? readFileSync(path(name), "utf8") : "");
  heddle.write("the script", script(heddle.directory));
  chmodSync(path("the script"), 0o755);
  const up = await heddle.up("-r", "memory=1Gi,vcores=1", "--prolog", "the script", "--epilog", "the script", ...flags);
  const runsOf = (job) =>
    read("runs")
      .split("\n")
      .flatMap((line) => (line.startsWith(`${job} `) ? line.slice(`${job} `.length).trim() : []));
  return {
    heddle,
    up,
    rig: rigOf(heddle.client(), heddle.directory),
    read,
    runsOf,
    remove: (name) => rmSync(path(name)),
  };
}

test("an epilog follows every prolog and keeps the resources, whenever the agent is killed", async () => {
  const { heddle, rig, read, runsOf, remove } = await clusterWithScripts("--cluster");
  const killAgent = () => process.kill(heddle.processes().find(({ role }) => role === "agent").pid, "SIGKILL");
  heddle.write("hold-prolog", "");
  const env = { OF_THE_JOB: "1", HEDDLE_JOB_USER: "root", HEDDLE_END_REASON: "forged" };
  const id = await rig.submit(["sh", "-c", "echo ran >>task; exit 7"], "memory=1Gi", { env });
  await expect.poll(() => runsOf(id)).toEqual(["prolog"]);
  const variables = read(`prolog-${id}.env`).split("\n");
  const { user } = await heddle.json("status", id);
  expect(variables).toEqual(
    expect.arrayContaining([`HEDDLE_JOB_USER=${user}`, `HEDDLE_JOB_UID=${userInfo().uid}`, "HEDDLE_MEMORY_MIB=1024"]),
  );
  expect(variables.filter((line) => /^(OF_THE_JOB|HEDDLE_END_REASON|HEDDLE_NATS|HEDDLE_TOKEN)/.test(line))).toEqual([]);

  const firstProlog = Number(read("prolog.pid"));
  killAgent();
  await expect.poll(() => runsOf(id)).toEqual(["prolog", "epilog returned", "prolog"]);
  expect([isAlive(firstProlog), read("task")]).toEqual([false, ""]);

  heddle.write("hold-epilog", "");
  remove("hold-prolog");
  await expect.poll(() => runsOf(id).slice(3)).toEqual(["epilog exited 7"]);
  const next = await rig.submit(["true"], "memory=1Gi");
  killAgent();
  await expect.poll(() => runsOf(id).slice(3)).toEqual(["epilog exited 7", "epilog exited 7"]);
  expect([(await heddle.json("status", id)).state, runsOf(next)]).toEqual(["running", []]);
  remove("hold-epilog");
  expect([(await rig.client.wait(id)).exitCode, read("task")]).toEqual([7, "ran\n"]);
  expect((await rig.client.wait(next)).state).toBe("succeeded");
});

test("a script that fails or hangs makes the node unhealthy for a time, and costs the task nothing", async () => {
  const { heddle, rig, read, runsOf } = await clusterWithScripts("--script-backoff", "2s", "--epilog-timeout", "3s");
  heddle.write("fail-prolog", "");
  const id = await rig.submit(["printenv", "HEDDLE_ATTEMPT", "HEDDLE_RESTART_COUNT"], undefined, { requeue: false });
  await expect.poll(rig.node).toMatchObject({
    state: "unhealthy",
    unhealthy: expect.stringContaining(`its prolog for job ${id} ended with 3: scratch is not mounted`),
  });
  expect((await rig.client.wait(id)).state).toBe("succeeded");
  expect(runsOf(id)).toEqual(["prolog", "epilog returned", "prolog", "epilog exited 0"]);
  expect(await rig.output((await rig.containers(id)).at(-1))).toBe("1\n0\n");

  heddle.write("hold-prolog", "");
  heddle.write("hold-epilog", "");
  const cancelled = await rig.submit(["true"]);
  await expect.poll(() => runsOf(cancelled)).toEqual(["prolog"]);
  await rig.cancel(cancelled);
  expect(runsOf(cancelled)).toEqual(["prolog", "epilog cancelled"]);
  expect((await rig.node()).unhealthy).toContain(`its epilog for job ${cancelled} did not finish in 3s`);
  await expect.poll(() => ["prolog.pid", "epilog.pid"].some((name) => isAlive(Number(read(name))))).toBe(false);
});

test("stopping heddle up runs the epilogs of the tasks that it stops", async () => {
  const { up, rig, runsOf } = await clusterWithScripts();
  const id = await rig.submit(["sleep", "1000"]);
  await rig.started(id);
  up.child.kill("SIGTERM");
  await up.done;
  expect(runsOf(id)).toEqual(["prolog", "epilog shutdown 143"]);
});
