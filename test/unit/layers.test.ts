import { readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";

/** From the top down. A folder may import from itself and from the rows below, but not from others in its own row. */
const LAYERS = [
  ["src/cli"],
  ["src/deploy"],
  ["src/simulator"],
  ["src/compat"],
  ["src/manager"],
  ["workers"],
  ["actors"],
  ["src/gateway", "src/agent"],
  ["src/console"],
  ["src/client"],
  ["src/api"],
  ["src/runtime"],
  ["src/scheduling"],
  ["src/protocol", "src/formats"],
  ["src/model"],
];
const DETERMINISTIC = /^(actors|src\/(model|formats|scheduling|protocol))\//;
const MOST_FILES_IN_A_CYCLE = 4;

const sources = ["src", "actors", "workers"]
  .flatMap((folder) => readdirSync(folder, { recursive: true }).map((file) => join(folder, file)))
  .filter((file) => /\.tsx?$/.test(file))
  .map((file) => ({ file, text: readFileSync(file, "utf8") }));

/** Imports of types count, and so do dynamic ones. */
const imports = sources.flatMap(({ file, text }) =>
  Array.from(text.matchAll(/(?:from |import\(|import )"(\.[^"]+)"/g), ([, path]) => [file, join(dirname(file), path)]),
);

/** The groups of two or more whose members can all reach each other. */
function cyclesAmong(edges) {
  const next = new Map(edges.map(([from]) => [from, new Set()]));
  for (const [from, to] of edges) next.get(from).add(to);
  const reachable = new Map();
  for (const start of next.keys()) {
    const reached = new Set([start]);
    for (const one of reached) for (const other of next.get(one) ?? []) reached.add(other);
    reachable.set(start, reached);
  }
  const groups = [...reachable].map(([one, reached]) =>
    [...reached].filter((to) => reachable.get(to)?.has(one)).sort(),
  );
  return [...new Map(groups.map((group) => [group[0], group])).values()].filter((group) => group.length > 1);
}

test("a cycle is found, and a chain is not", () => {
  const edges = ["ab", "bc", "ca", "cd", "de"].map((pair) => [...pair]);
  expect(cyclesAmong(edges)).toEqual([["a", "b", "c"]]);
});

test("imports run downward only", () => {
  const folderOf = (file) => LAYERS.flat().find((folder) => file.startsWith(`${folder}/`));
  const rowOf = (file) => LAYERS.findIndex((row) => row.includes(folderOf(file)));
  expect(imports.length).toBeGreaterThan(sources.length);
  expect(sources.map(({ file }) => file).filter((file) => rowOf(file) < 0)).toEqual([]);
  expect(imports.filter(([from, to]) => folderOf(from) !== folderOf(to) && rowOf(to) <= rowOf(from))).toEqual([]);
});

test("no folders import each other, not even a folder and one inside it", () => {
  expect(cyclesAmong(imports.map((files) => files.map(dirname)))).toEqual([]);
});

test(`no more than ${MOST_FILES_IN_A_CYCLE} files import each other`, () => {
  expect(cyclesAmong(imports).filter((files) => files.length > MOST_FILES_IN_A_CYCLE)).toEqual([]);
});

test("actors and algorithms use no clock, chance, I/O or await", () => {
  const forbidden =
    /Date\.now|new Date\(\)|Math\.random|set(Timeout|Interval|Immediate)\(|from "node:|\bawait [\w(]+[.(]/;
  const offenders = sources.filter(({ file, text }) => DETERMINISTIC.test(file) && forbidden.test(text));
  expect(offenders.map(({ file }) => file)).toEqual([]);
});
