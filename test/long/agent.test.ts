import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { chmodSync, existsSync, rmSync, statSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { stopTasks } from "../../dist/src/agent/start.js";
import { Client } from "../../src/client/client.ts";
import { rigOf } from "../kernel/checks.mjs";
import { withoutCgroups, withoutRoot } from "../support/cgroups.ts";
import { heddleHome } from "../support/heddle.ts";
import { startNats } from "../support/nats.ts";
import { standInNvidiaSmi } from "../support/nvidia-smi.mjs";
import { scratch } from "../support/scratch.ts";

const sh = (code) => ["sh", "-c", code];

test("inputs, standard input, scratch space, log caps and health, on one node", async () => {
  const heddle = heddleHome();
  const { directory, succeed, write } = heddle;
  const health = ["--health-script", `cat ${directory}/health`, "--health-interval", "100ms"];
  write("health", "fine");
  await heddle.up("-r", "memory=4Gi,vcores=4", "--work-dir", "a,b", "--log-size", "1Mi", ...health);
  const rig = rigOf(heddle.client(), directory);

  const server = createServer((request, response) =>
    response.writeHead(request.url === "/web" ? 200 : 404).end("web\n"),
  );
  onTestFinished(() => server.close());
  await once(server.listen(0, "127.0.0.1"), "listening");
  const url = `http://127.0.0.1:${server.address().port}`;
  execFileSync("tar", ["-czf", "pack.tgz", write("packed", "packed\n")], { cwd: directory });
  const inputs = ["--file", `${write("data", "data\n")}#in/data`, "--archive", "pack.tgz#pack", "--file", `${url}/web`];
  const piped = heddle.start(["run", ...inputs, "--", "cat", "in/data", "pack/packed", "web", "-"], {
    input: "piped\n",
  });
  expect(await piped.done).toMatchObject({ code: 0, stdout: "data\npacked\nweb\npiped\n" });
  const missing = await rig.client.wait(
    await rig.submit(["true"], undefined, { files: [{ link: "x", source: { url } }] }),
  );
  expect(missing.message).toMatch(/its input x could not be had: .* answered 404/);

  const scratches = [];
  for (const _ of [1, 2]) scratches.push((await rig.run(sh('touch "$TMPDIR/x" && printf "$HEDDLE_WORK_DIR"'))).output);
  expect(scratches.map((path) => path[directory.length + 1]).sort()).toEqual(["a", "b"]);
  await expect.poll(() => scratches.some(existsSync)).toBe(false);

  // The second runs under the first one's supervisor.
  await rig.client.wait(await rig.submit(["true"], undefined, { env: { SECRET: "first" } }));
  expect((await rig.run(sh('echo "[$SECRET]"; ls /proc/$$/fd'))).output).toBe("[]\n0\n1\n2\n");

  const { job, container } = await rig.run(sh("head -c 5000000 /dev/zero; echo last"));
  const logs = await heddle.run("logs", job.id);
  expect([logs.stdout.length, logs.stdout.slice(-5)]).toEqual([2 ** 20, "last\n"]);
  expect(logs.stderr).toMatch(/3951429 bytes of the stdout of task 0 were dropped/);
  const file = join(heddle.home, `embedded/agents/node-1/logs/${job.id}/${container.id}.stdout`);
  await expect.poll(() => statSync(file).blocks * 512).toBeLessThan(1.5 * 2 ** 20);

  // Scenario 15: a node that trips keeps what runs, says why to what waits, and returns by itself.
  const running = await rig.submit(["sleep", "1000"]);
  await rig.started(running);
  await expect.poll(async () => (await rig.node()).measured.memoryMiB).toBeGreaterThan(0);
  write("health", "ERROR the fan has stopped");
  await expect.poll(async () => (await rig.node()).state).toBe("unhealthy");
  const waiting = await rig.submit(["true"]);
  expect(await succeed("why", waiting)).toContain("the fan has stopped");
  expect(await heddle.json("status", running)).toMatchObject({ state: "running", using: { cpus: expect.any(Number) } });
  write("health", "fine");
  expect((await rig.client.wait(waiting)).state).toBe("succeeded");
  expect(await heddle.json("nodes", "drain", "node-1", "--reason", "dust")).toMatchObject({
    nodes: [{ state: "draining" }],
  });
});

test("GPUs stay disjoint across a SIGKILL of the agent, a failed one is withdrawn alone, and logs outlive the node", async () => {
  const tools = scratch();
  const list = standInNvidiaSmi(tools);
  const heddle = heddleHome({ PATH: `${tools}:${process.env.PATH}` });
  await heddle.up("--cluster", "-r", "memory=8Gi,vcores=8", "--health-interval", "200ms");
  const rig = rigOf(heddle.client(), heddle.directory);
  const agent = () => heddle.processes().find(({ role }) => role === "agent").pid;
  const hold = async (gpu) => {
    const wait = 'echo "$CUDA_VISIBLE_DEVICES"; until [ -e "end-$HEDDLE_JOB_ID" ]; do sleep 0.1; done; exit 7';
    const id = await rig.submit(sh(wait), `gpu=${gpu}`);
    return { id, devices: await rig.said(await rig.started(id)) };
  };
  expect(await rig.node()).toMatchObject({ capacity: { gpu: 4 }, attributes: { "gpu.model": "Stand-in 9" } });
  expect((await rig.node()).isolation).toContain(withoutCgroups ? "GPUs not fenced" : "GPUs fenced");
  expect((await rig.run(["printenv", "CUDA_VISIBLE_DEVICES"])).output).toBe("\n");

  const [pair, single] = [await hold(2), await hold(1)];
  expect([pair.devices, single.devices]).toEqual(["GPU-0,GPU-2", "GPU-1"]);
  process.kill(agent(), "SIGKILL");
  expect((await hold(1)).devices).toBe("GPU-3");
  heddle.write(`end-${pair.id}`, "");
  expect((await rig.client.wait(pair.id)).exitCode).toBe(7);
  list(1, 2, 3);
  await expect.poll(async () => (await rig.node()).capacity.gpu).toBe(3);
  expect((await hold(1)).devices).toBe("GPU-2");

  // Scenario 18. The agent keeps a container's record until the cluster has its logs.
  const { job, container } = await rig.run(sh("echo the stack trace >&2; exit 1"));
  const home = join(heddle.home, "cluster/agents/node-1");
  await expect.poll(() => existsSync(join(home, `containers/${container.id}`))).toBe(false);
  rmSync(join(home, "logs"), { recursive: true });
  expect(await heddle.run("logs", job.id)).toMatchObject({ code: 0, stderr: "the stack trace\n" });
});

test("an agent that is root runs a task as its submitter, and refuses root and strangers", async ({ skip }) => {
  if (withoutRoot) skip(withoutRoot);
  const token = "a-token-for-this-test";
  const heddle = heddleHome({ HEDDLE_NATS: await startNats(), HEDDLE_TOKEN: token });
  const { directory } = heddle;
  chmodSync(directory, 0o755);
  writeFileSync(join(directory, "private"), "root's", { mode: 0o600 });
  onTestFinished(() => stopTasks(join(directory, "agent")));
  heddle.start(["manager"]);
  heddle.start(["agent", "--directory", "agent"]);
  const gateway = heddle.start(["gateway", "--port", "0"]);
  await expect.poll(() => gateway.stdout).toContain("listening: ");
  const client = new Client({ url: /listening: (\S+)/.exec(gateway.stdout)[1], token });
  const rig = rigOf(client, directory);
  const as = async (user, command, more) => {
    const job = await client.wait(await client.submit({ command, ...more }, { as: user }));
    return job.message ?? (await rig.output((await rig.containers(job.id))[0]));
  };
  const files = [{ link: "note", source: { text: "it's\nhere\n" } }];
  const said = await as("daemon", sh('id; cat note; touch "$TMPDIR/x"; echo "$A" >>/dev/stdout'), {
    files,
    env: { A: "a'\nb" },
  });
  expect(said).toBe(`${execFileSync("id", ["daemon"])}it's\nhere\na'\nb\n`);
  expect(await as("root", ["true"])).toContain("runs no task as root");
  expect(await as("0", ["true"])).toContain("0 has no account");
  expect(await as("daemon", ["nope"])).toContain("cannot run nope");
  expect(await as("daemon", ["true"], { output: join(directory, "private") })).toContain("cannot write its output");
  const forbidden = [{ link: "x", source: { url: `file://${directory}/private` } }];
  expect(await as("daemon", ["cat", "x"], { files: forbidden })).toContain("Permission denied");
});
