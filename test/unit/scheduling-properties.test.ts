import { expect, test } from "vitest";
import { resolveEntitlements } from "../../src/formats/queue-file/entitlements.ts";
import { parseConstraints } from "../../src/formats/values/constraints.ts";
import { queueConfig, queueSpec } from "../../src/model/queue-config.ts";
import { addResources, shortResource } from "../../src/model/resources.ts";
import { ClusterState } from "../../src/scheduling/cluster-state.ts";
import { Why } from "../../src/scheduling/explain/why.ts";
import { checkInvariants } from "../../src/scheduling/invariants.ts";
import { Random } from "../../src/simulator/clock/random.ts";

const SEEDS = Number(process.env.SEEDS ?? 40);
const SLOT = { memory: 1024, vcores: 1 };

function randomQueues(random, settingsOf) {
  const below = (path, depth) =>
    Array.from({ length: random.between(1, 3) }, (_, at) => `${path}.q${at}`).flatMap((child) => [
      queueSpec(child, { capacity: { "*": { weight: random.between(1, 5) } }, ...settingsOf() }),
      ...(depth > 1 && random.between(0, 1) ? below(child, depth - 1) : []),
    ]);
  const queues = [queueSpec("root"), ...below("root", 3)];
  const leaves = queues.filter(({ path }) => !queues.some((other) => other.path.startsWith(`${path}.`)));
  return { queues, leaves: leaves.map(({ path }) => path) };
}

function offer(capacity, more = {}) {
  return { incarnation: "", capacity, unclaimed: {}, open: true, ...more };
}

function sum(containers) {
  return containers.reduce((total, { shape }) => addResources(total, shape.resources), { memory: 0, vcores: 0 });
}

function pass(state, ids, granted = () => {}) {
  for (let placements = state.nextPlacements(); placements; placements = state.nextPlacements()) {
    granted(placements.map((placement) => state.grant(++ids.last, placement)));
  }
}

