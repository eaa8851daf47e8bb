import { expect, test } from "vitest";
import { table } from "../../src/cli/printing/table.ts";

test("columns line up after wide and combining characters", () => {
  const rows = [
    ["name", "id"],
    ["学習", 1],
    ["e\u0301te\u0301", 2],
    ["訓練する", 3],
  ];
  expect(table(rows).split("\n")).toEqual(["name      id", "学習      1", "e\u0301te\u0301       2", "訓練する  3"]);
});
