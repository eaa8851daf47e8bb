import { chmodSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { stopTasks } from "../../dist/src/agent/start.js";
import { Client } from "../../src/client/client.ts";
import { twoAccounts } from "../support/accounts.ts";
import { withoutCgroups, withoutRoot } from "../support/cgroups.ts";
import { heddleHome, isAlive } from "../support/heddle.ts";
import { startNats } from "../support/nats.ts";

const TOKEN = "a-token-for-this-test";
const sh = (code) => ["sh", "-c", code];
/** `tail` keeps a line that never ends. */
const MEMORY_HOG = ["bash", "-c", "exec tail < <(head -c 200M /dev/zero; sleep 600)"];

/** A manager, a gateway, and an agent that can be started again. */
async function startCluster(...agentFlags) {
  const heddle = heddleHome({ HEDDLE_NATS: await startNats(), HEDDLE_TOKEN: TOKEN });
  chmodSync(heddle.directory, 0o755);
  onTestFinished(() => stopTasks(join(heddle.directory, "agent")));
  heddle.start(["manager"]);
  const startAgent = () => heddle.start(["agent", "--directory", "agent", "-r", "memory=4Gi,vcores=4", ...agentFlags]);
  const agent = startAgent();
  const gateway = heddle.start(["gateway", "--port", "0"]);
  await expect.poll(() => gateway.stdout).toContain("listening: ");
  const url = /listening: (\S+)/.exec(gateway.stdout)[1];
  const client = new Client({ url, token: TOKEN });
  await expect.poll(async () => (await client.nodes()).nodes[0]?.state).toBe("ready");
  const commandWith = (token) => heddle.commandOf({ env: { HEDDLE_URL: url, HEDDLE_TOKEN: token } });
  return { heddle, client, agent, startAgent, commandWith };
}

async function outputOf(client, id, command, options = {}) {
  const pieces = [];
  const step = await client.exec(id, command, { ...options, onOutput: (bytes) => pieces.push(bytes) });
  return { ...(await step.exited), text: Buffer.concat(pieces).toString().trim() };
}

/** Starts `heddle exec` of a command that ignores a hang-up and reads none of its input. */
async function startStubborn(heddle, id) {
  const command = heddle.start(["exec", id, "--", ...sh("trap '' HUP; echo $$; exec sleep 600")], {
    input: Buffer.alloc(2 ** 24),
  });
  command.child.stdin.on("error", () => {});
  await expect.poll(() => command.stdout + command.stderr).toMatch(/^\d+\n$/);
  return { command, pid: Number(command.stdout) };
}

test("with a root agent, a step is its task's user in its task's cgroup, also after the agent's restart", async ({
  skip,
}) => {
  if (withoutRoot ?? withoutCgroups) skip(withoutRoot ?? withoutCgroups);
  const [ana, ben] = await twoAccounts();
  const { client, agent, startAgent, commandWith } = await startCluster();
  const commandOf = async ({ name }) => commandWith((await commandWith(TOKEN).json("token", "create", name)).token);
  const [anas, bens] = await Promise.all([commandOf(ana), commandOf(ben)]);
  const describe = "id; pwd; umask; ulimit -n; echo $COLOUR; cat /proc/self/cgroup";
  const job = { command: sh(`(${describe}) >seen; exec sleep 600`), env: { COLOUR: "red" }, resources: "memory=128Mi" };
  const id = await client.submit({ ...job, submitter: { directory: ana.home, umask: "027" } }, { as: ana.name });

  const expectSameWorld = async () => {
    const seen = await anas.succeed("exec", id, "--", ...sh(`(${describe}) >/dev/stdout`));
    await expect.poll(() => readFileSync(join(ana.home, "seen"), "utf8")).toBe(seen);
    expect(seen).toContain(`uid=${ana.uid}(`);
  };
  await expectSameWorld();
  expect(await anas.succeed("exec", id, "--pty", "--", ...sh("stat -c %U $(tty)"))).toContain(ana.name);
  expect(await bens.run("exec", id, "--", "true")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("belongs to"),
  });
  const { entries } = await client.transport.call("GET /v1/audit", { query: { user: ben.name } });
  expect(entries).toMatchObject([
    { action: expect.stringMatching(/\/exec$/), outcome: expect.stringContaining("forbidden") },
  ]);
  expect(await outputOf(client, id, MEMORY_HOG)).toMatchObject({
    exitCode: 137,
    message: expect.stringContaining("out of memory"),
  });

  const stubborn = await startStubborn(anas, id);
  agent.child.kill("SIGKILL");
  await agent.done;
  startAgent();
  expect(await stubborn.command.done).toMatchObject({ code: 1, stderr: expect.stringContaining("hung up") });
  await expectSameWorld();
  await expect.poll(() => isAlive(stubborn.pid)).toBe(false);
  expect(await client.job(id)).toMatchObject({ state: "running", restarts: 0 });

  // When it is the task that takes the memory, a step that happens to be there does not hide that.
  const command = sh("until [ -e go ]; do sleep 0.05; done; tail /dev/zero; sleep 600");
  const hog = await client.submit({ command, directory: ana.home, resources: "memory=100Mi" }, { as: ana.name });
  await outputOf(client, hog, sh("touch go; exec sleep 600"));
  expect(await client.wait(hog)).toMatchObject({ state: "failed", message: expect.stringContaining("out of memory") });
});

test("without cgroups, a step goes with its killed client, is killed for memory alone, and ends with its task", async () => {
  const { heddle, client, commandWith } = await startCluster("--no-cgroups", "--same-user");
  const command = sh("until [ -e end ]; do sleep 0.1; done");
  const id = await client.submit({ command, directory: heddle.directory, resources: "memory=128Mi" });

  expect(await outputOf(client, id, MEMORY_HOG)).toMatchObject({
    exitCode: 137,
    message: expect.stringContaining("out of memory"),
  });
  const stubborn = await startStubborn(commandWith(TOKEN), id);
  stubborn.command.child.kill("SIGKILL");
  const left = [
    await outputOf(client, id, ["env", "-i", "/bin/sh", "-c", "/bin/sleep 600 & echo $!"]),
    await outputOf(client, id, sh("setsid sleep 600 & echo $!")),
  ].map(({ text }) => Number(text));
  await expect.poll(() => isAlive(stubborn.pid)).toBe(false);

  expect(left.map(isAlive)).toEqual([true, true]);
  heddle.write("end", "");
  expect((await client.wait(id)).state).toBe("succeeded");
  expect(left.map(isAlive)).toEqual([false, false]);
});
