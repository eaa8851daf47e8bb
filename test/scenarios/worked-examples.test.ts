// The worked examples of docs/scheduling.md and docs/preemption.md, with the numbers that those pages give.
import { expect, test } from "vitest";
import { scheduling } from "../support/scheduling.ts";

const cores = (count) => `memory=${count}Gi,vcores=${count}`;
const NO_PREEMPTION = "preemption: {policy: off}\n";
const victimsOf = (sim) => sim.runs.filter(({ stop }) => stop?.reason === "preempted");

test("an idle queue lends its guarantee, and gets it back as tasks end", () => {
  const sim = scheduling({
    nodes: [cores(10)],
    queues: `${NO_PREEMPTION}queues: {etl: {capacity: 60%}, ml: {capacity: 40%}}`,
  });
  const etl = sim.submit({ queue: "etl", count: 100, seconds: 60 });
  sim.advance(10);
  const ml = sim.submit({ queue: "ml", count: 100, seconds: 60 });
  sim.advance(10);
  expect([sim.running(etl), sim.running(ml)]).toEqual([10, 0]);
  sim.advance(50);
  expect([sim.running(etl), sim.running(ml)]).toEqual([6, 4]);
});

test("a user limit gives its numbers", () => {
  const sim = scheduling({
    nodes: [cores(10)],
    queues: "queues: {etl: {capacity: 60%}, ml: {capacity: 40%, userLimitFactor: 1.5}}",
  });
  const job = sim.submit({ queue: "ml", count: 10 });
  sim.advance(1);
  expect(sim.why(job)).toEqual([
    {
      code: "user-limit",
      message: "user ana holds 6 of the 6 vcores that one user may hold in root.ml",
      remedy: "raise userLimitFactor of root.ml to 1.75, or wait",
    },
  ]);
});

test("a claim lets only work through that ends in time", () => {
  const sim = scheduling({ nodes: [cores(8)], queues: "queues: {default: {ordering: fifo}}" });
  const submit = (count, seconds) => {
    const id = sim.submit({ resources: cores(count), seconds, timeLimit: `${seconds + 1}s` });
    sim.advance(0.01);
    return id;
  };
  const jobs = [submit(6, 100), submit(8, 100), submit(2, 200), submit(2, 50)];
  sim.advance(300);
  expect(jobs.map(sim.startOf)).toEqual([0, 100, 200, 0]);
});

function reclaim(policy, job) {
  const sim = scheduling({
    nodes: Array(4).fill(cores(8)),
    queues: `preemption: {policy: ${policy}}\nqueues: {etl: {}, ml: {}}`,
  });
  sim.submit({ queue: "etl", user: "bo", count: 100 });
  sim.advance(10);
  return { sim, ml: sim.submit({ queue: "ml", ...job }) };
}

test("targeted clears one node for a large task, and nothing for one beyond the guarantee", () => {
  const { sim, ml } = reclaim("targeted", { resources: cores(8), count: 3 });
  sim.advance(60);
  expect([sim.startOf(ml), sim.running(ml), victimsOf(sim).length]).toEqual([10, 2, 16]);
  expect(new Set(victimsOf(sim).map(({ machine }) => machine.name)).size).toBe(2);
});

test("proportional takes a part of the surplus in each round", () => {
  const { sim, ml } = reclaim("proportional", { count: 16 });
  sim.advance(1);
  const running = Array.from({ length: 20 }, () => {
    sim.advance(3);
    return sim.running(ml);
  });
  expect(running).toEqual([1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 15, 15, 15, 15, 15]);
});
