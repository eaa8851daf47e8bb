import { expect, test } from "vitest";
import { withinMasterMemory } from "../../actors/application/calls/master-memory.ts";
import { admissionRequestOf } from "../../actors/application/submission/admission-request.ts";
import { KeyMemory } from "../../actors/application/submission/key-memory.ts";
import { budgetFor, heapBytesOf, userAllowance } from "../../actors/shared/heap-budget.ts";
import { toJobSpec } from "../../src/formats/job-file/job-file.ts";
import { simulate } from "../support/simulate.ts";

const MIB = 2 ** 20;
const LARGE = { env: { DATA: "x".repeat(100_000) } };
const queuesWith = (settings) => `${settings}\nqueues:\n  default: {}\n`;
const shardWithHeap = (heapBytes) => ({ heapBytes, now: 0, layout: { jobShards: ["jobs-0"] } });

/** Submits large jobs until one is refused. */
function fill(world, user) {
  const ids = [];
  try {
    while (ids.length < 200) ids.push(world.submit({ user, ...LARGE }));
  } catch ({ code, message }) {
    return { ids, code, message };
  }
  return { ids };
}

test("a user's jobs are bounded in bytes over all shards, also after a takeover, until some end", () => {
  const world = simulate({ queues: queuesWith("maxJobMemoryPerUser: 1Mi") });
  const { ids, code, message } = fill(world, "ana");
  expect([ids.length, code]).toEqual([9, "limit"]);
  expect(new Set(ids.map((id) => world.cluster.layout.jobShard(id))).size).toBe(2);
  expect(message).toMatch(/jobs of ana take 9\d\d KiB .* needs 10\d KiB, but one user may have 1 MiB; .*cancel/);

  world.cluster.startManager("manager", true);
  world.advance(10);
  expect(fill(world, "ana").ids).toEqual([]);
  expect(fill(world, "bo").ids).toHaveLength(9);
  world.cancel(ids[0]);
  world.advance(1);
  expect(fill(world, "ana").ids).toHaveLength(1);
});

