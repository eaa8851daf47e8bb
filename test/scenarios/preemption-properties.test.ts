import fc from "fast-check";
import { expect, test } from "vitest";
import { scheduling } from "../support/scheduling.ts";

const whole = (min, max) => fc.integer({ min, max });
const LEAVES = ["a", "b", "c"];
const jobs = fc.record({
  queue: fc.constantFrom(...LEAVES),
  size: whole(1, 4),
  count: whole(1, 8),
  gang: fc.constantFrom(false, false, false, true),
  stubborn: fc.boolean(),
  waitSeconds: whole(0, 4),
});
const clusters = fc.record({
  nodes: fc.array(whole(4, 10), { minLength: 1, maxLength: 4 }),
  weights: fc.tuple(whole(1, 5), whole(1, 5), whole(1, 5)),
  jobs: fc.array(jobs, { minLength: 2, maxLength: 7 }),
});
const RUNS = Number(process.env.HEDDLE_PROPERTY_RUNS ?? 30);

/** Tasks never end by themselves, so demand is steady once the last job is in. */
function play({ nodes, weights, jobs }) {
  const queues = LEAVES.map((name, at) => `${name}: {capacity: ${weights[at]}w}`).join(", ");
  const sim = scheduling({
    nodes: nodes.map((size) => `memory=${size}Gi,vcores=${size}`),
    queues: `preemption: {grace: 2s}\nqueues: {${queues}}`,
  });
  const sum = (numbers) => numbers.reduce((all, one) => all + one, 0);
  const guarantee = (queue) => (sum(nodes) * weights[LEAVES.indexOf(queue)]) / sum(weights);
  const byId = new Map();
  const coresOf = (runs, queue) =>
    sum(runs.map(({ allocation }) => byId.get(allocation.job)).map((job) => (job.queue === queue ? job.size : 0)));
  const kills = [];
  sim.cluster.witnesses.push({
    stopped(run, { message }) {
      // Warnings of one turn reach different machines in any order, so use is counted as it was before the turn.
      const now = sim.cluster.clock.now();
      const earlier = new Set(kills.filter(({ at }) => at < now - 100).map((kill) => kill.run));
      const job = byId.get(run.allocation.job);
      const held = coresOf(
        sim.runs.filter((one) => !earlier.has(one)),
        job.queue,
      );
      if (!kills.some((kill) => kill.run === run)) kills.push({ run, job, at: now, held, message });
    },
  });
  for (const job of jobs) {
    const { queue, size, count, gang, stubborn, waitSeconds } = job;
    byId.set(sim.submit({ queue, count, gang, stubborn, resources: `memory=${size}Gi,vcores=${size}` }), job);
    sim.advance(waitSeconds);
  }
  sim.advance(30);
  const used = (queue) =>
    coresOf(
      sim.runs.filter(({ end }) => !end),
      queue,
    );
  return { sim, kills, byId, guarantee, used, sum };
}

test("every victim has a beneficiary that starts, its queue was above its guarantee, and the kills stop", () => {
  let seen = 0;
  const property = fc.property(clusters, (cluster) => {
    const { sim, kills, guarantee, sum } = play(cluster);
    seen += kills.length;
    for (const { job, at, held, message } of kills) {
      const taker = Number(/resources went to job (\d+)/.exec(message)[1]);
      expect(sim.runsOf(taker).some(({ startedAt }) => startedAt >= at && startedAt <= at + 4000)).toBe(true);
      const together = kills.filter((kill) => kill.job.queue === job.queue && Math.abs(kill.at - at) <= 100);
      const last = Math.max(...together.map((kill) => kill.job.size * (kill.job.gang ? kill.job.count : 1)));
      expect(held - sum(together.map((kill) => kill.job.size)) + last).toBeGreaterThan(guarantee(job.queue));
    }
    const before = kills.length;
    sim.advance(60);
    expect(kills).toHaveLength(before);
  });
  fc.assert(property, { seed: 4, numRuns: RUNS });
  expect(seen).toBeGreaterThan(RUNS / 2);
});

test("a guarantee that whole containers can reach is reached", () => {
  const property = fc.property(clusters, (cluster) => {
    const fillers = cluster.jobs.filter(({ queue }) => queue !== "a");
    const wanted = { queue: "a", size: 1, count: 40, waitSeconds: 0 };
    const { guarantee, used } = play({
      ...cluster,
      jobs: [...fillers.map((job) => ({ ...job, waitSeconds: 1 })), wanted],
    });
    expect(used("a")).toBeGreaterThanOrEqual(Math.floor(guarantee("a") + 1e-9));
  });
  fc.assert(property, { seed: 5, numRuns: RUNS });
});
