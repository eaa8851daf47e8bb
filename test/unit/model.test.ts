import fc from "fast-check";
import { expect, test } from "vitest";
import { parseDurationMs } from "../../src/formats/values/duration.ts";
import { parseResources } from "../../src/formats/values/resources.ts";
import { formatDuration } from "../../src/model/duration.ts";
import { decodeToken, encodeToken, stableHash } from "../../src/model/ids.ts";
import { insert, sizeOf, takeLowest } from "../../src/model/ranges.ts";

const SEEDED = { seed: 1 };

test.each([
  ["memory=4Gi,vcores=2,gpu=1,licences=3", { memory: 4096, vcores: 2, gpu: 1, licences: 3 }],
  ["memory=4g, cpu = 2", { memory: 4096, vcores: 2 }],
  ["memory=1.5GB,yarn.io/gpu=2", { memory: 1536, gpu: 2 }],
  ["memory=512", { memory: 512 }],
])("resources %s", (text, expected) => expect(parseResources(text)).toEqual(expected));

test.each([
  ["memory=lots", /memory=lots is not an amount/],
  ["vcores=-1", /whole number/],
  ["cpu=1,vcores=2", /given twice/],
  ["4Gi", /NAME=AMOUNT/],
  ["constructor=1", /not a resource name/],
])("resources %s are refused", (text, message) => expect(() => parseResources(text)).toThrow(message));

test("durations read in every form, and back from how they print", () => {
  expect(["500ms", "90s", "2h", "1:30:00", "1h30m"].map(parseDurationMs)).toEqual([
    500, 90_000, 7_200_000, 5_400_000, 5_400_000,
  ]);
  fc.assert(
    fc.property(fc.nat(), (ms) => parseDurationMs(formatDuration(ms)) === ms),
    SEEDED,
  );
});

test("any text becomes one safe token and comes back", () => {
  const isSafe = (text) => /^[\w-]*$/.test(encodeToken(text)) && decodeToken(encodeToken(text)) === text;
  fc.assert(fc.property(fc.string({ unit: "binary" }), isSafe), SEEDED);
});

test("the hash that places stored data does not change", () => {
  expect(["", "node-1", "ana\0key"].map(stableHash)).toMatchInlineSnapshot(`
    [
      1572119809,
      415430332,
      3936962140,
    ]
  `);
});

test("ranges behave as a sorted set", () => {
  const behaves = (values) => {
    const ranges = [];
    for (const value of values) insert(ranges, value);
    const sorted = [...new Set(values)].sort((a, b) => a - b);
    expect(sizeOf(ranges)).toBe(sorted.length);
    expect(sorted.map(() => takeLowest(ranges))).toEqual(sorted);
  };
  fc.assert(fc.property(fc.array(fc.nat(30)), behaves), SEEDED);
});
