import { expect, test } from "vitest";
import { parseConstraints } from "../../src/formats/values/constraints.ts";
import { formatConstraint } from "../../src/model/constraints.ts";

test.each([
  "gpu.model=A100|H100",
  "host!=n1",
  "!ssd",
  "prefer rack=/r1",
  "apart per rack",
  "near any cache",
  "at-most 2 db per rack",
])("%s is shown as it was written", (text) => {
  expect(parseConstraints(` ${text} ,`).map(formatConstraint)).toEqual([text]);
});

test.each(["gpu.model=", "a=b||c", "=x", "at-most many", "near a b", "memory>4"])("%s is refused by name", (text) => {
  expect(() => parseConstraints(text)).toThrow(`"${text}" is not a constraint`);
});
