import { expect, test } from "vitest";
import { toJobSpec } from "../../src/formats/job-file/job-file.ts";
import { parseArray } from "../../src/formats/values/array.ts";
import { withAllFailures, withFinalFailures } from "../../src/gateway/jobs/failed-tasks.ts";
import { rerunOf } from "../../src/gateway/jobs/rerun.ts";
import { compactIndices, countOf, indexAt, ordinalOf } from "../../src/model/indices.ts";

const FAILED = { reason: "exited", exitCode: 1 };
const SUCCEEDED = { reason: "exited", exitCode: 0 };

/** A finished job whose record in the history lists only its first failed task, and a cluster that has its runs. */
function finished(file, tasks, runs) {
  const spec = toJobSpec({ command: ["true"], ...file });
  const group = spec.groups[0].name;
  const containers = runs.map((run, at) => ({ id: at + 1, group, ...run }));
  const history = { catchUp: async () => {}, spec: () => spec };
  const cluster = {
    history,
    containers: async (_, from, limit) => containers.slice(Math.max(from - 1, 0)).slice(0, limit),
  };
  return { cluster, job: { id: 1, state: "failed", tasks, groups: [{ name: group, tasks, failed: "1,..." }] } };
}

test.each([
  ["alternating", (task) => task % 2 === 1],
  ["scattered", (task) => Math.imul(task, 0x9e3779b1) < 0],
])("50,000 %s failures are listed whole, and run again", async (_, fails) => {
  const all = Array.from({ length: 100_000 }, (_, task) => task);
  const failed = all.filter(fails);
  const runs = all.map((task) => ({ task, end: fails(task) ? FAILED : SUCCEEDED }));
  const { cluster, job } = finished({ count: all.length }, { failed: failed.length }, runs);
  const valuesOf = (indices) =>
    Array.from({ length: countOf(indices) }, (_, ordinal) => indexAt(indices, ordinal)).join();

  const [listed] = (await withAllFailures(cluster, job)).groups;
  expect(valuesOf(parseArray(listed.failed).indices)).toBe(failed.join());
  const [again] = (await rerunOf(cluster, job, false)).groups;
  expect([valuesOf(again.indices), again.count, again.wholeCount]).toEqual([failed.join(), failed.length, 100_000]);
});

test("a task that was lost for good has failed, and one that was cancelled before its retry has not", async () => {
  const { cluster, job } = finished({ count: 5, retries: 1 }, { failed: 2, cancelled: 2 }, [
    { task: 0, end: FAILED },
    { task: 1, end: FAILED },
    { task: 2, end: FAILED },
    { task: 1, attempt: 2, end: FAILED },
    { task: 2, attempt: 2, end: SUCCEEDED },
    { task: 3, end: { reason: "lost" } },
    { task: 4, end: { reason: "cancelled" } },
  ]);
  expect((await withAllFailures(cluster, job)).groups[0].failed).toBe("1,3");
});

test("a list that is not whole says so, and rerun does not go by it", async () => {
  const { cluster, job } = finished({ count: 5 }, { failed: 2 }, [{ task: 3, end: FAILED }]);
  expect((await withAllFailures(cluster, job)).groups).toMatchObject([{ failed: "3", failedIsPartial: true }]);
  await expect(rerunOf(cluster, job, false)).rejects.toThrow("have left the history");
  const polled = await withFinalFailures(cluster, { ...job, state: "running" });
  expect(polled.groups).toMatchObject([{ failed: "1", failedIsPartial: true }]);
});

test("indices and ordinals are each other's inverse", () => {
  const indices = compactIndices(parseArray("1,4,7,8,20-22,30-40:5,99").indices);
  const values = [1, 4, 7, 8, 20, 21, 22, 30, 35, 40, 99];
  expect(values.map((_, ordinal) => indexAt(indices, ordinal))).toEqual(values);
  for (let index = 0; index <= 100; index++) expect(ordinalOf(indices, index) ?? -1).toBe(values.indexOf(index));
});
