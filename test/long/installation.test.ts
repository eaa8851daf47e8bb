import { existsSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { Client } from "../../src/client/client.ts";
import { freePort } from "../../src/deploy/io/ports.ts";
import { Subjects } from "../../src/protocol/layout.ts";
import { connectNats, onDenial } from "../../src/runtime/nats/connection.ts";
import { echoServer, exchange, portIn, startForward } from "../support/forwarding.ts";
import { heddleHome } from "../support/heddle.ts";
import { startService } from "../support/services.ts";
import { install } from "../support/units.mjs";

/** Tries what a node's credentials must not do, and expects the server to refuse each. */
async function expectConfined(address, node) {
  const connection = await connectNats(address, "test");
  const denied = [];
  onDenial(connection, (subject) => denied.push(subject));
  const subjects = new Subjects("main");
  const published = [subjects.agentLink(0, "other"), subjects.inbox("control"), "$JS.API.STREAM.NAMES"];
  const heard = [subjects.inbox("agent:other"), "heddle.main.journal.control"];
  for (const subject of [subjects.agentLink(0, node), ...published]) connection.publish(subject);
  for (const subject of heard) connection.subscribe(subject, { callback() {} });
  await expect.poll(() => denied).toEqual([...published, ...heard]);
  await connection.close();
}

test("what heddle init writes runs with TLS, survives a rolling restart, and confines each machine", {
  timeout: 240_000,
}, async () => {
  const heddle = heddleHome();
  const [port, natsPort] = [await freePort(0), await freePort(0)];
  const files = join(heddle.directory, "heddle-install");
  await heddle.succeed("init", "--servers", "127.0.0.1", "--port", port, "--nats-port", natsPort);
  expect((await heddle.run("init")).stderr).toContain("is not empty");
  expect(statSync(join(files, "installation.json")).mode & 0o777).toBe(0o600);
  const installServer = () =>
    install(readFileSync(join(files, "servers/127.0.0.1/install.sh")), join(heddle.directory, "server"), "127.0.0.1");
  const server = installServer();
  const machine = install(
    await heddle.succeed("init", "add", "gpu-7", "--", "--same-user"),
    join(heddle.directory, "machine"),
    "127.0.0.1",
  );
  expect(readFileSync(join(files, "machines/gpu-7/heddle-agent.service"), "utf8")).toMatch(
    /^KillMode=process\nDelegate=yes$/m,
  );
  const units = {
    nats: server("nats"),
    manager: server("manager"),
    gateway: server("gateway"),
    agent: machine("agent"),
  };
  const healthPorts = { manager: await freePort(0), agent: await freePort(0) };
  for (const [role, health] of Object.entries(healthPorts)) units[role].command.push("--health", String(health));
  const readiness = () =>
    Promise.all(
      Object.values(healthPorts).map(async (health) => (await fetch(`http://127.0.0.1:${health}/readyz`)).status),
    );
  const services = Object.fromEntries(Object.entries(units).map(([role, unit]) => [role, startService(unit)]));

  const address = JSON.parse(readFileSync(join(files, "client.json"), "utf8"));
  const client = new Client(address);
  await expect.poll(async () => (await client.nodes()).nodes[0]?.state).toBe("ready");
  await expect(new Client({ ...address, ca: undefined }).nodes()).rejects.toThrow(/cannot trust/);
  await expect.poll(readiness).toEqual([200, 200]);
  const script = "echo $HEDDLE_NATS$HEDDLE_NATS_CREDENTIALS$HEDDLE_TOKEN. >> runs; until [ -e go ]; do sleep 0.1; done";
  const id = await client.submit({ directory: heddle.directory, command: ["/bin/sh", "-c", script] });
  await expect.poll(() => heddle.lines("runs")).toEqual(["."]);
  const serving = await client.submit({ directory: heddle.directory, port: true, command: echoServer("port") });
  const user = heddle.commandOf({
    env: { HEDDLE_URL: address.url, HEDDLE_TOKEN: address.token, HEDDLE_CA: address.ca },
  });
  const forward = await startForward(user, serving, `0:${await portIn(heddle, "port")}`);
  const answer = () => exchange(forward.port, "hi ").then(String, String);
  expect(await answer()).toBe("hi bye");
  for (const [role, unit] of Object.entries(units)) {
    services[role].child.kill();
    await services[role].exited;
    services[role] = startService(unit);
  }
  await expect.poll(answer).toBe("hi bye");
  await client.cancel(serving);
  expect((await forward.done).code).toBe(0);
  heddle.write("go", "");
  expect([(await client.wait(id)).state, heddle.lines("runs")]).toEqual(["succeeded", ["."]]);

  const { HEDDLE_NATS, HEDDLE_NATS_CREDENTIALS: credentialsFile, HEDDLE_NATS_CA: caFile } = units.agent.env;
  const agent = { urls: [HEDDLE_NATS], credentialsFile, caFile };
  await expectConfined(agent, "gpu-7");
  await expect(connectNats({ ...agent, credentialsFile: undefined }, "test")).rejects.toThrow(
    /refuses these credentials/,
  );
  const misnamed = await heddle.start(["agent", "--name", "gpu-8"], { env: units.agent.env }).done;
  expect(misnamed.stderr).toContain("not those of the node gpu-8");

  await heddle.succeed("init", "revoke", "gpu-7");
  services.nats.child.kill();
  await services.nats.exited;
  await expect.poll(readiness).toEqual([503, 503]);
  startService(installServer()("nats"));
  await expect(connectNats(agent, "test")).rejects.toThrow(/refuses these credentials/);
});

test("heddle init add refuses flags with which the agent would never start", async () => {
  const heddle = heddleHome();
  await heddle.succeed("init", "--servers", "127.0.0.1");
  const mistakes = [
    [["--lable", "gpu"], /unknown option '--lable'.*--label/],
    [["--cpu-limit", "200"], /from 1 to 100/],
    [["--rack"], /argument missing/],
    [["gpu"], /too many arguments/],
    [["--help"], /unknown option '--help'/],
    [["--yarn-port", "9"], /needs --yarn-rpc/],
    [["--name", "other"], /those of the node gpu-7/],
    [["--cluster-name", "other"], /for the cluster main/],
  ];
  for (const [flags, cause] of mistakes) {
    const refusal = await heddle.run("init", "add", "gpu-7", "--", ...flags);
    expect(refusal).toMatchObject({ code: 2, stdout: "", stderr: expect.stringMatching(cause) });
  }
  expect(existsSync(join(heddle.directory, "heddle-install/machines"))).toBe(false);
  expect(await heddle.succeed("init", "add", "gpu-7", "--", "--site", "/only/on/gpu-7.xml")).toContain("--site");
});

test("nothing goes beyond loopback without TLS, or to a NATS without credentials, unasked", async () => {
  const heddle = heddleHome({ HEDDLE_TOKEN: "a-token-for-this-test" });
  const port = await freePort(0);
  startService({ command: [process.env.HEDDLE_NATS_SERVER, "--addr", "127.0.0.1", "--port", String(port)] });
  const nats = ["--nats", `nats://127.0.0.1:${port}`];
  expect((await heddle.run("gateway", "--host", "0.0.0.0", "--port", 0, ...nats)).stderr).toMatch(
    /without TLS.*--insecure/,
  );
  expect((await heddle.run("agent", "--nats", `nats://0.0.0.0:${port}`)).stderr).toMatch(/without TLS.*--insecure/);
  expect((await heddle.run("manager", ...nats)).stderr).toContain("asks for no credentials");
});

test("the agents of heddle up --cluster are confined too", async () => {
  const heddle = heddleHome();
  await heddle.up("--cluster");
  const { listen, accounts } = JSON.parse(readFileSync(join(heddle.home, "cluster/nats.conf"), "utf8"));
  const { password } = accounts.heddle.users.find(({ user }) => user === "node-1");
  const url = `nats://node-1:${password}@${listen}`;
  const { pid } = heddle.processes().find(({ role }) => role === "agent");
  expect(readFileSync(`/proc/${pid}/environ`, "utf8").split("\0")).toContain(`HEDDLE_NATS=${url}`);
  await expectConfined({ urls: [url] }, "node-1");
});
