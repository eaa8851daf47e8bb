import { expect, test } from "vitest";
import { driveScheduler } from "../support/scheduler-driver.ts";

const resources = { memory: 1024, vcores: 1 };

function demand(id, ask = {}, job = {}, more = {}) {
  const info = { id, user: "ana", queue: "root.default", submittedAt: id, ...job };
  return { kind: "demand", job: info, asks: [{ id: 0, resources, count: 1, ...ask }], lastGrant: 0, ...more };
}

function holding(change) {
  return { kind: "holding", allocation: { id: 7_000_000, job: 1, node: "node", resources, ...change } };
}

test.each([
  ["constraints", [demand(1, { constraints: [{ kind: "either" }] })]],
  ["constraints", [demand(1, { constraints: [null] })]],
  ["constraints", [demand(1, { constraints: [{ kind: "attribute", name: "ssd" }] })]],
  ["resources", [demand(1, { resources: { memory: -1024 } })]],
  ["resources", [demand(1, { resources: null })]],
  ["count", [demand(1, { count: Number.NaN })]],
  ["count", [demand(1, { count: 1.5 })]],
  ["container tags", [demand(1, { tags: 3 })]],
  ["nodes to avoid", [demand(1, {}, { blocklist: 3 })]],
  ["priority", [demand(1, {}, { priority: "high" })]],
  ["changes of size", [demand(1, {}, {}, { changes: [null] })]],
  ["resources", [demand(1), holding({ resources: { memory: -1024 } })]],
  ["container tags", [demand(1), holding({ tags: 3 })]],
])("a job with malformed %s is refused, and others are served", (field, messages) => {
  const scheduler = driveScheduler();
  const offer = { incarnation: "", capacity: { memory: 8192, vcores: 8 }, unclaimed: {}, open: true };
  scheduler.send({ kind: "node", name: "node", offer });
  scheduler.report([...messages, demand(2)]);
  expect(scheduler.settle().map(({ job }) => job)).toEqual([2]);
  expect(scheduler.unusable).toEqual([{ kind: "unusable", job: 1, message: `the scheduler cannot read its ${field}` }]);
  if (messages.length === 1) scheduler.send(messages[0]);
  expect(scheduler.settle()).toEqual([]);
  scheduler.checkInvariants();
});

test.each([
  ["request", demand(1, { tags: 3 })],
  ["queue", demand(1, {}, { queue: 3 })],
])("after a takeover, the containers of a job with a malformed %s stay charged to their node", (_, malformed) => {
  const scheduler = driveScheduler();
  const offer = { incarnation: "", capacity: resources, unclaimed: {}, open: true };
  scheduler.send({ kind: "node", name: "node", offer });
  scheduler.report([malformed, holding(), demand(2)]);
  expect(scheduler.settle()).toEqual([]);
  scheduler.checkInvariants();
  scheduler.send({ kind: "release", id: holding().allocation.id });
  expect(scheduler.settle().map(({ job }) => job)).toEqual([2]);
});
