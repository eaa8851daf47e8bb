import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { Readiness } from "../../src/agent/health/readiness.ts";
import { CertainNodeFault } from "../../src/agent/host/node-fault.ts";
import { withDefaults } from "../../src/agent/host/settings.ts";
import { OutOfSpace } from "../../src/agent/inputs/space.ts";
import { endOfFailure, review } from "../../src/agent/preparation/failed-start.ts";
import { scratch } from "../support/scratch.ts";

/** A node whose cgroup is a plain directory, which can be entered once it exists. */
function node(fetcherFault) {
  const directory = scratch();
  const cgroup = join(directory, "cgroup");
  const readiness = new Readiness({
    settings: withDefaults({ name: "node-1", directory, sameUser: true, diskEnoughMiB: 0 }),
    stateDirectory: directory,
    directories: { work: [join(directory, "work")], logs: join(directory, "logs"), mode: 0o700 },
    isolation: { parent: { create: () => ({ procsPaths: [join(cgroup, "tasks")], remove: async () => {} }) } },
    restoreState() {},
    freeSpace() {},
    tryFetcher: async () => fetcherFault,
  });
  return { readiness, directory, mend: () => mkdirSync(cgroup) };
}

test("a node that fails its own trial gives the task back, and is unhealthy until a trial passes", async () => {
  const { readiness, mend } = node();
  expect(await readiness.mayReturn(1)).toBe(true);
  expect(readiness.checkBeforeStart()).toContain("cannot move tasks into their cgroups");
  mend();
  await readiness.check();
  expect(readiness.fault).toBeUndefined();
});

test("a job that keeps failing on a sound node fails the third time, and never marks the node", async () => {
  vi.useFakeTimers({ toFake: ["Date"] });
  onTestFinished(() => vi.useRealTimers());
  const { readiness, mend } = node();
  mend();
  const verdicts = [];
  // The first two are tasks that fail together.
  for (const waitMs of [0, 0, 2000, 2000]) {
    vi.advanceTimersByTime(waitMs);
    verdicts.push(await readiness.mayReturn(1));
  }
  expect(verdicts).toEqual([true, true, true, false]);
  expect(await readiness.mayReturn(2)).toBe(true);
  expect(readiness.fault).toBeUndefined();
});

test("a broken cache or fetcher marks the node", async () => {
  const { readiness, directory, mend } = node("it was killed");
  const cache = join(directory, "work/inputs");
  mend();
  await readiness.check();
  writeFileSync(cache, "");
  await readiness.recheck();
  expect(readiness.checkBeforeStart()).toContain("inputs cannot be written");
  rmSync(cache);
  await readiness.recheck();
  expect(readiness.fault).toContain("the process that fetches inputs: it was killed");
});

test.each([
  new OutOfSpace("too little free space"),
  new CertainNodeFault("getent did not finish"),
  Object.assign(new Error("no space left"), { code: "ENOSPC" }),
])("however often it happens on a sound node, the job is not blamed for: $message", async (error) => {
  const allocation = { job: 1, resources: {} };
  const { end, blame } = endOfFailure(error, allocation);
  const exasperated = { recheck: async () => {}, mayReturn: async () => false };
  expect(await review(end, blame, allocation, exasperated)).toMatchObject({ reason: "returned", nodeFault: true });
});
