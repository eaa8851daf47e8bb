import { expect, test } from "vitest";
import { globMatcher } from "../../src/formats/text/glob.ts";

test.each([
  ["sweep-*", ["sweep-", "sweep-12"], ["Sweep-1", "my-sweep-1", "sweep"]],
  ["run-?", ["run-1", "run-😀"], ["run-", "run-12"]],
  ["run-[1-3x]", ["run-2", "run-x"], ["run-4", "run--"]],
  ["run-[!1-3]", ["run-4"], ["run-2"]],
  ["a.b+(c", ["a.b+(c"], ["axb+(c"]],
  ["a\\*[", ["a*["], ["ab["]],
  ["*a*b", ["ab", "xaxab"], ["ba", "abx"]],
  [`${"*a".repeat(120)}b`, [`${"a".repeat(250)}b`], ["a".repeat(256)]],
])("the glob %.20s", (pattern, matching, others) => {
  expect([...matching, ...others].filter(globMatcher(pattern))).toEqual(matching);
});
