import { expect, test } from "vitest";
import { tenuresOf } from "../../src/gateway/reports/usage.ts";
import { UsageTotals } from "../../src/gateway/reports/usage-totals.ts";
import { simulate } from "../support/simulate.ts";

function usage(tenures, query) {
  const totals = new UsageTotals({ by: "user", since: 0, until: Number.POSITIVE_INFINITY, ...query });
  for (const tenure of tenures) totals.add(tenure);
  return totals.report().rows;
}

test("usage agrees with the machines' own starts and ends, preempted and retried runs included", () => {
  const sim = simulate({ nodes: ["memory=16Gi,vcores=8"], queues: "queues: {a: {}, b: {}}" });
  const borrower = sim.submit({
    user: "ana",
    queue: "a",
    count: 4,
    resources: "memory=2Gi,vcores=2",
    seconds: 300,
    stubborn: true,
  });
  sim.advance(100);
  const flaky = sim.submit({ user: "bo", queue: "b", count: 3, seconds: 40, exitCode: 1, retries: 2 });
  const middle = sim.cluster.clock.now() + 60_000;
  sim.advance(1000);
  expect([sim.job(borrower).preemptions > 0, sim.runsOf(flaky).length]).toEqual([true, 9]);

  const tenures = sim.cluster
    .history()
    .flatMap((entry) => entry.containers ?? [])
    .flatMap((container) => tenuresOf(container, "", 0));
  for (const since of [0, middle]) {
    const hours = (job, name) =>
      sim
        .runsOf(job)
        .reduce(
          (sum, { allocation, startedAt, end }) =>
            sum + allocation.resources[name] * Math.max(0, end.at - Math.max(startedAt, since)),
          0,
        ) / 3_600_000;
    const expected = (key, job) => ({
      key,
      hours: {
        vcores: expect.closeTo(hours(job, "vcores"), 4),
        memory: expect.closeTo(hours(job, "memory") / 1024, 4),
      },
    });
    expect(usage(tenures, { since })).toMatchObject([expected("ana", borrower), expected("bo", flaky)]);
    expect(usage(tenures, { since, by: "queue", user: "bo" })).toMatchObject([expected("root.b", flaky)]);
  }
});

test.each([
  [
    "a tenth of its memory and one of eight cores",
    { peakMemoryMiB: 800, cpuSeconds: 95 },
    false,
    { memory: 1024, vcores: 1 },
  ],
  ["nearly all that it asked for", { peakMemoryMiB: 7000, cpuSeconds: 750 }, false, undefined],
  ["more memory than it asked for", { peakMemoryMiB: 8192, cpuSeconds: 750 }, true, { memory: 16_384 }],
])("the request suggested for a task that used %s", (_, use, killedForMemory, suggestion) => {
  const tenure = {
    job: 1,
    container: 1,
    user: "ana",
    resources: { memory: 8192, vcores: 8 },
    from: 0,
    to: 100_000,
    use,
    killedForMemory,
  };
  expect(usage([tenure])[0].suggestion).toEqual(suggestion);
});

test("a container that was resized counts as one run, at each of its sizes", () => {
  const earlier = [{ resources: { vcores: 4 }, until: 3_600_000 }];
  const container = { id: 7, job: 1, grantedAt: 0, resources: { vcores: 1 }, earlier };
  expect(usage(tenuresOf(container, "", 7_200_000))).toMatchObject([{ containers: 1, hours: { vcores: 5 } }]);
});

test("a moved job is charged to each queue for its time there, while it runs and afterwards", () => {
  const sim = simulate({ nodes: ["memory=16Gi,vcores=8"], queues: "queues: {a: {}, b: {}, c: {}}" });
  const id = sim.submit({ queue: "a", array: "0-1%1", resources: "vcores=2", seconds: 360 });
  const shard = sim.cluster.layout.jobShard(id);
  const by = { user: "ana", groups: [], role: "user" };
  const stay = (seconds, next) => {
    sim.advance(seconds);
    sim.cluster.ask(shard, "job.change", { id, by, change: { queue: next } });
  };
  const vcoreSeconds = (containers) => {
    const tenures = containers.flatMap((container) => tenuresOf(container, "", sim.cluster.clock.now()));
    const rows = usage(tenures, { by: "queue" });
    return Object.fromEntries(rows.map(({ key, hours }) => [key, Math.round((hours.vcores * 3600) / 10) * 10]));
  };
  stay(100, "b");
  stay(50, "a");
  sim.advance(20);
  expect(vcoreSeconds(sim.cluster.ask(shard, "jobs.containers", {}).containers)).toEqual({
    "root.a": 240,
    "root.b": 100,
  });

  stay(330, "c");
  sim.advance(1000);
  const ended = sim.cluster.history().flatMap((entry) => entry.containers ?? []);
  expect(vcoreSeconds(ended)).toEqual({ "root.a": 900, "root.b": 100, "root.c": 440 });
});

test("a container that was resized and moved shares its sizes among the queues", () => {
  const hour = 3_600_000;
  const container = {
    id: 7,
    job: 1,
    grantedAt: 0,
    queue: "root.b",
    resources: { vcores: 1 },
    earlier: [{ resources: { vcores: 4 }, until: 2 * hour }],
    earlierQueues: [{ queue: "root.a", until: hour }],
  };
  expect(usage(tenuresOf(container, "", 3 * hour), { by: "queue" })).toMatchObject([
    { key: "root.b", containers: 1, hours: { vcores: 5 } },
    { key: "root.a", containers: 1, hours: { vcores: 4 } },
  ]);
});
