import { expect, test } from "vitest";
import { simulate } from "../support/simulate.ts";

test("a job may pass on the variables of the task that submits it, and gets its own values", () => {
  const sim = simulate({ nodes: ["memory=4Gi,vcores=4"] });
  const id = sim.submit({ env: { HEDDLE_JOB_ID: "999", HEDDLE_TASK_GROUP: "other", OWN: "kept" } });
  sim.advance(1);
  expect(sim.runsOf(id)[0].launch.env).toMatchObject({
    HEDDLE_JOB_ID: String(id),
    HEDDLE_TASK_GROUP: "main",
    OWN: "kept",
  });
});
