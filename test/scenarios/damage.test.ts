import { expect, onTestFinished, test, vi } from "vitest";
import { Tasks } from "../../actors/application/drivers/groups/tasks.ts";
import { Application } from "../../actors/application/job/application.ts";
import { FORMAT_VERSION, pack, packVersioned } from "../../src/protocol/codec.ts";
import { bucketOf, Subjects } from "../../src/protocol/layout.ts";
import { SimulatedProcess } from "../simulation/process.ts";
import { simulate } from "../support/simulate.ts";

const subjects = new Subjects("simulated");

function setUp() {
  const lines = [];
  const write = (_, message) => lines.push(message);
  const world = simulate({
    nodes: ["memory=8Gi,vcores=8"],
    shardCount: 1,
    log: { info() {}, warn: write, error: write },
  });
  const [first, victim, last] = ["first", "victim", "last"].map((name) => {
    const id = world.submit({ name, seconds: 60 });
    world.advance(1);
    return id;
  });
  const { network } = world.cluster;
  const record = network.journal("jobs-0").records.find(({ bytes }) => Buffer.from(bytes).includes("victim"));
  const bus = network.busFor(new SimulatedProcess(world.cluster.clock));
  const expectOthersToEnd = () => {
    world.advance(120);
    for (const id of [first, last]) expect([world.job(id).state, world.runsOf(id).length]).toEqual(["succeeded", 1]);
  };
  return { ...world, lines, victim, record, bus, expectOthersToEnd };
}

const DAMAGE = {
  "one changed letter": (bytes) =>
    Buffer.from(Buffer.from(bytes).toString("latin1").replace("\xa6victim", "\xa6victin"), "latin1"),
  "a torn end": (bytes) => bytes.subarray(0, -40),
  "a zeroed start": (bytes) => Buffer.from(bytes).fill(0, 0, 12),
};

test.each(Object.keys(DAMAGE))("a job record with %s is named and set aside, and the other jobs go on", (kind) => {
  const { cluster, lines, victim, record, submit, advance, running, expectOthersToEnd } = setUp();
  record.bytes = DAMAGE[kind](record.bytes);
  for (let restarts = 0; restarts < 2; restarts++) {
    cluster.startManager("manager", true);
    advance(5);
    expect(cluster.ask("jobs-0", "shard.damage", {}).damage).toMatchObject([{ jobs: [victim] }]);
  }
  expect(lines).toEqual([`a record of job ${victim} is unreadable, and was set aside`]);
  expect(running(victim)).toBe(0);
  expect(submit({ seconds: 1 })).toBeGreaterThan(1000);
  expectOthersToEnd();
});

/** Breaks the victim's saved records, or makes a method throw for it alone. */
const POISONS = {
  "as it is loaded": { change: ({ record }) => Object.assign(record.spec, { groups: null }) },
  "when it is shown": { change: ({ progress }) => Object.assign(progress.groups[0], { firstFailed: 7 }) },
  "in the scheduler": {
    change: ({ record }) => Object.assign(record.spec.groups[0], { placement: { constraints: [{ kind: "either" }] } }),
  },
  "when it reports to its queue": { method: [Application, "reportToQueue"] },
  "when it orders its containers": { method: [Tasks, "instructions"] },
  "at the end of every turn": { method: [Tasks, "settle"] },
  "when its task ends": { method: [Tasks, "ended"] },
  "when it is closed": { method: [Application, "close"] },
  "in a timer": {
    change: ({ progress }) => Object.assign(progress, { deadline: progress.startedAt + 20_000 }),
    method: [Application, "halt"],
  },
};

