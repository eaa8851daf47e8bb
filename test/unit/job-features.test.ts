import { expect, test } from "vitest";
import { toJobSpec } from "../../src/formats/job-file/job-file.ts";
import { featuresOf, refuseUnknownFeatures } from "../../src/protocol/job-features.ts";

test.each([
  [{ image: "lab.org/app" }, ["image"]],
  [{ port: true }, ["port"]],
  [{ terminal: { rows: 24, columns: 80 } }, ["terminal"]],
  [{ gpuIds: "uuids" }, ["gpu-ids"]],
  [{ directory: "/data", submitter: {} }, ["required-directory"]],
  [{ timeLimit: "1h", warning: "shell:USR1@60s" }, ["signal-target"]],
  [{ requeue: false }, ["no-requeue"]],
  // What the first release's command sends, and what today's adds to every job.
  [{ directory: "/data", timeLimit: "1h", warning: "USR1@60s" }, []],
  [{ submitter: { directory: "/data", umask: "022" } }, []],
])("a job with %j needs a manager that knows %j", (file, features) => {
  expect(featuresOf(toJobSpec({ command: ["true"], ...file }))).toEqual(features);
});

test("a manager refuses only the features that it does not know", () => {
  expect(refuseUnknownFeatures(["image"])).toBeUndefined();
  expect(refuseUnknownFeatures(["image", "teleport"])?.message).toContain("(teleport); upgrade the managers");
});
