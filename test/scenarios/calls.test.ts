import { expect, test } from "vitest";
import { recovery } from "../../actors/recovery.ts";
import { readQueueFile } from "../../src/compat/yarn/config/queue-file.ts";
import { packVersioned } from "../../src/protocol/codec.ts";
import { readFrame } from "../../src/protocol/frames.ts";
import { Subjects } from "../../src/protocol/layout.ts";
import { Caller } from "../../src/runtime/calls/caller.ts";
import { Replay } from "../../src/runtime/journals/replay.ts";
import { SimulatedProcess } from "../simulation/process.ts";
import { simulate } from "../support/simulate.ts";

const by = { user: "ana", groups: [], role: "user" };
const subjects = new Subjects("simulated");

/** A gateway whose frames are all kept for sending again. While `isDelayed`, those that carry a change do not arrive. */
function gatewayOf({ cluster, advance }, name, rewrite = (frame) => frame) {
  const process = new SimulatedProcess(cluster.clock);
  const bus = cluster.network.busFor(process);
  const frames = [];
  const publish = (subject, bytes) => {
    const frame = rewrite(readFrame(bytes));
    frames.push([subject, packVersioned(frame)]);
    const isTicketRequest = frame.calls.every(([, method]) => method === "shard.ticket");
    if (isTicketRequest || !gateway.isDelayed) bus.publish(...frames.at(-1));
  };
  const caller = new Caller(name, process, { publish, subscribe: bus.subscribe }, subjects);
  const gateway = {
    caller,
    isDelayed: false,
    answers: [],
    call(...call) {
      caller.call(...call, (answer) => gateway.answers.push(answer));
      advance(0.1);
    },
    /** Latest first, so that the earliest has the last word if anything lets it. */
    deliverAgain() {
      for (const frame of frames.toReversed()) bus.publish(...frame);
      advance(2);
    },
  };
  return gateway;
}

function setUp(settings = {}) {
  const sim = simulate({ nodes: ["memory=8Gi,vcores=1"], shardCount: 1, ...settings });
  const id = sim.submit({ count: 3 });
  return { ...sim, id };
}

const configure = (patch) => ["nodes-0", "nodes.configure", { scope: "node", name: "node-1", patch, by: "root" }];
const change = (id, wanted) => ["jobs-0", "job.change", { id, by, change: wanted }];
const queues = (name) => [
  "control",
  "queues.apply",
  { config: readQueueFile(`queues: { default: { capacity: 50% }, ${name}: { capacity: 50% } }`) },
];

/** Each gives an earlier call, a later one, and whether the later one's effect holds. */
const PAIRS = {
  drain: ({ nodes }) => [
    configure({ drain: { reason: "repairs" } }),
    configure({ drain: null }),
    () => nodes()[0].state === "ready",
  ],
  hold: ({ id, job }) => [change(id, { held: true }), change(id, { held: false }), () => !job(id).held],
  scale: ({ id, job }) => {
    const scale = (count) => change(id, { counts: { [job(id).groups[0].name]: count } });
    return [scale(9), scale(5), () => job(id).tasks.pending + job(id).tasks.running === 5];
  },
  "queue file": ({ queue }) => [queues("earlier"), queues("later"), () => queue("root.later") !== undefined],
};

const STORIES = [
  { story: "repeated by the same gateway", gateways: 1 },
  { story: "repeated after another gateway's change and a takeover", gateways: 2, takeover: true },
  { story: "delayed until after the same gateway's change", gateways: 1, delayed: true },
  { story: "delayed past another gateway's change and a takeover", gateways: 2, delayed: true, takeover: true },
];

for (const { story, gateways, delayed = false, takeover } of STORIES) {
  test.each(Object.keys(PAIRS))(`a %s undoes nothing when it is ${story}`, (kind) => {
    const sim = setUp();
    const [earlier, later, laterHolds] = PAIRS[kind](sim);
    const first = gatewayOf(sim, "first");
    const second = gateways === 1 ? first : gatewayOf(sim, "second");
    first.isDelayed = delayed;
    first.call(...earlier);
    if (!delayed) expect(laterHolds()).toBe(false);
    second.isDelayed = false;
    second.call(...later);
    if (takeover) sim.cluster.startManager("manager", true);
    sim.advance(2);
    first.deliverAgain();
    expect(laterHolds()).toBe(true);
    expect(first.answers.filter(({ refused }) => refused === "conflict")).toHaveLength(delayed ? 1 : 0);
  });
}

