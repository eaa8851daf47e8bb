import { spawnSync } from "node:child_process";
import { chmodSync, readdirSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { stopTasks } from "../../dist/src/agent/start.js";
import { twoAccounts } from "../support/accounts.ts";
import { withoutRoot } from "../support/cgroups.ts";
import { heddleHome } from "../support/heddle.ts";
import { buildLayout, ownLayerOf, requireImageTools, startRegistry } from "../support/images.ts";
import { startNats } from "../support/nats.ts";
import { requireProgram } from "../support/programs.ts";

const PASSWORD = "a-password-to-look-for";
const SMALL = ["--resources", "memory=128Mi,vcores=1"];

/** A manager, a gateway and root agents, with the command of each of two accounts. */
async function clusterOf(context, ...names) {
  context.skip(withoutRoot !== undefined, withoutRoot);
  requireImageTools(context);
  requireProgram(context, "bwrap");
  const accounts = await twoAccounts();
  const heddle = heddleHome({ HEDDLE_NATS: await startNats(), HEDDLE_TOKEN: "a-token-for-this-test" });
  chmodSync(heddle.directory, 0o755);
  function startAgent(name) {
    onTestFinished(() => stopTasks(join(heddle.directory, name)));
    return heddle.start(["agent", "--name", name, "--directory", name, "--resources", "memory=1Gi,vcores=1"]);
  }
  const agents = names.map(startAgent);
  const gateway = heddle.start(["gateway", "--port", "0"]);
  const servers = [heddle.start(["manager"]), gateway, ...agents];
  await expect.poll(() => gateway.stdout).toContain("listening: ");
  const HEDDLE_URL = /listening: (\S+)/.exec(gateway.stdout)[1];
  const administrator = heddle.commandOf({ env: { HEDDLE_URL } });
  const commandOf = async ({ name, home }) => {
    const { token } = await administrator.json("token", "create", name);
    return (env = {}) => heddle.commandOf({ cwd: home, env: { HEDDLE_URL, HEDDLE_TOKEN: token, HOME: home, ...env } });
  };
  const [ana, ben] = await Promise.all(accounts.map(commandOf));
  return { heddle, administrator, ana, ben, agents, servers, startAgent };
}

test("a private image runs for its owner only, its faults are named, and its password shows nowhere", async (context) => {
  const { heddle, administrator, ana, ben, servers } = await clusterOf(context, "n1", "n2");
  const registry = await startRegistry({ users: { ana: PASSWORD } });
  const layout = buildLayout({ files: { secret: "the weights\n" } });
  const corrupt = buildLayout({ files: { secret: "others" } });
  const digest = registry.push(layout, "app:1");
  registry.push(corrupt, "app:corrupt");
  registry.corrupt(corrupt);
  const loggedIn = ana(registry.login("ana"));
  const image = (suffix) => [...SMALL, "--image", `${registry.host}/app${suffix}`];

  const gang = await loggedIn.detach(
    ...image(":1"),
    "--gang",
    "--count",
    2,
    "--",
    "sh",
    "-c",
    "cat /secret; env; sleep 1000",
  );

  await expect.poll(async () => (await loggedIn.succeed("logs", gang)).match(/the weights/g)?.length).toBe(2);
  expect(registry.downloadsOf(layout)).toBe(2);
  const secrets = [PASSWORD, Buffer.from(`ana:${PASSWORD}`).toString("base64")];
  const patterns = secrets.flatMap((secret) => ["-e", secret]);
  expect(
    spawnSync("grep", ["-rlD", "skip", ...patterns, "n1", "n2"], { cwd: heddle.directory }).stdout.toString(),
  ).toBe("");
  await loggedIn.succeed("cancel", gang);

  const refusals = await Promise.all([
    ben().run("run", ...image(":1"), "--", "cat", "/secret"),
    ben(registry.login("ana", "a guess")).run("run", ...image(`@${digest}`), "--", "cat", "/secret"),
    loggedIn.run("run", ...image(":nightly"), "--", "cat", "/secret"),
    loggedIn.run("run", ...image(":corrupt"), "--", "cat", "/secret"),
  ]);
  const causes = [
    "denied access, and the job has no credentials for it",
    "denied access with the job's credentials",
    "has no tag nightly in app",
    `its layer sha256:${ownLayerOf(corrupt)} is corrupt`,
  ];
  expect(refusals).toEqual(causes.map((cause) => ({ code: 126, stdout: "", stderr: expect.stringContaining(cause) })));

  const views = await Promise.all(
    [
      ["status", gang, "--json"],
      ["logs", gang],
      ["audit", "--json"],
    ].map((args) => administrator.succeed(...args)),
  );
  expect(await loggedIn.succeed("status", gang)).toContain(`${registry.host}/app:1 (${digest})`);
  const shown = JSON.stringify([views, refusals, servers.map(({ stdout, stderr }) => stdout + stderr)]);
  for (const secret of secrets) expect(shown).not.toContain(secret);
});

/** Passes a registry on, but holds back one layer until `flow` is called. */
async function holdingProxy(registry, layout) {
  const held = new Set();
  let isFlowing = false;
  const server = createServer(async ({ url, headers }, response) => {
    if (!isFlowing && url.endsWith(ownLayerOf(layout))) {
      held.add(response.on("close", () => held.delete(response)));
      return;
    }
    const answer = await fetch(`http://${registry.host}${url}`, { headers: { accept: headers.accept ?? "*/*" } });
    response.writeHead(answer.status, Object.fromEntries(answer.headers)).end(Buffer.from(await answer.arrayBuffer()));
  });
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  onTestFinished(() => server.close().closeAllConnections());
  return { host: `127.0.0.1:${server.address().port}`, held, flow: () => (isFlowing = true) };
}

test("a pull shows its progress, ends with a cancel or its agent, and is made anew by the next agent", async (context) => {
  const { heddle, ana, agents, startAgent } = await clusterOf(context, "n1");
  const registry = await startRegistry();
  const layout = buildLayout({ files: { version: "whole" }, config: { Cmd: ["cat", "/version"] } });
  registry.push(layout, "app");
  const proxy = await holdingProxy(registry, layout);
  const user = ana();
  const drafts = () => readdirSync(join(heddle.directory, "n1/work/images")).filter((name) => name.includes("-"));

  const cancelled = await user.detach(...SMALL, "--image", `${proxy.host}/app`);
  await expect.poll(() => user.succeed("status", cancelled)).toMatch(/pulling its image, \S+ of \dMi/);
  await expect.poll(() => proxy.held.size).toBe(1);
  await user.succeed("cancel", cancelled);
  await expect.poll(() => [proxy.held.size, drafts()]).toEqual([0, []]);

  const cut = await user.detach(...SMALL, "--image", `${proxy.host}/app`);
  await expect.poll(() => proxy.held.size).toBe(1);
  agents[0].child.kill("SIGKILL");
  await expect.poll(() => proxy.held.size).toBe(0);
  expect(drafts()).not.toEqual([]);
  proxy.flow();
  startAgent("n1");

  await user.succeed("wait", cut);
  expect(await user.succeed("logs", cut)).toBe("whole");
  await expect.poll(drafts).toEqual([]);
});