/** Random trees, limits, nodes and demands, judged from the containers alone. */
function exercise(seed) {
  const random = new Random(seed);
  const sometimes = (value, oneIn = 3) => (random.between(1, oneIn) === 1 ? value : undefined);
  const { queues, leaves } = randomQueues(random, () => ({
    maximum: { "*": { percent: random.pick([100, 100, 70, 40]) } },
    partitions: { x: { capacity: { "*": { weight: 1 } }, maximum: { "*": { percent: 100 } }, maxMasterShare: 0.5 } },
    ordering: random.pick(["fifo", "fair", "usage"]),
    sizeBasedWeight: random.pick([true, false]),
    childOrdering: random.pick(["utilization", "priority"]),
    priority: random.between(0, 1),
    minimumUserLimitPercent: random.pick([100, 50, 20]),
    userLimitFactor: sometimes(random.between(1, 3)),
    userMaximum: sometimes({ vcores: random.between(2, 12) }, 4),
  }));
  const config = queueConfig({ queues, partitions: { x: { exclusive: random.pick([true, false]) } } });
  const state = new ClusterState();
  state.configure(config);
  const offers = new Map();
  const setNode = (name) => {
    const capacity = { memory: 1024 * random.between(2, 16), vcores: random.between(2, 8), gpu: sometimes(2) ?? 0 };
    const rack = random.pick(["/a", "/b"]);
    const partition = offers.has(name) && random.between(0, 3) ? offers.get(name).partition : (sometimes("x", 4) ?? "");
    offers.set(name, offer(offers.get(name)?.capacity ?? capacity, { partition, rack, open: !sometimes(true, 8) }));
    state.setNode(name, offers.get(name));
  };
  const newAsk = (id) => ({
    id,
    resources: { memory: 512 * random.between(1, 8), vcores: random.between(1, 4), ...sometimes({ gpu: 1 }, 6) },
    count: random.between(1, 5),
    partition: sometimes("x", 5),
    master: sometimes(true, 8),
    timeLimitMs: sometimes(1000 * random.between(1, 60), 2),
    constraints: sometimes(parseConstraints(random.pick(["apart", "near per rack", "rack=/a", "prefer host=n1"])), 5),
  });
  const live = () => [...state.containers.values()];
  const isBelow = ({ job }, path) => `${job.info.queue}.`.startsWith(`${path}.`);
  const totalOf = (label) =>
    [...offers.values()].reduce((all, one) => (one.partition === label ? addResources(all, one.capacity) : all), {});

  const checkGrant = (granted) => {
    if (granted[0].job.isGang) expect(granted[0].job.asks.every(({ count }) => count === 0)).toBe(true);
    for (const container of granted) {
      const { node, job, terms, isBorrowed } = container;
      const { partition, capacity, open, rack } = offers.get(node.name);
      const here = live().filter((other) => other.node === node);
      expect([open, shortResource(sum(here), capacity)]).toEqual([true, undefined]);
      if (isBorrowed) expect([terms.partition ?? "", config.partitions.x.exclusive]).toEqual(["", false]);
      const [rule] = terms.constraints ?? [];
      if (rule?.name === "rack") expect(rack).toBe("/a");
      if (rule?.most === 0 && job.asks.length === 1) expect(here.filter((other) => other.job === job)).toHaveLength(1);
      const entitlements = resolveEntitlements(queues, totalOf(partition), partition);
      for (const { path, userMaximum, userLimitFactor } of queues.filter(({ path }) => isBelow(container, path))) {
        const inQueue = live().filter((other) => isBelow(other, path));
        const isOwn = (other) => other.job.info.user === job.info.user;
        expect(sum(inQueue.filter(isOwn)).vcores).toBeLessThanOrEqual(userMaximum?.vcores ?? 1e9);
        if (isBorrowed) continue;
        const inPartition = inQueue.filter((other) => offers.get(other.node.name).partition === partition);
        const { maximum, guaranteed } = entitlements.get(path);
        const used = sum(inPartition);
        for (const name of ["memory", "vcores"]) expect(used[name]).toBeLessThanOrEqual(maximum[name] + 1e-6);
        if (!userLimitFactor || path !== job.info.queue) continue;
        const before = sum(inPartition.filter((other) => isOwn(other) && other !== container));
        for (const name of ["memory", "vcores"]) expect(before[name]).toBeLessThan(guaranteed[name] * userLimitFactor);
      }
    }
  };

  const checkWaiting = () => {
    const why = new Why(state);
    for (const job of state.jobs.values()) {
      const codes = why.of(job, false).map(({ code }) => code);
      expect(codes.length > 0).toBe(job.asks.some(({ count }) => count > 0));
      expect(codes).not.toContain("starting");
      const [ask] = job.asks;
      if (job.asks.length > 1 || !codes.some((code) => code === "cluster-full" || code === "fragmented")) continue;
      for (const [name, { capacity, open, partition }] of offers) {
        if (!open || partition !== (ask.spec.partition ?? "")) continue;
        const after = addResources(sum(live().filter(({ node }) => node.name === name)), ask.shape.resources);
        expect(shortResource(after, capacity)).toBeDefined();
      }
    }
    for (const { path } of queues) {
      const used = state.trees.reduce((all, { queues }) => all + queues.get(path).used[1], 0);
      expect(used).toBe(sum(live().filter((container) => isBelow(container, path))).vcores);
    }
  };

  const ids = { last: 0 };
  const restate = (job, change) => {
    const asks = job.asks.map(({ spec, count }) => ({ ...spec, count }));
    state.setDemand({ ...job.info, ...change }, asks, ids.last);
  };
  for (let node = 0; node < random.between(2, 8); node++) setNode(`n${node}`);
  for (let step = 1; step <= 50; step++) {
    state.now += 1000 * random.between(0, 5);
    if (state.now >= state.choice.relaxesAt) state.choice.relax();
    const job = state.jobs.size > 0 && random.pick([...state.jobs.values()]);
    const action = random.between(0, 11);
    if (action < 5) {
      const info = {
        id: step,
        user: `u${random.between(0, 2)}`,
        queue: random.pick([leaves[0], ...leaves]),
        submittedAt: step,
      };
      const asks = Array.from({ length: random.pick([1, 1, 2]) }, (_, id) => newAsk(id));
      state.setDemand({ ...info, priority: sometimes(1, 5), gang: sometimes(true, 4) }, asks, 0);
    } else if (action < 8) for (const container of live()) sometimes(true, 4) && state.containers.release(container);
    else if (action === 8 && job) state.removeJob(job);
    else if (action === 9 && job) restate(job, { queue: random.pick(leaves), priority: sometimes(2) });
    else if (action === 10) setNode(`n${random.between(0, 8)}`);
    else state.configure(config);
    pass(state, ids, checkGrant);
    checkWaiting();
    checkInvariants(state);
  }
  for (const job of [...state.jobs.values()]) state.removeJob(job);
  expect([state.holds.all, state.trees.map(({ root }) => state.pending.of(root).isWaiting || root.containers)]).toEqual(
    [[], state.trees.map(() => 0)],
  );
  for (const { free, capacity } of state.nodes.values()) expect(free).toEqual(capacity);
}

function forSeeds(check) {
  for (let seed = 1; seed <= SEEDS; seed++) {
    try {
      check(seed);
    } catch (error) {
      throw Object.assign(error, { message: `seed ${seed}: ${error.message}` });
    }
  }
}

test("no limit is passed, and whatever waits has a true reason", () => forSeeds(exercise), 600_000);

test("with uniform containers, saturated queues settle within one container of their share", () => {
  forSeeds((seed) => {
    const random = new Random(seed);
    const { queues, leaves } = randomQueues(random, () => ({}));
    const state = new ClusterState();
    state.configure(queueConfig({ queues }));
    const slots = random.between(10, 200);
    state.setNode("node", offer(addResources({}, SLOT, slots)));
    const ids = { last: 0 };
    for (const [at, queue] of leaves.entries()) {
      state.setDemand({ id: at + 1, user: "ana", queue, submittedAt: at }, [{ id: 0, resources: SLOT, count: 1e6 }], 0);
      pass(state, ids);
    }
    for (const container of [...state.containers.values()]) {
      state.containers.release(container);
      pass(state, ids);
    }
    for (const { used, guaranteed } of state.defaultTree.queues.values()) {
      expect(Math.abs(used[1] - guaranteed[1])).toBeLessThan(1 + 1e-9);
    }
  });
});
