import { expect, test } from "vitest";
import { driveScheduler } from "../support/scheduler-driver.ts";

test.each([
  ["draining", "node is draining"],
  ["its agent does not answer", "node is closed, as its agent does not answer"],
])("why names a node whose reason is: %s", (closedBecause, sentence) => {
  const scheduler = driveScheduler();
  const resources = { memory: 1024, vcores: 1 };
  const offer = { incarnation: "", capacity: resources, unclaimed: {}, open: false, closedBecause };
  scheduler.send({ kind: "node", name: "node", offer });
  const job = { id: 1, user: "ana", queue: "root.default", submittedAt: 0 };
  scheduler.send({ kind: "demand", job, asks: [{ id: 0, resources, count: 1 }], lastGrant: 0 });
  expect(scheduler.call("scheduler.why", { jobs: [1] }).reasons[0][0].message).toContain(sentence);
});
