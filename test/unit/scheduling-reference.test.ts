import { expect, test } from "vitest";
import { parseConstraints } from "../../src/formats/values/constraints.ts";
import { queueConfig, queueSpec } from "../../src/model/queue-config.ts";
import { Random } from "../../src/simulator/clock/random.ts";
import { ReferenceScheduler } from "../support/reference-scheduler.ts";
import { driveScheduler } from "../support/scheduler-driver.ts";

const FIRST_SEED = Number(process.env.FIRST_SEED ?? 1);
const SEEDS = Number(process.env.SEEDS ?? 50);
const STEPS = 60;
const USERS = ["ana", "bo", "cy"];
const RULES = ["zone=a", "zone=late", "zone=nowhere", "prefer zone=a", "prefer zone=b", "apart", "near any db"];

/** Seeded messages for a scheduler. It reads what exists from the reference, never from the scheduler under test. */
class Workload {
  lastJob = 0;
  lastGrant = 0;

  constructor(seed, reference) {
    this.random = new Random(seed);
    this.reference = reference;
    // Each seed leaves some features out, since one that is always there would hide faults in the others.
    const features = ["limits", "sizes", "partitions", "rules", "gangs", "nesting"];
    this.has = Object.fromEntries(features.map((feature) => [feature, this.random.chance(0.6)]));
  }

  sometimes(probability, value, feature = undefined) {
    return (feature === undefined || this.has[feature]) && this.random.chance(probability) ? value : undefined;
  }

  start() {
    const nodes = Array.from({ length: this.random.between(2, 6) }, (_, at) => this.node(`n${at}`));
    return [this.configuration(), ...nodes];
  }

  /** One turn's messages. There may be none, so that time alone has to wake the scheduler. */
  step() {
    const { random } = this;
    const job = random.pick([...this.reference.jobs.values()]);
    const isHoldingOut = this.reference.waiting().some(({ constraints }) => constraints?.[0].preferred);
    if (isHoldingOut && random.chance(0.3)) return [];
    const action = random.between(1, 20);
    if (action <= 7) return Array.from({ length: random.pick([1, 1, 1, 6]) }, () => this.submission());
    if (action <= 12) {
      const ending = this.reference.containers.filter(() => random.chance(action <= 10 ? 0.1 : 0.5));
      return ending.map(({ id }) => ({ kind: "release", id }));
    }
    if (action <= 14) return job ? [{ kind: "withdrawal", job: job.standing.id }] : [];
    if (action === 15) return job ? [this.restatement(job)] : [];
    if (action <= 17) return [this.nodeChange()];
    return action === 18 ? [this.configuration()] : [];
  }

  configuration() {
    const { random } = this;
    const settings = () => ({
      capacity: { "*": { weight: random.pick([0, 1, 1, 2, 3, 5]) } },
      maximum: { "*": { percent: this.sometimes(0.3, random.pick([70, 40]), "limits") ?? 100 } },
      labels: this.sometimes(0.1, [], "partitions") ?? ["*"],
      ordering: random.pick(["fifo", "fair", "usage"]),
      sizeBasedWeight: random.chance(0.3),
      usageHalfLifeMs: 60_000,
      childOrdering: random.pick(["utilization", "priority"]),
      priority: random.between(0, 1),
      minimumUserLimitPercent: this.sometimes(0.4, random.pick([50, 20]), "limits") ?? 100,
      userLimitFactor: this.sometimes(0.3, random.pick([0.5, 1, 2]), "limits"),
      userWeights: this.sometimes(0.2, { ana: 2 }, "limits") ?? {},
      userMaximum: this.sometimes(0.15, { vcores: random.between(2, 12) }, "limits"),
    });
    const below = (path, depth) =>
      Array.from({ length: random.between(1, 3) }, (_, at) => `${path}.q${at}`).flatMap((child) => [
        queueSpec(child, settings()),
        ...(depth > 1 && this.sometimes(0.4, true, "nesting") ? below(child, depth - 1) : []),
      ]);
    const { childOrdering, usageHalfLifeMs } = settings();
    const queues = [queueSpec("root", { childOrdering, usageHalfLifeMs }), ...below("root", 3)];
    const partitions = { x: { exclusive: random.chance(0.5) } };
    const config = queueConfig({ queues, partitions, nodeChoice: random.pick(["pack", "spread"]) });
    return { kind: "configuration", config };
  }