test("greedy users together stay within the cluster's bound, and leave enough for an ordinary job", () => {
  const world = simulate({ queues: queuesWith("maxJobMemory: 8Mi") });
  const fills = ["ana", "bo", "cy", "dee", "eve"].map((user) => fill(world, user));
  expect(fills.map(({ ids }) => ids.length)).toEqual([60, 12, 3, 0, 0]);
  expect(fills[1].message).toMatch(/other users hold 6 MiB of the cluster's 8 MiB; .*raise maxJobMemory$/);
  expect(world.job(world.submit({ user: "flo", env: { DATA: "x".repeat(7000) } })).state).toBe("pending");
});

test("by default a heap of 4 GiB takes 100,000 ordinary jobs of one user", () => {
  const env = Object.fromEntries(Array.from({ length: 100 }, (_, at) => [`VARIABLE_${at}`, "x".repeat(60)]));
  const { bytes } = admissionRequestOf({ id: 1, user: "ana", spec: toJobSpec({ command: ["true"], env }) });
  expect(userAllowance(budgetFor("jobs", shardWithHeap(4096 * MIB)), 0) / bytes).toBeGreaterThan(100_000);
});

test("tiny fields and wide characters count as what they take on the heap", () => {
  const tiny = Object.fromEntries(Array.from({ length: 1000 }, (_, at) => [`v${at}`, ""]));
  expect(heapBytesOf(tiny)).toBeGreaterThan(5 * JSON.stringify(tiny).length);
  expect(heapBytesOf(`${"x".repeat(1000)}€`)).toBeGreaterThan(2000);
});

test("a user's keys are bounded until they lapse, and the oldest unused id gives way", () => {
  const keys = new KeyMemory(shardWithHeap(MIB));
  const day = { expiresAt: 86_400_000 };
  const submission = (user, key) => ({ user, key: String(key), keepKeyMs: day.expiresAt });
  let count = 0;
  while (count < 1000 && !keys.refuse(submission("ana", count))) keys.add(`ana\0${count++}`, day);
  expect(keys.refuse(submission("ana", count))).toMatchObject({
    refused: "limit",
    message: expect.stringMatching(/keys that ana gave/),
  });
  expect(keys.refuse({ ...submission("ana", count), keepKeyMs: 180_000 })).toBeUndefined();
  expect(keys.refuse(submission("bo", 0))).toBeUndefined();
  for (const key of [0, 1]) keys.remove(`ana\0${key}`);
  expect(keys.refuse(submission("ana", count))).toBeUndefined();
  const forgotten = Array.from({ length: 200 }, (_, id) => keys.add(`\0${id}`, day));
  expect([forgotten[99], forgotten[199]]).toEqual([undefined, "\x000"]);
});

test("the user with the most reserved ids loses the oldest, and nobody else loses one", () => {
  const keys = new KeyMemory(shardWithHeap(MIB));
  keys.add("\x001", { user: "ana" });
  const forgotten = Array.from({ length: 500 }, (_, at) => {
    const oldest = keys.add(`\0${at + 2}`, { user: "bo" });
    if (oldest) keys.remove(oldest);
    return oldest ?? [];
  }).flat();
  expect(forgotten.slice(0, 2)).toEqual(["\x002", "\x003"]);
  expect(forgotten).not.toContain("\x001");
  expect(keys.add("\x00999", { user: "ana" })).toBe(`\0${forgotten.length + 2}`);
});

test("the brief keys of bulk cancellations are bounded for each user until they lapse", () => {
  const { cluster, advance } = simulate({});
  cluster.actors.get("jobs-0").submissions.keyMemory.budget = MIB / 20;
  const select = (user, key) => {
    const repeat = { user, key: String(key), fingerprint: "f", keepKeyMs: 180_000 };
    return cluster.ask("jobs-0", "jobs.select", { selection: { user }, repeat });
  };
  const fill = () => Array.from({ length: 100 }, (_, key) => select("ana", key));
  expect(fill).toThrow(expect.objectContaining({ code: "limit", message: expect.stringMatching(/by their ids/) }));
  expect([select("ana", 0), select("bo", 0)]).toEqual([{ jobs: [] }, { jobs: [] }]);
  advance(300);
  expect(select("ana", 99)).toEqual({ jobs: [] });
});

test("an array starts no first runs while 10,000 of its tasks wait for a retry", () => {
  const world = simulate({ nodes: ["memory=500Gi,vcores=500"] });
  const id = world.submit({ count: 12_000, seconds: 1, exitCode: 1, retries: 1, retryDelay: "2m" });
  world.advance(100);
  expect(world.runs.length).toBeGreaterThanOrEqual(10_000);
  expect(world.runs.length).toBeLessThanOrEqual(10_500);
  expect(world.job(id).waiting[0]).toMatchObject({ code: "throttled", message: expect.stringMatching(/first run$/) });
  world.advance(300);
  expect(world.job(id)).toMatchObject({ state: "failed", tasks: { failed: 12_000 }, retries: 12_000 });
});

test("a user's masters may launch only so much, and more once containers have ended", () => {
  const masterOf = (user) => ({
    record: { user, spec: LARGE },
    master: { record: { asks: [], blocklist: [] } },
    containers: new Map(Array.from({ length: 20 }, (_, id) => [id, {}])),
  });
  const live = new Map([
    [1, masterOf("ana")],
    [2, masterOf("bo")],
  ]);
  const calls = withinMasterMemory(shardWithHeap(20 * MIB), live, {
    "master.launch": ({ id, container }, reply) => {
      live.get(id).containers.get(container).launch ??= { ...LARGE };
      reply({});
    },
  });
  const launch = (id, container) => {
    const answers = [];
    calls["master.launch"]({ id, container, launch: { inherit: true } }, (reply) => answers.push(reply));
    return answers[0].refused ?? "done";
  };
  expect([0, 1, 2, 3, 4, 5, 6, 7].map((container) => launch(1, container))).toEqual([
    ...Array(7).fill("done"),
    "limit",
  ]);
  expect([launch(1, 0), launch(2, 0)]).toEqual(["done", "done"]);
  for (const container of [0, 1]) live.get(1).containers.delete(container);
  expect(launch(1, 7)).toBe("done");
});