test.each(Object.keys(POISONS))("a job that throws %s ends as failed with the cause, and the others go on", (when) => {
  const { cluster, lines, victim, job, submit, running, runsOf, nodes, expectOthersToEnd } = setUp();
  const { change, method: [owner, name] = [] } = POISONS[when];
  const dependant = submit({ after: `failure:${victim}`, seconds: 1 });
  const application = cluster.actors.get("jobs-0").live.get(victim);
  change?.(application);
  application.effects.save(`job/${victim}`, application.record);
  application.save();
  job(dependant);
  if (owner) {
    const original = owner.prototype[name];
    const spy = vi.spyOn(owner.prototype, name).mockImplementation(function (...values) {
      if ((this.job ?? this).id === victim) throw new Error("poison");
      return original.apply(this, values);
    });
    onTestFinished(() => spy.mockRestore());
  }
  cluster.startManager("manager", true);
  expectOthersToEnd();
  expect(lines).toEqual(["a job could not be handled, and was set aside"]);
  const message = expect.stringMatching(/set aside after an internal error.*: \w+/);
  expect(job(victim)).toMatchObject({ name: "victim", user: "ana", state: "failed", exitCode: 1, message });
  expect([running(victim), runsOf(victim).length, job(dependant).state]).toEqual([0, 1, "succeeded"]);
  if (!["when its task ends", "when it is closed"].includes(when)) expect(runsOf(victim)[0].stop).toBeDefined();
  expect(nodes()[0].used.vcores ?? 0).toBe(0);
});

test("a host that meets a record of a newer format stops, and writes nothing to that journal", () => {
  const { cluster, record, advance } = setUp();
  record.bytes = pack([FORMAT_VERSION + 1, {}]);
  const { last } = cluster.network.journal("jobs-0");
  cluster.startManager("manager", true);
  advance(10);
  expect(cluster.network.journal("jobs-0").last).toBe(last);
  expect(() => cluster.ask("control", "queues.list", {})).toThrow(/no manager answers/);
});

const calls = (...rows) => packVersioned({ kind: "calls", caller: "x", calls: rows });
const FRAMES = {
  "no bytes": Buffer.alloc(0),
  text: Buffer.from("hello"),
  "a length without content": Buffer.from([0xdd, 0x00, 0xff, 0xff, 0xff]),
  "an unknown kind": packVersioned({ kind: "nothing" }),
  "a newer format": pack([FORMAT_VERSION + 1, { kind: "calls", caller: "x", calls: [] }]),
  "a call without a request": calls([1, "job.get", null]),
  "a request that lacks its fields": calls([1, "job.cancel", { id: 1 }]),
  "a submission of no job": calls([1, "job.submit", { user: "x", key: "k", spec: { groups: 7 } }]),
  "a link from nobody": packVersioned({ kind: "link", from: "x", epoch: 1, peerEpoch: 0, ack: 0 }),
};

test.each(Object.keys(FRAMES))("a frame with %s is counted and dropped", (kind) => {
  const { cluster, bus, advance, expectOthersToEnd } = setUp();
  bus.publish(subjects.inbox("jobs-0"), FRAMES[kind]);
  advance(2);
  expect(cluster.caller.malformedFrames).toBe(1);
  expectOthersToEnd();
});

test("an agent's word is dropped where it has the wrong shape, or is about another node", () => {
  const { cluster, bus, advance, runs, nodes, lines, expectOthersToEnd } = setUp();
  const machine = { kind: "machine", incarnation: "i", host: "h", capacity: { memory: "plenty" } };
  const ended = { kind: "status", allocation: runs[0].allocation, end: { reason: "exited", exitCode: 1, at: 1 } };
  const peerEpoch = cluster.caller.owners.get("nodes-0").epoch;
  for (const [at, message] of [machine, ended, { kind: "status" }].entries()) {
    const frame = {
      kind: "link",
      from: "agent:node-1",
      epoch: 1,
      peerEpoch,
      ack: 0,
      sequence: at + 1,
      body: pack([message]),
    };
    bus.publish(subjects.agentLink(bucketOf("stranger"), "stranger"), packVersioned(frame));
  }
  advance(2);
  expect([cluster.caller.malformedFrames, nodes().length]).toEqual([3, 1]);
  expect(new Set(lines)).toEqual(new Set(["dropped a malformed frame"]));
  expectOthersToEnd();
});
