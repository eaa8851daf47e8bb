import fc from "fast-check";
import { expect, test } from "vitest";
import { pack } from "../../src/protocol/codec.ts";
import { END_REASONS } from "../../src/protocol/container.ts";
import { packBody, readBody } from "../../src/protocol/link-body.ts";
import { packValue, unpackValue } from "../../src/protocol/stored-values.ts";

const SEEDED = { seed: 1, numRuns: 300 };
const number = fc.oneof(fc.nat(3), fc.nat(), fc.constant(1_800_000_000_000));
// Few texts, so that they repeat within a body.
const text = fc.constantFrom("", "a", "exited", "nœud-1");
const record = (required, optional) =>
  fc.record({ ...required, ...optional }, { requiredKeys: Object.keys(required), noNullPrototype: true });

const resources = fc.oneof(
  fc.constant({ memory: 1024, vcores: 1 }),
  record({}, { gpu: number, vcores: number, memory: number }),
);
const allocation = record(
  { id: number, job: number, node: text, incarnation: text, resources },
  { partition: text, ask: number, grantedAt: number, opportunistic: fc.constant(true), tags: fc.array(text) },
);
const end = record(
  { at: number, reason: fc.constantFrom(...END_REASONS) },
  { exitCode: fc.integer(), message: text, logBytes: record({ stdout: number, stderr: number }) },
);
const launch = fc.oneof(
  fc.constant({ user: "ana", command: ["true"], env: { A: "b" } }),
  record({ user: text, command: fc.array(text), env: record({}, { A: text }) }, { directory: text }),
);
const kind = (name) => ({ kind: fc.constant(name) });
const message = fc.oneof(
  record({ ...kind("grant"), allocation, ask: number }),
  record({ ...kind("run"), allocation }, { launch, index: number, attempt: number, ports: fc.array(text) }),
  record({ ...kind("status"), allocation }, { startedAt: number, end, host: text }),
  record({ ...kind("release"), id: number }),
  record({ ...kind("forget"), id: number, node: text }),
  record({ ...kind("holding"), allocation }),
);
const view = record(
  { id: number, job: number, group: text, task: number, node: text, resources, grantedAt: number },
  { user: text, queue: text, attempt: number, startedAt: number, end, master: fc.constant(true) },
);

test("a body gives back its messages, whichever fields they have", () => {
  const property = (messages) => void expect(readBody(packBody(messages))).toEqual(messages);
  fc.assert(fc.property(fc.array(message), property), SEEDED);
});

test("a launch that orders share is written once", () => {
  const shared = { user: "ana", command: ["true"], env: { LARGE: "x".repeat(10_000) } };
  const [one] = fc.sample(allocation, SEEDED);
  const orders = Array.from({ length: 20 }, (_, index) => ({ kind: "run", allocation: one, launch: shared, index }));
  expect(packBody(orders).length).toBeLessThan(12_000);
});

test.each([{ kind: "leave" }, [2, 7], [9], [null], [{}], "text"])("%j is no body", (content) => {
  expect(readBody(pack(content))).toBeUndefined();
});

test("saved values come back, and so do those of format 1", () => {
  const ledger = record({ allocation, group: number, task: number, grantedAt: number }, { attempt: number, launch });
  const property = (container, containers, bytes) => {
    const entry = { kind: "containers", containers };
    const saved = { "container/1": container, "history/container/1": entry, "succeeded/0": Buffer.from(bytes) };
    for (const [key, value] of Object.entries(saved)) expect(unpackValue(key, packValue(key, value))).toEqual(value);
    expect(unpackValue("container/1", pack(container))).toEqual(container);
    const alone = { kind: "container", container: containers[0] };
    // As a journal holds it, and as the restore of a backup writes it.
    for (const bytes of [pack(alone), packValue("history/container/1", alone)])
      expect(unpackValue("history/container/1", bytes)).toEqual({ ...entry, containers: containers.slice(0, 1) });
  };
  fc.assert(fc.property(ledger, fc.array(view, { minLength: 1 }), fc.uint8Array(), property), SEEDED);
});
