import { spawn } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeEach, describe, inject, onTestFinished } from "vitest";
import { freePort } from "../../src/deploy/io/ports.ts";
import { natsConfiguration } from "../../src/deploy/local/local-nats.ts";
import { findNatsServer } from "../../src/deploy/processes/nats-server.ts";
import { scratch } from "./scratch.ts";

const PASSWORD = "for-this-test";

/** Defines the same tests for the pinned nats-server and for the oldest supported one. */
export function onEachNatsVersion(defineTests) {
  for (const server of inject("natsServers")) {
    describe(`nats-server ${server.version}`, () => {
      beforeEach(({ skip }) => skip(server.missing !== undefined, server.missing));
      defineTests(server);
    });
  }
}

/** A real nats-server for this test. `more` is added to its configuration. */
export async function runNats(server, { agents = [], store = scratch(), more = {} } = {}) {
  const port = await freePort(0);
  const file = join(scratch(), "nats.conf");
  const configuration = JSON.parse(natsConfiguration(server, { port, password: PASSWORD, store, agents }));
  writeFileSync(file, JSON.stringify({ ...configuration, ...more }, null, 2));
  const child = spawn(server.path, ["--config", file], { stdio: "ignore" });
  const exited = once(child, "exit");
  const kill = async () => {
    child.kill("SIGKILL");
    await exited;
  };
  onTestFinished(kill);
  return { url: `nats://heddle:${PASSWORD}@127.0.0.1:${port}`, kill };
}

/** Returns the URL of a server of the default version. */
export async function startNats(agents = []) {
  return (await runNats(await findNatsServer(console.error), { agents })).url;
}

/** Three servers that form one JetStream cluster. */
export async function runNatsCluster(server) {
  const addresses = [];
  for (let count = 0; count < 3; count++) addresses.push(`127.0.0.1:${await freePort(0)}`);
  const routes = addresses.map((address) => `nats://${address}`);
  const members = [];
  for (const [at, listen] of addresses.entries()) {
    const more = { server_name: `server-${at}`, cluster: { name: "test", listen, routes } };
    members.push(await runNats(server, { more }));
  }
  return members;
}
