import { expect, test } from "vitest";
import { recovery } from "../../actors/recovery.ts";
import { Replay } from "../../src/runtime/journals/replay.ts";
import { simulate } from "../support/simulate.ts";

const by = { user: "ana", groups: [], role: "user" };
const indexOf = (run) => Number(run.launch.env.HEDDLE_TASK_INDEX);
const takeOver = (sim) => sim.cluster.startManager("manager", true);
const groupOf = (sim, id) => sim.cluster.actors.get("jobs-0").live.get(id).driver.groups[0];

/** A cluster that counts the bytes written to its job shard's journal. */
function counted() {
  const sim = simulate({ nodes: ["memory=8Gi,vcores=8"], shardCount: 1 });
  const { network } = sim.cluster;
  const append = network.append.bind(network);
  sim.bytes = 0;
  network.append = (name, bytes, ...more) => {
    if (name === "jobs-0") sim.bytes += bytes.length;
    return append(name, bytes, ...more);
  };
  return sim;
}

function savedValues(sim) {
  const replay = new Replay(recovery);
  for (const record of sim.cluster.network.journal("jobs-0").records) replay.add(record);
  return replay.result().values;
}

const partsIn = (sim) => [...savedValues(sim).keys()].filter((key) => key.startsWith("of-job/"));

function failOddTasks(sim) {
  const started = ({ launch }) => {
    launch.command = launch.command.with(2, String(launch.env.HEDDLE_TASK_INDEX % 2));
  };
  sim.cluster.witnesses.push({ started });
}

const WORKLOADS = {
  "an array of which every other task fails, and fails its retry": (sim, count) => {
    failOddTasks(sim);
    const id = sim.submit({ count, seconds: 1, retries: 1, retryDelay: "1h" });
    sim.advance(8000);
    expect(sim.job(id).tasks).toMatchObject({ succeeded: count / 2, failed: count / 2 });
    expect(sim.runs).toHaveLength(count * 1.5);
  },
  "a master that hears none of its events": (sim, count) => {
    const id = sim.submit({ master: { expiry: "10h", launchExpiry: "1s" }, seconds: 1e6 });
    sim.advance(1);
    const call = (method, more) => sim.cluster.ask("jobs-0", `master.${method}`, { id, ...more });
    call("register");
    call("allocate", { heard: 0, asks: [{ key: "worker", count, resources: { memory: 1024, vcores: 1 } }] });
    sim.advance(count / 4);
    takeOver(sim);
    const events = [];
    const next = () => call("allocate", { heard: events.length }).events;
    for (let news = next(); news.length > 0; news = next()) events.push(...news);
    expect(events).toHaveLength(2 * count);
    expect(events.map(({ sequence }) => sequence)).toEqual(events.map((_, at) => at + 1));
    const granted = events.filter(({ kind }) => kind === "granted").map(({ container }) => container.task);
    expect(granted).toEqual(Array.from({ length: count }, (_, at) => at + 1));
  },
};

test.each(Object.keys(WORKLOADS))("%s costs journal bytes in proportion to its size", { timeout: 120_000 }, (name) => {
  const [small, large] = [400, 1600].map((count) => {
    const sim = counted();
    WORKLOADS[name](sim, count);
    expect(partsIn(sim)).toEqual([]);
    return sim.bytes;
  });
  expect(large / small).toBeLessThan(4.8);
});

test("every failed task is known, also after a takeover", () => {
  const sim = counted();
  failOddTasks(sim);
  const id = sim.submit({ count: 1000, seconds: 1 });
  sim.advance(100.5);
  takeOver(sim);
  sim.advance(2);
  sim.job(id);
  const failed = sim.runs.filter(({ end }) => end?.exitCode === 1).map((run) => [indexOf(run), indexOf(run)]);
  expect(failed.length).toBeGreaterThan(300);
  expect(groupOf(sim, id).failedTasks()).toEqual(failed);
});

test("parked tasks keep their counts through takeovers, can be cancelled, and hold the job open for an older manager", () => {
  const sim = counted();
  const id = sim.submit({ count: 200, seconds: 1, exitCode: 1, retries: 2, retryDelay: "1m" });
  sim.advance(40);
  const [{ delayed }] = savedValues(sim).get(`progress/${id}`).groups;
  expect(delayed.length).toBeLessThan(70);
  expect(delayed.at(-1)).toEqual([Date.UTC(2200, 0), -1]);
  sim.cluster.ask("jobs-0", "job.cancelTask", { id, by, token: "t", task: 199 });
  expect(sim.job(id).tasks).toMatchObject({ pending: 199, cancelled: 1 });
  for (let takeovers = 0; takeovers < 20; takeovers++) {
    takeOver(sim);
    sim.advance(17);
  }
  expect(sim.job(id).tasks).toMatchObject({ failed: 199, cancelled: 1 });
  expect(sim.runs).toHaveLength(199 * 3 + 1);
});

test("parked tasks are dropped by a smaller count, come back with a larger one, and are cancelled with their job", () => {
  const sim = counted();
  const id = sim.submit({ count: 200, seconds: 1, exitCode: 1, retries: 1, retryDelay: "1h" });
  const scale = (count) => {
    const { name } = sim.job(id).groups[0];
    sim.cluster.ask("jobs-0", "job.change", { id, by, change: { counts: { [name]: count } } });
    takeOver(sim);
    sim.advance(1);
    return sim.job(id).tasks.pending;
  };
  sim.advance(40);
  expect(scale(150)).toBe(150);
  scale(160);
  sim.advance(10);
  sim.cancel(id);
  sim.advance(1);
  expect(sim.job(id).tasks).toMatchObject({ pending: 0, failed: 10, cancelled: 150 });
  expect(partsIn(sim)).toEqual([]);
});
