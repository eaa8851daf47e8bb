import { describe, expect, test } from "vitest";
import { simulate } from "../support/simulate.ts";

const TEN_SLOTS = ["memory=10Gi,vcores=10"];

describe("busy queues settle at their shares", () => {
  const cases = [
    {
      name: "an idle queue lends its share",
      queues: "a: {capacity: 60%}, b: {capacity: 40%}",
      wants: [10, 0],
      gets: [10, 0],
    },
    {
      name: "guarantees are taken back",
      queues: "a: {capacity: 60%}, b: {capacity: 40%}",
      wants: [10, 10],
      gets: [6, 4],
    },
    {
      name: "a small ask frees the rest",
      queues: "a: {capacity: 60%}, b: {capacity: 40%}",
      wants: [10, 1],
      gets: [9, 1],
    },
    {
      name: "weights divide like percentages",
      queues: "a: {capacity: 1w}, b: {capacity: 4w}",
      wants: [10, 10],
      gets: [2, 8],
    },
    { name: "a maximum holds on an idle cluster", queues: "a: {maximum: 70%}, b: {}", wants: [10, 0], gets: [7, 0] },
  ];
  test.each(cases)("$name", ({ queues, wants, gets }) => {
    const sim = simulate({ nodes: TEN_SLOTS, queues: `queues: {${queues}}` });
    const jobs = wants.map((count, at) => count && sim.submit({ queue: "ab"[at], count }));
    sim.advance(60);
    expect(jobs.map(sim.running)).toEqual(gets);
  });
});

test("a parent's maximum caps its children together", () => {
  const sim = simulate({ nodes: TEN_SLOTS, queues: "queues: {ml: {maximum: 60%, queues: {x: {}, y: {}}}, etl: {}}" });
  const jobs = ["x", "y"].map((queue) => sim.submit({ queue, count: 10 }));
  sim.advance(1);
  expect(sim.running(jobs[0]) + sim.running(jobs[1])).toBe(6);
});

test("jobs with different needs get equal dominant shares", () => {
  const sim = simulate({});
  const memoryHeavy = sim.submit({ count: 20, resources: "memory=4Gi,vcores=1" });
  const cpuHeavy = sim.submit({ count: 20, resources: "memory=1Gi,vcores=3" });
  sim.addNode("memory=18Gi,vcores=9");
  sim.advance(2);
  expect([sim.running(memoryHeavy), sim.running(cpuHeavy)]).toEqual([3, 2]);
});

test("any named resource limits placement, and plain work keeps off the node that has it", () => {
  const sim = simulate({ nodes: ["memory=8Gi,vcores=8,licences=2", "memory=16Gi,vcores=16"] });
  const plain = sim.submit({ count: 3 });
  const licensed = sim.submit({ count: 3, resources: "licences=1" });
  sim.advance(1);
  expect(sim.runsOf(licensed).map((run) => run.machine.name)).toEqual(["node-1", "node-1"]);
  expect(sim.runsOf(plain).map((run) => run.machine.name)).toEqual(["node-2", "node-2", "node-2"]);
});

test("a preempted task gets a warning, then its grace, and runs again without having failed", () => {
  const sim = simulate({ nodes: ["memory=2Gi,vcores=2"], queues: "preemption: {grace: 15s}\nqueues: {a: {}, b: {}}" });
  const borrower = sim.submit({ queue: "a", count: 2, seconds: 100, stubborn: true });
  sim.advance(10);
  const owner = sim.submit({ queue: "b", seconds: 5 });
  sim.advance(200);
  expect(sim.secondsAt(sim.runsOf(owner)[0].startedAt)).toBeCloseTo(25, 0);
  expect(sim.job(borrower)).toMatchObject({ state: "succeeded", preemptions: 1, tasks: { succeeded: 2, failed: 0 } });
  expect(sim.runsOf(borrower)).toHaveLength(3);
});

test("the capacity that is being freed is kept for its beneficiary across the death of the manager", () => {
  const sim = simulate({ nodes: ["memory=4Gi,vcores=4"], queues: "queues: {a: {}, b: {}}" });
  const patient = sim.submit({ queue: "a", count: 3, stubborn: true });
  const quick = sim.submit({ queue: "a", count: 5 });
  sim.advance(1);
  const owner = sim.submit({ queue: "b", resources: "memory=2Gi,vcores=2" });
  sim.advance(2);
  sim.cluster.startManager("manager", true);
  sim.advance(60);
  expect(sim.running(owner)).toBe(1);
  expect(sim.job(patient).preemptions + sim.job(quick).preemptions).toBe(2);
});

test("a queue with unfinished jobs cannot be configured away", () => {
  const sim = simulate({ nodes: TEN_SLOTS, queues: "queues: {a: {}, b: {}}" });
  sim.submit({ queue: "a" });
  expect(() => sim.applyQueues("queues: {b: {}}")).toThrow(/root\.a still has unfinished jobs/);
  expect(sim.queue("root.a").containers).toBe(1);
});
