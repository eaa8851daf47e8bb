import { expect, test } from "vitest";
import { parseConstraints } from "../../src/formats/values/constraints.ts";
import { queueConfig, queueSpec } from "../../src/model/queue-config.ts";
import { driveScheduler } from "../support/scheduler-driver.ts";

const cores = (vcores, more = {}) => ({ resources: { memory: 1024, vcores }, ...more });
const weight = (amount) => ({ capacity: { "*": { weight: amount } } });
const numbered = (parent, count) => Array.from({ length: count }, (_, at) => `${parent}q${at}`);

/** `queues` are paths below the root, or pairs of a path and its settings. Every turn ends with a recount. */
function cluster(queues, nodes) {
  const scheduler = driveScheduler();
  const specs = queues.map((queue) => [queue].flat()).map(([path, settings]) => queueSpec(`root.${path}`, settings));
  scheduler.send({ kind: "configuration", config: queueConfig({ queues: [queueSpec("root"), ...specs] }) });
  const running = [];
  const settle = () => {
    const grants = scheduler.settle();
    scheduler.checkInvariants();
    running.push(...grants);
    return grants.map(({ job }) => job);
  };
  const join = (name, vcores, attributes = {}) => {
    const offer = { incarnation: "", capacity: { memory: 65_536, vcores }, unclaimed: {}, open: true, attributes };
    scheduler.send({ kind: "node", name, offer });
  };
  for (const [at, vcores] of nodes.entries()) join(`n${at}`, vcores);
  return {
    join,
    settle,
    holders: () => scheduler.holds().map(({ job }) => job),
    withdraw: (job) => scheduler.send({ kind: "withdrawal", job }),
    submit(id, queue, ask, more = {}) {
      const job = { id, user: "ana", queue: `root.${queue}`, submittedAt: id, ...more };
      scheduler.send({ kind: "demand", job, asks: [{ id: 0, count: 1, ...ask }], lastGrant: 0 });
    },
    /** Ends the job's oldest container, and returns the jobs that are granted one. */
    release(job) {
      const at = running.findIndex((grant) => grant.job === job);
      scheduler.send({ kind: "release", id: running.splice(at, 1)[0].id });
      return settle();
    },
  };
}

const HOPELESS = {
  "a GPU that no node has": { resources: { memory: 1024, vcores: 1, gpu: 1 } },
  "more cores than any node has": cores(100),
};
const LAYOUTS = {
  "a sibling": { parents: ["p"], leaves: numbered("p.", 2) },
  "forty siblings": { parents: ["p"], leaves: numbered("p.", 41) },
  "forty queues at the top": { parents: [], leaves: numbered("", 41) },
};
for (const [layout, { parents, leaves }] of Object.entries(LAYOUTS)) {
  for (const [wanted, ask] of Object.entries(HOPELESS)) {
    test(`a large task gets a hold behind ${layout} waiting for ${wanted}`, () => {
      const { submit, settle, release } = cluster([...parents, ...leaves, "small"], [8]);
      submit(1, "small", cores(1, { count: 1000 }));
      settle();
      for (const [at, leaf] of leaves.slice(0, -1).entries()) submit(10 + at, leaf, ask);
      submit(2, leaves.at(-1), cores(4));
      settle();
      expect([release(1), release(1), release(1), release(1)]).toEqual([[], [], [], [2]]);
    });
  }
}

test("a hold ends with the grant that brings its user to their limit", () => {
  const limited = { ...weight(3), ordering: "fifo", userLimitFactor: 0.1 };
  const { submit, settle, holders } = cluster([["a", limited], "b"], [8, 1]);
  submit(1, "b", cores(4));
  settle();
  submit(2, "a", cores(6));
  submit(3, "a", cores(1));
  submit(4, "b", cores(3));
  expect(settle()).toEqual([3, 4]);
  expect(holders()).toEqual([]);
});

test("a user at their limit goes on when their container ends, and when the cluster grows", () => {
  const { submit, settle, release, join } = cluster([["a", { userLimitFactor: 0.5 }], "b"], [8]);
  submit(1, "a", cores(1, { count: 10 }));
  expect(settle()).toEqual([1, 1]);
  expect(release(1)).toEqual([1]);
  join("more", 8);
  expect(settle()).toEqual([1, 1]);
});

test("freed capacity finds the one request that fits it, among many queues with larger ones", () => {
  const leaves = ["a", "b", "c"].flatMap((parent) => numbered(`${parent}.`, 10));
  const { submit, settle, release } = cluster(["a", "b", "c", ...leaves, "full"], [6, 8]);
  submit(1, "full", cores(8));
  submit(2, "full", cores(6));
  settle();
  for (const [at, leaf] of leaves.entries()) submit(10 + at, leaf, cores(at < 20 ? 8 : 6));
  expect(settle()).toEqual([]);
  expect(release(2)).toEqual([30]);
  expect(release(1)).toEqual([10]);
});

test("capacity that gathers for a hold goes to a parked request of a higher priority", () => {
  const { submit, settle, release, holders } = cluster([["large", weight(20)], "urgent", ["small", weight(2)]], [8]);
  submit(1, "small", cores(1, { count: 1000 }));
  settle();
  submit(2, "large", cores(6));
  expect([release(1), holders()]).toEqual([[], [2]]);
  submit(3, "urgent", cores(3), { priority: 1 });
  expect([settle(), release(1), release(1)]).toEqual([[], [], [3]]);
});

test("all that require one attribute start when a node with it joins, and no others", () => {
  const { submit, settle, join, withdraw } = cluster(["a"], [8]);
  for (const [at, rule] of ["zone=b", "zone=b", "zone=c", "zone=b"].entries()) {
    submit(at + 1, "a", cores(1, { constraints: parseConstraints(rule) }));
  }
  withdraw(1);
  expect(settle()).toEqual([]);
  join("late", 8, { zone: "b" });
  expect(settle()).toEqual([2, 4]);
});
