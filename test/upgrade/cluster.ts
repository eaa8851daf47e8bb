import { spawn } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { RELEASE } from "./release.mjs";

const { natsConfiguration } = await import(join(RELEASE, "dist/cli/processes/local-nats.js"));
const { freePort } = await import(join(RELEASE, "dist/cli/processes/local-plan.js"));

export const TOKEN = "the-administrator-of-this-test";

/** Two managers, two gateways and two agents, each a process that can be replaced by one of another build. */
export async function clusterOnNats(heddle, natsServer) {
  const natsPort = await freePort(0);
  const configuration = join(heddle.directory, "nats.conf");
  const settings = { port: natsPort, password: "for-this-test", store: join(heddle.directory, "nats") };
  writeFileSync(configuration, natsConfiguration(natsServer, settings));
  const natsUrl = `nats://heddle:for-this-test@127.0.0.1:${natsPort}`;
  const node = ["--same-user", "--resources", "memory=16Gi,vcores=12"];
  const roles = {};
  for (const number of [1, 2]) {
    const [managerPort, gatewayPort, agentPort] = [await freePort(0), await freePort(0), await freePort(0)];
    roles[`manager-${number}`] = { port: managerPort, args: ["manager", "--health", managerPort] };
    roles[`gateway-${number}`] = { port: gatewayPort, args: ["gateway", "--port", gatewayPort, "--token", TOKEN] };
    roles[`agent-${number}`] = { port: agentPort, args: ["agent", "--health", agentPort, ...node] };
  }
  const urlOf = (name) => `http://127.0.0.1:${roles[name].port}`;
  const running = new Map();
  const started = [];
  let stopNats = () => {};

  const isReady = (name) =>
    fetch(`${urlOf(name)}/readyz`).then(
      ({ ok }) => ok,
      () => false,
    );

  return {
    natsUrl,
    gateways: ["gateway-1", "gateway-2"].map(urlOf),
    names: Object.keys(roles),

    /** Stops the one that runs, if one does. */
    async startNats({ path }) {
      await stopNats();
      const child = spawn(path, ["--config", configuration], { stdio: "ignore" });
      const exited = once(child, "exit");
      stopNats = () => child.kill() && exited;
      onTestFinished(stopNats);
    },

    /** Stops the process of that name, as a service manager would, and starts the one of the build at `main`. */
    async replace(name, main) {
      running.get(name)?.child.kill();
      await running.get(name)?.done;
      const command = heddle.start([...roles[name].args, "--name", name, "--nats", natsUrl], { main });
      running.set(name, command);
      started.push([name, command]);
      await expect.poll(async () => command.code !== undefined || (await isReady(name))).toBe(true);
      expect(command.code, command.stderr).toBeUndefined();
    },

    /** What any process has logged as an error. */
    errors: () =>
      started.flatMap(([name, { stderr }]) =>
        stderr
          .split("\n")
          .filter((line) => line.includes('"level":"error"'))
          .map((line) => `${name}: ${line}`),
      ),
  };
}