  node(name, more = {}) {
    const { random } = this;
    const offer = {
      incarnation: "",
      capacity: {
        memory: 1024 * random.between(2, 16),
        vcores: random.between(2, 8),
        gpu: this.sometimes(0.3, 2) ?? 0,
      },
      unclaimed: this.sometimes(0.1, { memory: 1024, vcores: 1 }) ?? {},
      open: random.chance(0.9),
      partition: this.sometimes(0.3, "x", "partitions") ?? "",
      attributes: { zone: name === "n0" ? "a" : random.pick(["a", "b"]) },
      ...more,
    };
    return { kind: "node", name, offer };
  }

  /** Nodes n0 and late never leave, so what the scheduler has once seen offered is still offered. */
  nodeChange() {
    const { random } = this;
    const name = `n${random.between(0, 7)}`;
    const known = this.reference.offered().find((node) => node.name === name);
    if (random.chance(0.2)) {
      const partition = this.sometimes(0.5, "late", "partitions") ?? "";
      return this.node("late", {
        capacity: { memory: 8192, vcores: 8, fpga: 2 },
        attributes: { zone: "late" },
        partition,
      });
    }
    if (!known || random.chance(0.3)) return this.node(name);
    if (name !== "n0" && random.chance(0.4)) return { kind: "node", name };
    const { incarnation, capacity, partition, attributes } = known;
    return {
      kind: "node",
      name,
      offer: { incarnation, capacity, partition, attributes, unclaimed: {}, open: !known.open },
    };
  }

  /** Half of the jobs go to one leaf, so that its line grows long. */
  leaf() {
    const leaves = this.reference.config.queues.map(({ path }) => path).filter((path) => this.reference.leaf(path));
    return this.random.chance(0.5) ? leaves[0] : this.random.pick(leaves);
  }

  submission() {
    const { random } = this;
    const gang = this.sometimes(0.15, true, "gangs");
    const job = {
      id: ++this.lastJob,
      user: random.pick(USERS),
      queue: this.leaf(),
      submittedAt: this.reference.now,
      priority: this.sometimes(0.15, 1),
      gang,
    };
    const asks = Array.from({ length: gang ? 1 : random.pick([1, 1, 2]) }, (_, id) => this.ask(id, gang));
    if (asks.length === 1) Object.assign(asks[0], this.sometimes(0.1, this.unknownName(asks[0])));
    return { kind: "demand", job, asks, lastGrant: this.lastGrant };
  }

  ask(id, gang) {
    const { random } = this;
    const mixed = {
      memory: 512 * random.between(1, 8),
      vcores: random.between(1, 4),
      ...this.sometimes(0.15, { gpu: 1 }),
    };
    const fitsNowhere = this.sometimes(0.15, { memory: 1024 * random.between(17, 40), vcores: random.between(1, 12) });
    const rule = gang ? undefined : this.sometimes(0.3, random.pick(RULES), "rules");
    return {
      id,
      resources: fitsNowhere ?? (this.has.sizes ? mixed : { memory: 1024, vcores: 1 }),
      count: random.between(1, 5),
      priority: this.sometimes(0.3, 1),
      partition: this.sometimes(0.25, "x", "partitions"),
      timeLimitMs: this.sometimes(0.3, 1000 * random.between(1, 60)),
      constraints: rule && parseConstraints(rule),
      tags: rule ? undefined : this.sometimes(0.2, ["db"], "rules"),
    };
  }

  unknownName({ resources }) {
    const name = this.random.pick([
      { partition: "late" },
      { partition: "nowhere" },
      { resources: { ...resources, fpga: 1 } },
      { resources: { ...resources, unobtainium: 1 } },
    ]);
    return { ...name, constraints: undefined };
  }

