import { expect, inject, test } from "vitest";
import { heddleHome, MAIN } from "../support/heddle.ts";

import { clusterOnNats, TOKEN } from "./cluster.ts";
import { Client as ReleasedClient, startLoad } from "./load.ts";
import { RELEASED_MAIN } from "./release.mjs";

const [pinned, oldest] = inject("natsServers");
const UNTIL_THE_END =
  'echo "$HEDDLE_NODE" >> long; echo before; until [ -e go ]; do sleep 0.2; done; echo after; exit 7';

/** Every path in a JSON value, as in `jobs.[].tasks.running`, with the type of what stands there. */
function fieldsOf(value, path = "") {
  if (Array.isArray(value)) return value.flatMap((item) => fieldsOf(item, `${path}.[]`));
  if (typeof value !== "object" || value === null) return [`${path}: ${typeof value}`];
  return Object.entries(value).flatMap(([key, item]) => fieldsOf(item, `${path}.${key}`));
}

test("a cluster of the last release is upgraded under load, one process at a time", async () => {
  const heddle = heddleHome();
  // The release cannot store files on the pinned nats-server, so its users run an older one.
  const cluster = await clusterOnNats(heddle, oldest);
  const env = { HEDDLE_URL: cluster.gateways[0], HEDDLE_TOKEN: TOKEN };
  const old = heddle.commandOf({ main: RELEASED_MAIN, env });
  const present = heddle.commandOf({ main: MAIN, env });
  await cluster.startNats(oldest);
  for (const name of cluster.names) await cluster.replace(name, RELEASED_MAIN);

  const earlier = await old.detach(
    "--file",
    heddle.write("input.txt", "uploaded\n"),
    "--",
    "sh",
    "-c",
    'cat "$HEDDLE_WORK_DIR/input.txt"',
  );
  await old.succeed("wait", earlier);
  const long = [];
  for (const host of ["agent-1", "agent-2"]) {
    long.push(await old.detach("--host", host, "--time-limit", "1h", "--", "sh", "-c", UNTIL_THE_END));
  }
  const attached = old.start(["run", "--no-stdin", "--", "sh", "-c", UNTIL_THE_END]);
  const held = await old.detach("--hold", "--", "echo", "released");
  const dependant = await old.detach("--after", `failure:${long[0]}`, "--", "true");
  await expect.poll(() => heddle.lines("long").length).toBe(3);
  const reports = [
    ["status", earlier],
    ["status", long[0]],
    ["why", held],

    ["queues"],
    ["cluster"],
    ["whoami"],
    ["usage"],
  ];
  const readReports = async () => {
    const fields = [];
    for (const report of reports) fields.push(...fieldsOf(await old.json(...report), report.join(" ")));
    return fields;
  };
  const releasedFields = await readReports();
  expect(await present.run("logs", earlier)).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/older than this client.*upgrade the gateway/),
  });

  const load = startLoad(cluster.gateways, heddle.directory);
  async function workGoesOn() {
    const before = load.rounds;
    await expect.poll(() => load.rounds).toBeGreaterThanOrEqual(before + 2);
  }
  async function upgrade(name) {
    await cluster.replace(name, MAIN);
    await workGoesOn();
  }
  const owners = async () => new Set((await old.json("cluster")).shards.map(({ manager }) => manager));

  await workGoesOn();
  await upgrade("manager-1");
  // Shards of both builds must work together, and what the new build has saved must serve the old one too.
  await expect.poll(owners).toEqual(new Set(["manager-1", "manager-2"]));
  await workGoesOn();
  await upgrade("manager-1");
  for (const name of ["manager-2", "gateway-1", "gateway-2", "agent-1"]) await upgrade(name);

  const listed = await present.succeed("nodes");
  expect(listed).toMatch(/agent-2.*upgrade/s);
  // A job that needs what only the new agent can do runs there, however often it is offered the old one.
  const where = await present.succeed(
    "run",
    "--no-stdin",
    "--count",
    14,
    "--chdir",
    heddle.directory,
    "--",
    "sh",
    "-c",
    "echo $HEDDLE_NODE",
  );
  expect(new Set(where.trim().split("\n"))).toEqual(new Set(["agent-1"]));

  // An old agent's input and output reach a new client through the released calls.
  const input = "piped\n".repeat(100_000);
  const piped = present.start(["run", "--host", "agent-2", "--", "cat"], { input });
  expect(await piped.done).toMatchObject({ code: 0, stdout: input });

  // What an old agent cannot do is refused. A new one retimes an adopted task, but has no record of its environment.
  const [adopted, onOldAgent] = long;
  for (const command of [
    ["time-limit", onOldAgent, "2h"],
    ["exec", onOldAgent, "--", "true"],
  ]) {
    expect(await present.run(...command)).toMatchObject({ code: 1, stderr: expect.stringMatching(/agent-2.*upgrade/) });
  }
  await present.succeed("time-limit", adopted, "2h");
  expect(await present.run("exec", adopted, "--", "true")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("did not record how to enter it"),
  });
  expect(await present.succeed("logs", onOldAgent)).toBe("before\n");

  await upgrade("agent-2");
  expect(await present.succeed("nodes")).not.toMatch(/upgrade/);
  await cluster.startNats(pinned);
  await workGoesOn();
  const { jobs, starts } = await load.stop();

  expect(jobs.filter(({ state }) => state !== "succeeded")).toEqual([]);
  expect(heddle.lines("starts").sort()).toEqual(starts.sort());
  console.error(`${jobs.length} jobs with ${starts.length} starts ran through the upgrade`);

  // The released command, against the new gateway.
  expect(await readReports()).toEqual(expect.arrayContaining([...new Set(releasedFields)]));
  heddle.write("go", "");
  expect(await attached.done).toMatchObject({ code: 7, stdout: "before\nafter\n" });
  for (const id of long) {
    expect((await old.run("wait", id)).code).toBe(7);
    expect(await old.succeed("logs", id)).toBe("before\nafter\n");
  }
  expect(heddle.lines("long")).toHaveLength(3);
  await old.succeed("wait", dependant);
  await old.succeed("release", held);
  await old.succeed("wait", held);
  expect(await old.succeed("logs", earlier)).toBe("uploaded\n");
  await old.succeed("wait", Number(await old.succeed("rerun", "--all", earlier)));
  expect(
    await old.succeed("run", "--no-stdin", "--file", "input.txt", "--", "sh", "-c", 'cat "$HEDDLE_WORK_DIR/input.txt"'),
  ).toBe("uploaded\n");
  const sleeper = await old.detach("--", "sleep", "600");
  await old.succeed("cancel", sleeper);
  expect((await old.run("wait", sleeper)).code).toBe(143);
  const known = (await old.json("jobs", "--limit", 1000)).jobs.map(({ id }) => id);
  expect(known).toEqual(expect.arrayContaining(jobs.slice(-900).map(({ id }) => id)));
  expect(await old.json("cluster")).toMatchObject({ setAside: [], malformedFrames: 0 });
  expect(cluster.errors()).toEqual([]);
});