test("a delayed change of another field is still made", () => {
  const sim = setUp();
  const [first, second] = [gatewayOf(sim, "first"), gatewayOf(sim, "second")];
  first.isDelayed = true;
  first.call(...configure({ rack: "/r7" }));
  second.call(...configure({ attributes: { os: "linux" } }));
  first.deliverAgain();
  expect(sim.nodes()[0]).toMatchObject({ rack: "/r7", attributes: { os: "linux" } });
});

test("a call that comes after its subject has been forgotten is refused", () => {
  const sim = setUp();
  const gateway = gatewayOf(sim, "first");
  gateway.call(...configure({ drain: { reason: "repairs" } }));
  sim.cluster.ask(...configure({ drain: null }));
  sim.advance(700);
  sim.cluster.ask("nodes-0", "nodes.configure", { scope: "host", name: "other", patch: { rack: "/r" }, by: "root" });
  gateway.deliverAgain();
  expect(sim.nodes()[0].state).toBe("ready");
});

const stampsIn = (sim, shard) => {
  const replay = new Replay(recovery);
  for (const record of sim.cluster.network.journal(shard).records) replay.add(record);
  return [...replay.result().values.keys()].filter((key) => key.startsWith("last-change/"));
};

test("a change that is refused or finds no job saves nothing, and an accepted one is forgotten in time", () => {
  const sim = setUp();
  const gateway = gatewayOf(sim, "first");
  const madeUp = { counts: { "no such group": 1 } };
  gateway.call(...change(sim.id, madeUp));
  gateway.call(...change(sim.id + 1000, madeUp));
  gateway.call("jobs-0", "job.resize", { id: sim.id, by, container: 999, resources: {} });
  gateway.call("jobs-0", "job.resize", { id: sim.id + 1000, by, container: 998, resources: {} });
  gateway.call("control", "reservation.delete", { name: "nobody's", by });
  expect(gateway.answers).toHaveLength(5);
  expect([stampsIn(sim, "jobs-0"), stampsIn(sim, "control")]).toEqual([[], []]);

  gateway.call(...change(sim.id, { held: true }));
  expect(stampsIn(sim, "jobs-0")).toEqual([`last-change/job ${sim.id}`]);
  sim.cluster.startManager("manager", true);
  sim.advance(610);
  expect(stampsIn(sim, "jobs-0")).toEqual([]);
});

test("where the other side knows no tickets, changes are made, and one gateway's keep their order", () => {
  const sim = setUp();
  const unknown = ([id, method, request]) => [id, method === "shard.ticket" ? "shard.unknown" : method, request];
  const gateway = gatewayOf(sim, "first", (frame) => ({ ...frame, calls: frame.calls.map(unknown) }));
  gateway.call(...configure({ drain: { reason: "repairs" } }));
  expect(sim.nodes()[0].state).not.toBe("ready");
  gateway.call(...configure({ drain: null }));
  gateway.deliverAgain();
  expect(sim.nodes()[0].state).toBe("ready");
});

test.each([
  ["in its handler", 1],
  ["at the end of its turn", 3],
])("a call that crashes its shard %s fails as Heddle's fault, and the call beside it succeeds", async (when, times) => {
  const errors = [];
  const sim = setUp({ log: { info() {}, warn() {}, error: (_, message) => errors.push(message) } });
  const crash = () => {
    throw new Error("a bug");
  };
  const plantBug = (actors) => {
    actors.calls["jobs.uploads"] = when === "in its handler" ? crash : () => (actors.settle = crash);
  };
  const { actors } = sim.cluster;
  plantBug(actors.get("jobs-0"));
  actors.set = (shard, actors) => shard === "jobs-0" && plantBug(actors);

  const { caller } = sim.cluster;
  const outcomes = Promise.allSettled([
    caller.ask("jobs-0", "jobs.uploads", {}),
    caller.ask("jobs-0", "job.get", { id: sim.id }),
  ]);
  sim.advance(30);
  const [guilty, innocent] = await outcomes;
  expect(guilty.reason).toMatchObject({
    name: "Error",
    message: expect.stringMatching(/crashed.*a bug.*fault in Heddle/),
  });
  expect(innocent.value.job.id).toBe(sim.id);
  expect(errors).toHaveLength(times);
});
