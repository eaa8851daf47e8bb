import { mkdirSync, realpathSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { resolvedPaths } from "../support/generated.ts";
import { heddleHome, isAlive } from "../support/heddle.ts";

test("a task gets its arguments, directory and environment as typed, and gives back its output and code", async () => {
  const heddle = heddleHome();
  await heddle.up();
  expect(await heddle.run("run", "--", "sh", "-c", "echo hi; echo oh >&2; exit 7")).toEqual({
    code: 7,
    stdout: "hi\n",
    stderr: "oh\n",
  });

  const hostile = ["it's", '"q"', "$(touch pwned)", "a\nb", "*", ">x", "", "--json", "é😀"];
  const script = "console.log(JSON.stringify([process.argv.slice(1), process.cwd(), process.env]))";
  const env = { "odd.name": "x'y", RANDOM: "a[$(touch pwned)]", HEDDLE_NATS: "secret" };
  const { stdout } = await heddle.start(["run", "--", process.execPath, "-e", script, "--", ...hostile], { env }).done;
  const [args, directory, seen] = JSON.parse(stdout);
  expect([args, directory]).toEqual([hostile, realpathSync(heddle.directory)]);
  expect(seen).toMatchObject({ "odd.name": "x'y", RANDOM: env.RANDOM, HEDDLE_TASK_INDEX: "0", HEDDLE_NODE: "node-1" });
  expect([seen.HEDDLE_NATS, seen.HEDDLE_TOKEN]).toEqual([undefined, undefined]);

  const large = await heddle.succeed("run", "--count", "2", "--", "seq", "200000");
  expect(large.split("\n").filter((line) => line === "123456")).toHaveLength(2);
  expect(large).toHaveLength(2 * 1_288_895);
});

test("a job file is submitted, waited for, listed and read back", async () => {
  const heddle = heddleHome();
  await heddle.up();
  const file = heddle.write(
    "job.yaml",
    "name: pair\ncount: 2\ncommand: echo $HEDDLE_TASK_INDEX; exit $HEDDLE_TASK_INDEX\n",
  );
  const id = (await heddle.succeed("submit", file)).trim();
  expect(await heddle.run("wait", id)).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/task 1 failed on node-1/),
  });
  expect(await heddle.succeed("logs", id)).toBe("0\n1\n");
  expect(await heddle.json("status", id)).toMatchObject({
    queue: "root.default",
    state: "failed",
    tasks: { pending: 0, running: 0, succeeded: 1, failed: 1, cancelled: 0 },
    preemptions: 0,
  });
  expect((await heddle.json("jobs", "--state", "failed")).jobs).toMatchObject([{ name: "pair" }]);
});

test("Ctrl-C cancels the job and leaves no process behind", async () => {
  const heddle = heddleHome();
  await heddle.up();
  const run = heddle.start(["run", "--", "sh", "-c", "sleep 600 & echo $$ $!; wait"]);
  await expect.poll(() => run.stdout).toMatch(/\n/);
  run.child.kill("SIGINT");
  expect((await run.done).code).toBe("SIGINT");
  expect(run.stdout.trim().split(" ").map(Number).filter(isAlive)).toEqual([]);
  expect((await heddle.json("jobs")).jobs).toMatchObject([{ state: "cancelled" }]);
});

test("each mistake gets a short message that names its cause", async () => {
  const heddle = heddleHome();
  const refuses = async (args, code, message, env = {}) => {
    const result = await heddle.start(args, { env }).done;
    expect(result).toMatchObject({ code, stdout: "", stderr: expect.stringMatching(message) });
    expect(result.stderr.trim().split("\n").length).toBeLessThanOrEqual(2);
  };
  await refuses(["jobs"], 1, /start one with heddle up/);
  const up = await heddle.up();
  mkdirSync(join(heddle.directory, "folder"));
  await refuses(["run", "--queue", "nope", "--", "true"], 1, /no queue "nope".*root\.default/);
  await refuses(["run", "--resources", "memory=lots", "--", "true"], 2, /memory=lots is not an amount/);
  await refuses(["run", "--", "no-such-program"], 127, /cannot run no-such-program: not found/);
  await refuses(["run", "--", "./folder"], 126, /not executable/);
  await refuses(["status", "999"], 1, /no job 999/);
  const held = await Promise.all([1, 2].map(() => heddle.client().submit({ command: ["true"], hold: true })));
  await refuses(["cancel", String(held[0]), "999", String(held[1])], 1, /no job 999/);
  for (const id of held) expect((await heddle.client().job(id)).state).toBe("cancelled");
  await refuses(["jobs", "--token", "wrong"], 1, /does not know this token/);
  await refuses(["submit", heddle.write("bad.yaml", "comand: ls")], 1, /bad\.yaml.*comand.*mean command\?/);
  await refuses(["run", "--queue", "defualt", "--", "true"], 1, /did you mean default\?/);
  await refuses(["run", "--resources", "memroy=1G", "--", "true"], 2, /did you mean memory\?/);
  await refuses(["queues", "aply", "queues.yaml", "--dry-run"], 2, /did you mean apply\?/);
  await refuses(["nodes", "drian", "node-1"], 2, /did you mean drain\?/);
  await refuses(["run", "--time-limit", "200ms", "--", "sleep", "600"], 124, /its time limit of 200ms/);
  for (const search of ["jobs", "usage"]) {
    expect((await heddle.run(search, "--queue", "defualt")).stderr).toMatch(/no queue defualt.*mean default\?/);
  }
  await refuses(["up", "--port", "0"], 1, /already running/);
  await refuses(["up", "--port", new URL(up.url).port], 1, /already in use/, {
    HEDDLE_HOME: join(heddle.directory, "other"),
  });
  up.child.kill("SIGINT");
  await up.done;
  await refuses(["jobs"], 1, /cannot reach the cluster at http/);
});

test("the API wants a token, repeats a submission's id, and describes itself", async () => {
  const heddle = heddleHome();
  const { url } = await heddle.up();
  expect((await fetch(`${url}/v1/jobs`)).status).toBe(401);
  const submit = () => heddle.client().submit({ command: ["true"] }, { idempotencyKey: "once" });
  expect(await submit()).toBe(await submit());
  const paths = resolvedPaths(await (await fetch(`${url}/v1/openapi.json`)).json());
  expect(paths["/v1/jobs"].post.requestBody.content["application/json"].schema.properties).toHaveProperty("command");
});
