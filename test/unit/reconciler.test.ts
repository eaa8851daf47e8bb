import { expect, test } from "vitest";
import { Reconciler } from "../../src/agent/reconciler/reconciler.ts";
import { VirtualClock } from "../../src/simulator/clock/virtual-clock.ts";
import { SimulatedMachine, simulatedCommand } from "../simulation/machine.ts";

/** A reconciler over a simulated machine of 4 GiB and 4 cores. Containers are numbered from 1. */
function agent(policy = {}) {
  const clock = new VirtualClock(0);
  const capacity = { memory: 4096, vcores: 4 };
  const runner = new SimulatedMachine("n", capacity, clock, []);
  const machine = { kind: "machine", incarnation: runner.incarnation, host: "n", capacity, opportunisticBound: 1 };
  const statuses = new Map();
  const start = () => new Reconciler({ clock, runner, machine, policy }, (one) => statuses.set(one.allocation.id, one));
  let reconciler = start();
  let last = 0;
  const stateOf = ({ end, paused, startedAt }) =>
    end?.reason ?? (paused ? "paused" : startedAt === undefined ? "queued" : "running");
  return {
    clock,
    runner,
    statuses,
    restart() {
      reconciler.close();
      reconciler = start();
    },
    run(memory, vcores, { id = ++last, ms = 1e9, signals, timeLimit, requires, ...more } = {}) {
      const allocation = {
        id,
        job: 1,
        node: "n",
        incarnation: runner.incarnation,
        resources: { memory, vcores },
        ...more,
      };
      reconciler.follow({
        kind: "run",
        allocation,
        launch: { command: simulatedCommand(ms), timeLimit, requires },
        signals,
      });
      clock.run(10);
    },
    measure(...uses) {
      runner.measure(new Map(uses.map(([memoryMiB, cpus = 0], at) => [at + 1, { memoryMiB, cpus }])));
      clock.run(10);
    },
    states: () => [...statuses].sort(([a], [b]) => a - b).map(([, status]) => stateOf(status)),
  };
}
const spare = { opportunistic: true };

test("the queue of opportunistic containers has a bound, and a promoted one displaces another", () => {
  const { run, states } = agent();
  for (const _ of [1, 2, 3]) run(1024, 4, spare);
  expect(states()).toEqual(["running", "queued", "returned"]);
  run(1024, 4, { id: 2, version: 1 });
  expect(states()).toEqual(["displaced", "running", "returned"]);
});

test("a newer container is spared when an older one has to go anyway", () => {
  const { run, states } = agent();
  run(3072, 1, spare);
  run(1024, 1, spare);
  run(3072, 1);
  expect(states()).toEqual(["displaced", "running", "running"]);
});

test("with pausing, a lack of cores pauses and a lack of memory still kills", () => {
  const { run, states, clock } = agent({ pause: true });
  run(1024, 4, spare);
  run(1024, 2, { ms: 1000 });
  expect(states()).toEqual(["paused", "running"]);
  clock.run(1000);
  expect(states()).toEqual(["running", "exited"]);
  run(4096, 1);
  expect(states()).toEqual(["displaced", "exited", "running"]);
});

test("admitted by use, an opportunistic container runs in unused capacity until its owner wants it", () => {
  const { run, measure, states } = agent({ admitByUse: true });
  run(4096, 4);
  run(2048, 2, spare);
  expect(states()).toEqual(["running", "queued"]);
  measure([500, 0.3]);
  expect(states()).toEqual(["running", "running"]);
  measure([3000], [2000]);
  expect(states()).toEqual(["running", "displaced"]);
});

test("when memory runs short, those over their request go: opportunistic first, then the newest", () => {
  const { run, measure, states } = agent();
  for (const kind of [spare, {}, {}, {}]) run(1024, 1, kind);
  measure([1100], [1100], [1100], [700]);
  expect(states()).toEqual(["running", "running", "running", "running"]);
  measure([1100], [2000], [2000], [1000]);
  expect(states()).toEqual(["memory", "running", "memory", "running"]);
});

test("a signal is sent once and a time limit holds, across a restart of the agent", () => {
  const { run, restart, runner, clock, states } = agent();
  const order = {
    id: 1,
    signals: [{ serial: 1, name: "SIGHUP" }],
    timeLimit: { ms: 60_000, warnMs: 10_000, signal: "SIGUSR1" },
  };
  run(1024, 1, order);
  const [process] = runner.running.values();
  restart();
  run(1024, 1, order);
  clock.run(59_000);
  expect([process.signals, states()]).toEqual([["SIGHUP", "SIGUSR1"], ["running"]]);
  clock.run(1000);
  expect(states()).toEqual(["time-limit"]);
});

test("a launch that requires what this agent does not know goes back, as a fault of the node", () => {
  const { run, states, statuses } = agent();
  run(1024, 1, { requires: ["umask"] });
  run(1024, 1, { requires: ["umask", "teleport"] });
  expect(states()).toEqual(["running", "returned"]);
  expect(statuses.get(2).end).toMatchObject({
    nodeFault: true,
    message: "node n lacks what the job needs (teleport); upgrade its agent",
  });
});