  /** A job is moved, gets another priority, or wants more or less. */
  restatement({ standing, asks }) {
    const { random } = this;
    const change = random.pick([{ queue: this.leaf() }, { priority: random.between(0, 2) }, undefined]);
    const specs = asks.map(({ job: _, isStarting: __, partition, count, ...spec }) => ({
      ...spec,
      partition: partition || undefined,
      count: change ? count : random.between(0, 5),
    }));
    return { kind: "demand", job: { ...standing, ...change }, asks: specs, lastGrant: this.lastGrant };
  }
}

/** A hold can be made or moved while a grant is chosen, so those before and those after it both count. */
function union(before, after) {
  const on = (holds, node) => JSON.stringify(holds.filter((hold) => hold.node === node));
  return [...before, ...after.filter(({ node }) => on(before, node) !== on(after, node))];
}

/** Returns how many grants there were for which another ask was in the running. */
function compare(seed) {
  const scheduler = driveScheduler();
  const reference = new ReferenceScheduler();
  const workload = new Workload(seed, reference);
  let contested = 0;
  const turn = (messages) => {
    for (const message of messages) {
      scheduler.send(structuredClone(message));
      reference.receive(message);
    }
    let holds = scheduler.holds();
    for (const grant of scheduler.settle()) {
      if (reference.follow(grant, union(holds, grant.holdsAfter))) contested++;
      holds = grant.holdsAfter;
      workload.lastGrant = grant.id;
    }
    reference.checkSettled(scheduler.holds());
    scheduler.checkInvariants();
  };
  let step = 0;
  try {
    turn(workload.start());
    for (step = 1; step <= STEPS; step++) {
      const now = reference.now + 1000 * workload.random.between(1, 5);
      reference.advanceTo(now);
      scheduler.advanceTo(now);
      turn(workload.step());
    }
    turn([...reference.jobs.keys()].map((job) => ({ kind: "withdrawal", job })));
  } catch (error) {
    throw Object.assign(error, { message: `seed ${seed}, step ${step}: ${error.message}` });
  }
  return contested;
}

test("the scheduler grants in the reference's order, and leaves nothing waiting that it would grant", () => {
  let contested = 0;
  const failures = [];
  for (let seed = FIRST_SEED; seed < FIRST_SEED + SEEDS; seed++) {
    try {
      contested += compare(seed);
    } catch (error) {
      failures.push(error.message);
    }
  }
  expect(failures).toEqual([]);
  expect(contested).toBeGreaterThan(10 * SEEDS);
}, 3_600_000);

test("a borrower gets what a hold in a shareable partition does not need, and no more", () => {
  const scheduler = driveScheduler();
  scheduler.send({ kind: "configuration", config: queueConfig({ partitions: { x: { exclusive: false } } }) });
  const offer = { incarnation: "", capacity: { memory: 8192, vcores: 8, gpu: 1 }, unclaimed: {}, open: true };
  scheduler.send({ kind: "node", name: "node", offer: { ...offer, partition: "x" } });
  const grantsFor = (id, ask, priority = 0) => {
    const job = { id, user: "ana", queue: "root.default", submittedAt: id, priority };
    scheduler.send({ kind: "demand", job, asks: [{ id: 0, count: 1, ...ask }], lastGrant: 0 });
    return scheduler.settle().length;
  };
  const plain = { memory: 1024, vcores: 1 };
  expect(grantsFor(1, { partition: "x", resources: { ...plain, gpu: 1 } })).toBe(1);
  expect(grantsFor(2, { partition: "x", resources: { ...plain, vcores: 4, gpu: 1 } })).toBe(0);
  expect(grantsFor(3, { partition: "x", resources: plain })).toBe(1);
  expect(scheduler.holds()).toMatchObject([{ job: 2 }]);
  expect(grantsFor(4, { resources: plain, count: 6 }, 1)).toBe(2);
});
