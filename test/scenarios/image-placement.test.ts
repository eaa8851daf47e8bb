import { expect, test } from "vitest";
import { simulate } from "../support/simulate.ts";

const NODE = "memory=8Gi,vcores=8";
const image = "lab.org/app:latest";

function installRuntime(sim, name) {
  const machine = sim.cluster.machines.get(name);
  machine.software = ["image"];
  sim.cluster.startAgent(machine);
  sim.advance(15);
}

test("a job with an image waits for a node with a runtime, and is told so", () => {
  const sim = simulate({ nodes: [NODE, NODE] });
  const id = sim.submit({ image, count: 2 });
  sim.advance(1);
  const { reasons } = sim.cluster.ask("scheduler", "scheduler.why", { jobs: [id] });
  expect(reasons[0][0].message).toContain("none of the 2 possible nodes has an image runtime");
  installRuntime(sim, "node-2");
  expect(sim.runsOf(id).map(({ machine }) => machine.name)).toEqual(["node-2", "node-2"]);
});

test("the containers of a master with an image go only to nodes with a runtime", () => {
  const sim = simulate({ nodes: [NODE, NODE] });
  installRuntime(sim, "node-2");
  const id = sim.submit({ image, master: {} });
  sim.advance(1);
  const call = (method, more) => sim.cluster.ask(sim.cluster.layout.jobShard(id), method, { id, attempt: 1, ...more });
  call("master.register");
  call("master.allocate", { heard: 0, asks: [{ key: "workers", count: 2, resources: { memory: 1024, vcores: 5 } }] });
  sim.advance(1);
  expect(call("master.allocate", { heard: 0 }).events.map(({ container }) => container.node)).toEqual(["node-2"]);
});
