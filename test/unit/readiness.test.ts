import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { Readiness } from "../../src/agent/readiness.ts";
import { withDefaults } from "../../src/agent/settings.ts";
import { scratch } from "../support/scratch.ts";

/** A node whose cgroup is a plain directory, which can be entered once it exists. */
function node() {
  const directory = scratch();
  const cgroup = join(directory, "cgroup");
  const readiness = new Readiness({
    settings: withDefaults({ name: "node-1", directory, sameUser: true, diskEnoughMiB: 0 }),
    stateDirectory: directory,
    directories: { work: [join(directory, "work")], logs: join(directory, "logs"), mode: 0o700 },
    isolation: { parent: { create: () => ({ doors: [join(cgroup, "tasks")], remove: async () => {} }) } },
    restoreState() {},
    freeSpace() {},
  });
  return { readiness, mend: () => mkdirSync(cgroup) };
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
