import { chmodSync, existsSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { stopTasks } from "../../dist/src/agent/start.js";
import manifest from "../../package.json";
import { locateGroup } from "../../src/agent/isolation/hierarchy.ts";
import { Client } from "../../src/client/client.ts";
import { withoutCgroups } from "../support/cgroups.ts";
import { heddleHome, isAlive } from "../support/heddle.ts";
import { startNats } from "../support/nats.ts";

/** A manager and a gateway, to which the test adds agents by hand. */
async function clusterWithoutAgents() {
  const token = "a-token-for-this-test";
  const heddle = heddleHome({ HEDDLE_NATS: await startNats(), HEDDLE_TOKEN: token });
  heddle.start(["manager"]);
  const gateway = heddle.start(["gateway", "--port", "0"]);
  await expect.poll(() => gateway.stdout).toContain("listening: ");
  const url = /listening: (\S+)/.exec(gateway.stdout)[1];
  const client = new Client({ url, token });
  return {
    heddle,
    url,
    client,
    node: async (name) => (await client.nodes()).nodes.find((node) => node.name === name),
    startAgent(name, directory, ...flags) {
      onTestFinished(() => stopTasks(join(heddle.directory, directory)));
      return heddle.start(["agent", "--same-user", "--name", name, "--directory", directory, ...flags]);
    },
  };
}

test("a wiped agent's tasks are stopped, with and without cgroups, and a second agent of a name is refused", async () => {
  const { heddle, client, node, startAgent } = await clusterWithoutAgents();
  const flagsOf = { grouped: [], watched: ["--no-cgroups"], neighbour: [] };
  const names = Object.keys(flagsOf);
  const start = (name, directory = name) =>
    startAgent(name, directory, "--resources", `${name}=1,vcores=1,memory=1Gi`, ...flagsOf[name]);
  const agents = Object.fromEntries(names.map((name) => [name, start(name)]));
  // Each start notes three processes: the task, a daemon, and a child without an environment.
  const script = `(setsid sleep 1000 & echo $! >>"$0"); env -i sleep 1000 & echo $! >>"$0"; echo $$ >>"$0"; wait`;
  const jobs = [];
  for (const name of names) {
    const command = ["sh", "-c", script, `${name}.pids`];
    jobs.push(await client.submit({ command, resources: `${name}=1,memory=64Mi`, directory: heddle.directory }));
  }
  const pids = (name) => heddle.lines(`${name}.pids`).map(Number);
  await expect.poll(() => names.map((name) => pids(name).length)).toEqual([3, 3, 3]);
  const memberships = readFileSync(`/proc/${pids("grouped")[0]}/cgroup`, "utf8");

  const second = start("neighbour", "second");
  for (const name of ["grouped", "watched"]) {
    agents[name].child.kill(name === "grouped" ? "SIGTERM" : "SIGKILL");
    await agents[name].done;
    rmSync(join(heddle.directory, name), { recursive: true });
    start(name);
  }
  for (const name of ["grouped", "watched"]) {
    await expect.poll(() => pids(name).length).toBe(6);
    expect(pids(name).map(isAlive)).toEqual([false, false, false, true, true, true]);
  }
  if (!withoutCgroups) {
    const { directories } = locateGroup(memberships, readFileSync("/proc/self/mountinfo", "utf8"));
    expect(existsSync(join(directories.memory, ".."))).toBe(false);
  }

  const { code, stderr } = await second.done;
  expect([code === 0, stderr]).toEqual([false, expect.stringContaining("is already running as neighbour")]);
  expect([pids("neighbour").map(isAlive), agents.neighbour.code]).toEqual([[true, true, true], undefined]);
  expect((await node("neighbour")).state).toBe("ready");

  // Once the first is gone another may have the name, and the first, when it returns, gives up its tasks.
  agents.neighbour.child.kill();
  await agents.neighbour.done;
  start("neighbour", "replacement");
  await expect.poll(() => pids("neighbour").length).toBe(6);
  expect((await start("neighbour").done).stderr).toContain("is already running as neighbour");
  await expect.poll(() => pids("neighbour").map(isAlive)).toEqual([false, false, false, true, true, true]);
  for (const id of jobs) await client.cancel(id);
  await expect.poll(() => names.flatMap(pids).some(isAlive)).toBe(false);
});

test("an agent takes its settings from a site file, its rack from a script, and announces its version", async () => {
  const { heddle, url, client, node, startAgent } = await clusterWithoutAgents();
  const { directory, write } = heddle;
  const script = join(directory, write("rack.sh", '#!/bin/sh\n[ "$1" = far ] && echo "/rack-of-$1"\n'));
  chmodSync(script, 0o755);
  const properties = Object.entries({
    "yarn.nodemanager.resource.memory-mb": 2048,
    "yarn.nodemanager.resource.cpu-vcores": 1,
    "yarn.nodemanager.resource.cpu-vcore": 1,
    "yarn.nodemanager.hostname": "far",
    "yarn.nodemanager.local-dirs": `file://${directory}/disk`,
    "net.topology.script.file.name": `\n  ${script}\n`,
  }).map(([name, value]) => `<property><name>${name}</name><value>${value}</value></property>`);
  write("yarn-site.xml", `<configuration>${properties.join("")}</configuration>`);
  startAgent("sited", "sited", "--site", "yarn-site.xml", "--resources", "vcores=2");
  startAgent("rackless", "rackless", "--topology-script", "rack.sh", "--hostname", "near", "--label", "apart");

  await expect
    .poll(() => node("sited"))
    .toMatchObject({
      host: "far",
      rack: "/rack-of-far",
      capacity: { memory: 2048, vcores: 2 },
      warnings: expect.arrayContaining([expect.stringContaining("did you mean yarn.nodemanager.resource.cpu-vcores?")]),
    });
  await expect
    .poll(async () => (await node("rackless"))?.warnings)
    .toEqual(["it has no rack: its topology script ended with 1"]);
  await client.wait(await client.submit({ command: ["sh", "-c", 'echo "$HEDDLE_WORK_DIR" >work'], directory }));
  expect(heddle.lines("work")[0]).toContain(`${directory}/disk/heddle-sited/`);
  expect(await heddle.succeed("nodes", "--url", url)).toMatch(new RegExp(`VERSION\n.* ${manifest.version}\n`));
  expect((await heddle.json("nodes", "sited", "--url", url)).node.capabilities).toContain("umask");
});
