import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { parse } from "yaml";
import { freePort } from "../../src/deploy/io/ports.ts";
import { heddleHome } from "../support/heddle.ts";
import { startNats } from "../support/nats.ts";

const property = (name, value) =>
  `<property><name>yarn.scheduler.capacity.root.${name}</name><value>${value}</value></property>`;
const CAPPED = `<configuration>${[
  property("queues", "wide,narrow"),
  property("wide.capacity", 75),
  property("narrow.capacity", 25),
  property("narrow.maximum-capacity", 25),
].join("")}</configuration>`;

test("on NATS, tasks run once each and a capped queue stays within its maximum", async () => {
  const heddle = heddleHome();
  await heddle.up(
    "--cluster",
    "--agents",
    "2",
    "--resources",
    "memory=4Gi,vcores=4",
    "--queues",
    heddle.write("queues.xml", CAPPED),
  );
  const script = 'echo "+ $HEDDLE_TASK_INDEX" >> $0; sleep 0.02; echo - >> $0';
  const ids = [];
  for (const queue of ["narrow", "wide"])
    ids.push(await heddle.detach("-q", queue, "-n", "40", "--", "sh", "-c", script, queue));
  for (const id of ids) await heddle.succeed("wait", id);
  for (const queue of ["narrow", "wide"]) {
    const starts = heddle.lines(queue).filter((line) => line !== "-");
    expect([starts.length, new Set(starts).size]).toEqual([40, 40]);
  }
  let running = 0;
  expect(Math.max(...heddle.lines("narrow").map((line) => (running += line === "-" ? -1 : 1)))).toBe(2);
});

test("the compose file's own commands make a working cluster", async () => {
  const { services } = parse(readFileSync("docker-compose.yml", "utf8"), { merge: true });
  const port = await freePort(0);
  const token = "a-token-for-this-test";
  const heddle = heddleHome({ HEDDLE_URL: `127.0.0.1:${port}`, HEDDLE_TOKEN: token, HEDDLE_NATS: await startNats() });
  const local = { 8088: port, "0.0.0.0": "127.0.0.1" };
  for (const [name, { build, command }] of Object.entries(services)) {
    if (build)
      heddle.start(
        command.map((word) => local[word] ?? word),
        { env: { HEDDLE_HOME: join(heddle.home, name) } },
      );
  }
  const readyNodes = async () =>
    JSON.parse((await heddle.run("nodes", "--json")).stdout || "{}").nodes?.filter(({ state }) => state === "ready");
  await expect.poll(readyNodes).toHaveLength(3);
  expect(await heddle.succeed("run", "--", "echo", "hi")).toBe("hi\n");
});

test("the example shows one team borrowing and giving half back", async () => {
  const { home } = heddleHome();
  const demo = spawn(process.execPath, ["examples/two-teams/demo.mjs", "--exit", "--port", "0"], {
    env: { ...process.env, HEDDLE_HOME: home },
  });
  onTestFinished(() => demo.kill());
  let output = "";
  demo.stdout.on("data", (text) => (output += text));
  expect((await once(demo, "close"))[0]).toBe(0);
  expect(output).toMatch(/research 8 +analytics 0[\s\S]*research 4 +analytics 4/);
});