test("a manager of the last release is never handed a job that it would run with another meaning", async () => {
  const heddle = heddleHome();
  const cluster = await clusterOnNats(heddle, oldest);
  const present = heddle.commandOf({ main: MAIN, env: { HEDDLE_URL: cluster.gateways[0], HEDDLE_TOKEN: TOKEN } });
  await cluster.startNats(oldest);
  await cluster.replace("manager-1", RELEASED_MAIN);
  await cluster.replace("gateway-1", MAIN);
  for (const flags of [["--image", "oci:/nowhere"], ["--port"]]) {
    const { code, stderr } = await present.run("run", "--detach", ...flags, "--", "true");
    expect({ code, stderr }).toEqual({ code: 1, stderr: expect.stringContaining("upgrade the managers") });
  }
  expect((await present.json("jobs")).jobs).toEqual([]);
});

const REPEATED_JOBS = [
  { command: "true" },
  { command: ["true"], directory: "/tmp", env: { A: 1 }, tags: ["a"], priority: 3, lifetime: "1h" },
  { script: "true", command: ["argument"], array: "1-9:2%2", timeLimit: "1h", warning: "USR1@1m", slurm: true },
  {
    command: "true",
    gang: true,
    count: 2,
    constraints: ["apart", "prefer rack=r1"],
    acls: { view: { users: ["bo"] } },
  },
  {
    groups: { a: { command: "true", retries: 2 }, b: { command: "true", resources: "memory=2Gi" } },
    input: "/dev/null",
  },
  { command: "true", pipeStdin: true, output: "%j.out", files: [{ link: "note", source: { text: "hello" } }] },
];

test("a submission that is repeated at a gateway of the other release is the same job", async () => {
  const cluster = await clusterOnNats(heddleHome(), oldest);
  await cluster.startNats(oldest);
  await cluster.replace("manager-1", MAIN);
  await cluster.replace("gateway-1", RELEASED_MAIN);
  await cluster.replace("gateway-2", MAIN);
  const [old, present] = cluster.gateways.map((url) => new ReleasedClient({ url, token: TOKEN }));
  for (const [at, job] of REPEATED_JOBS.entries()) {
    const options = { idempotencyKey: `key-${at}` };
    expect(await old.submit(job, options)).toBe(await present.submit(job, options));
  }
  await expect(present.submit({ command: "false" }, { idempotencyKey: "key-0" })).rejects.toThrow(/a different job/);
});
