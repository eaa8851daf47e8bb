import { expect, test } from "vitest";
import { actorSystem } from "../../actors/create-actors.ts";
import { Subjects } from "../../src/protocol/layout.ts";
import { DEFAULT_THRESHOLDS } from "../../src/runtime/ports.ts";
import { BeaconRelay } from "../../src/runtime/shards/beacon-relay.ts";
import { ShardHost } from "../../src/runtime/shards/shard-host.ts";
import { SimulatedProcess } from "../simulation/process.ts";
import { simulate } from "../support/simulate.ts";

const subjects = new Subjects("simulated");

/** A cluster with some jobs in its journal, whose only manager has just died. */
function setUp() {
  const sim = simulate({ nodes: ["memory=8Gi,vcores=8"], shardCount: 1 });
  const ids = Array.from({ length: 20 }, () => sim.submit());
  sim.cluster.managers.get("manager").kill();
  const { clock, network, layout, timings } = sim.cluster;
  const takers = [];

  /** It reads `jobs-0` slowly, and its thread stands still for `buildMs` once it has taken that shard over. */
  function startManager(name, { readMs = 0, timesOut = () => false, buildMs = 0 } = {}) {
    const [thread, mainThread] = [new SimulatedProcess(clock), new SimulatedProcess(clock)];
    const store = network.journalsFor(thread);
    const slowRead = (from) => ({
      // biome-ignore lint/suspicious/noThenProperty: it stands in for a promise on the virtual clock
      then(done, failed) {
        if (timesOut()) thread.after(3000, () => failed(new Error("timed out")));
        else thread.after(readMs, () => store.read("jobs-0", from, 4).then(done, failed));
      },
    });
    const read = (shard, from, limit) => (shard === "jobs-0" ? slowRead(from) : store.read(shard, from, limit));
    const mainBus = network.busFor(mainThread);
    const relay = new BeaconRelay(mainThread, timings.beaconMs, (bytes) => mainBus.publish(subjects.beacons, bytes));
    const announced = (beacon) => {
      relay.announced(beacon);
      if (takers.at(-1) === name || !beacon.building?.some(([shard]) => shard === "jobs-0")) return;
      takers.push(name);
      thread.pause(buildMs);
    };
    const log = { info() {}, warn() {}, error: console.error };
    const world = {
      clock: thread,
      bus: network.busFor(thread),
      journals: { ...store, read },
      timings,
      thresholds: DEFAULT_THRESHOLDS,
      log,
    };
    const identity = { host: name, manager: name, eligible: layout.shards, alone: false, announced };
    new ShardHost(world, layout, subjects, identity, actorSystem);
    return { thread, kill: () => [thread, mainThread].map((process) => process.kill()) };
  }

  const expectOwner = (name) => {
    expect(sim.job(ids.at(-1)).id).toBe(ids.at(-1));
    expect(sim.cluster.caller.owners.get("jobs-0").manager).toBe(name);
  };
  return { ...sim, startManager, takers, expectOwner };
}

test("a replay goes on from where it was, although most of its reads time out", () => {
  const { startManager, advance, expectOwner } = setUp();
  let reads = 0;
  startManager("a", { timesOut: () => ++reads % 3 !== 0 });
  advance(200);
  expectOwner("a");
});

test("a shard stays with a host that takes a minute to replay it and to build its actors", () => {
  const { startManager, advance, takers, expectOwner } = setUp();
  for (const name of ["a", "b"]) startManager(name, { readMs: 2000, buildMs: 40_000 });
  advance(300);
  expect(takers).toHaveLength(1);
  expectOwner(takers[0]);
});

test("a host that is replaying a shard leaves it to an owner that is heard again", () => {
  const { startManager, advance, takers, expectOwner } = setUp();
  const owner = startManager("a");
  advance(5);
  owner.thread.isolated = true;
  startManager("b", { readMs: 2000 });
  advance(6);
  owner.thread.isolated = false;
  advance(60);
  expect(takers).toEqual(["a"]);
  expectOwner("a");
});

test.each([
  ["dies while it builds loses the shard within seconds", (manager) => manager.kill(), 10],
  ["hangs while it builds loses the shard after two minutes", () => {}, 130],
])("a host that %s", (_, fault, seconds) => {
  const { startManager, advance, takers, expectOwner } = setUp();
  const first = startManager("a", { buildMs: 3_600_000 });
  advance(5);
  startManager("b");
  advance(5);
  expect(takers).toEqual(["a"]);
  fault(first);
  advance(seconds);
  expectOwner("b");
});
