// Real processes under a steady load and faults: `npm run chaos -- [FAULTS] [SEED]`. See docs/testing.md.
import { spawnSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { Random } from "../../dist/src/simulator/clock/random.js";
import { check, readEvents, TASK } from "./checker.mjs";
import { NODE_TIMEOUT_MS, startCluster } from "./cluster.mjs";

if (!process.env.HEDDLE_CHAOS_INSIDE) {
  const { findNatsServer } = await import("../../dist/src/deploy/processes/nats-server.js");
  const { path, version } = await findNatsServer(console.error);
  console.log(`nats-server ${version}`);
  // Its own network, so that it touches no other, and its own process tree, so that nothing outlives it. The shell
  // stays as the first process, to reap the tasks of agents that were killed.
  const spaces = [
    ...(process.getuid() === 0 ? [] : ["--map-root-user"]),
    "--net",
    "--pid",
    "--mount-proc",
    "--kill-child",
  ];
  const env = {
    ...process.env,
    HEDDLE_CHAOS_INSIDE: "1",
    HEDDLE_NATS_SERVER: path,
    PATH: `${process.env.PATH}:/usr/sbin`,
  };
  const command = ["sh", "-c", '"$@"; exit $?', "sh", ...process.argv];
  const { status, error } = spawnSync("unshare", [...spaces, ...command], { env, stdio: "inherit" });
  if (error) console.error(`cannot run unshare: ${error.message}`);
  process.exit(status ?? 1);
}

const QUEUES = "preemption: { grace: 2s }\nqueues: { steady: { capacity: 60% }, bursts: { capacity: 40% } }";
const FAILOVERS = 5;
const [faultCount = 52, seed = Date.now() % 1e6] = process.argv.slice(2).map(Number);
const random = new Random(seed);
const directory = mkdtempSync(join(tmpdir(), "heddle-chaos-"));
const events = () => readEvents(readFileSync(join(directory, "events"), "utf8"));
const hosts = [];
const withRole = (role) => hosts.filter((host) => host.role === role);
const submissions = [];
const cutOffs = [];
const say = (text) => console.log(`${(performance.now() / 1000).toFixed(0).padStart(4)}s ${text}`);

writeFileSync(join(directory, "events"), "");
say(`seed ${seed}, in ${directory}`);
const ask = await startCluster(directory, hosts);

async function until(what, holds) {
  for (const deadline = Date.now() + 180_000; !(await holds()); await delay(100)) {
    if (Date.now() > deadline) throw new Error(`gave up waiting for ${what}; the logs are in ${directory}`);
  }
}

function submit(queue, count, seconds, script = TASK, resources = "memory=64Mi,vcores=1") {
  const name = `job-${submissions.length}`;
  const env = { JOB_NAME: name, PATH: process.env.PATH };
  const job = { name, queue, count, resources, env, command: ["sh", "-c", script, directory, String(seconds)] };
  submissions.push(ask((client) => client.submit(job, { idempotencyKey: name })).then((id) => ({ id, name, count })));
  return name;
}

/** A job that needs no slot, so that its start waits for the control plane alone. Returns when it started. */
async function probe() {
  const name = submit("steady", 1, 0, TASK.replace(/for slot.*done/s, ""), "memory=64Mi,vcores=0");
  const start = () => events().find((event) => event.name === name);
  await until(`${name} to start`, start);
  return start().at;
}

const FAULTS = {
  async SIGKILL(host, ms) {
    await host.end("SIGKILL");
    await delay(ms / 3);
    host.start();
  },
  async SIGSTOP(host, ms) {
    host.signal("SIGSTOP");
    await delay(ms);
    host.signal("SIGCONT");
  },
  async partition(host, ms, others = random.chance(0.6) ? hosts : withRole("nats").slice(random.between(1, 2))) {
    const heal = host.cutFrom(others);
    await delay(ms);
    heal();
  },
};

async function loseNode() {
  const agent = random.pick(withRole("agent"));
  const from = Date.now();
  say(`partition of ${agent.name}, for longer than the time-out`);
  await FAULTS.partition(agent, NODE_TIMEOUT_MS + 5000, hosts);
  cutOffs.push({ node: agent.name, from, to: Date.now() });
}

/** A node is hit again only once it is back, so that no two short faults add up to the time-out. */
const nodesAreBack = async () =>
  (await ask((client) => client.nodes())).nodes.filter(({ state }) => state === "ready").length === 3;

async function storm() {
  const kinds = Object.keys(FAULTS).flatMap((kind) =>
    ["nats", "manager", "gateway", "agent"].map((role) => [kind, role]),
  );
  for (let done = 1; done < faultCount; done += 2) {
    const pair = [kinds[((done - 1) / 2) % kinds.length], random.pick(kinds)];
    const struck = [];
    await Promise.all(
      pair.map(([kind, role]) => {
        const host = random.pick(withRole(role).filter((one) => !struck.includes(one)));
        const ms = random.between(500, 6000);
        struck.push(host);
        say(`${kind} of ${host.name} for ${ms} ms`);
        return FAULTS[kind](host, ms);
      }),
    );
    await until("the nodes to be back", nodesAreBack);
  }
  await loseNode();
  return 2 * Math.floor(faultCount / 2) + 1;
}

async function timeFailover() {
  await probe();
  let shards;
  await until("both managers to hold shards", async () => {
    ({ shards } = await ask((client) => client.cluster()));
    return withRole("manager").every(({ name }) => shards.some(({ manager }) => manager === name));
  });
  await probe();
  ({ shards } = await ask((client) => client.cluster()));
  const owner = hosts.find(({ name }) => name === shards.find((shard) => shard.name === "scheduler").manager);
  if (!owner) return timeFailover();
  const diedAt = Date.now();
  await owner.end("SIGKILL");
  const ms = (await probe()) - diedAt;
  say(`SIGKILL of ${owner.name}, which held the scheduler: the next task started after ${ms} ms`);
  owner.start();
  return ms;
}

await until("the nodes to join", nodesAreBack);
await ask((client) => client.applyQueues(QUEUES));
const loads = [
  setInterval(() => submit("steady", random.between(1, 3), random.pick([0.1, 0.5, 2, 5])), 1000),
  setInterval(() => submit("bursts", 10, 8), 40_000),
];
const failovers = [];
while (failovers.length < FAILOVERS) failovers.push(await timeFailover());
const faults = FAILOVERS + (await storm());
for (const load of loads) clearInterval(load);

say("calm: waiting for the work to end");
const jobs = await Promise.all(submissions);
for (const job of jobs) {
  await until(`job ${job.id} to end`, async () => {
    job.view = await ask((client) => client.job(job.id, 2000));
    return job.view.endedAt !== undefined;
  }).catch((error) => say(error.message));
}
const verdict = check(events(), jobs, cutOffs);
for (const { name, crashes } of hosts)
  if (crashes > 0) say(`${name} ended by itself ${crashes} times, and was restarted`);
await Promise.all(hosts.map((host) => host.end(host.role === "agent" ? "SIGTERM" : "SIGKILL")));

const seconds = failovers.toSorted((a, b) => a - b).map((ms) => (ms / 1000).toFixed(1));
console.log(
  `${faults} faults, ${jobs.length} jobs acknowledged, ${jobs.reduce((sum, { count }) => sum + count, 0)} tasks`,
);
console.log(`ran again: ${verdict.repeats.preempted} preempted, ${verdict.repeats.cutOff} on a node that was cut off`);
console.log(
  `death of the scheduler's manager to the next grant: median ${seconds[FAILOVERS >> 1]} s (${seconds.join(", ")})`,
);
console.log(
  verdict.faults.length === 0 ? "passed" : `FAILED; the logs are in ${directory}\n${verdict.faults.join("\n")}`,
);
if (verdict.faults.length === 0) rmSync(directory, { recursive: true });
process.exit(verdict.faults.length === 0 ? 0 : 1);
