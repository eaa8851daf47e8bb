import { readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";

/** From the top down. A folder may import from its own row and those below. */
const LAYERS = [
  ["src/cli", "src/deploy"],
  ["src/simulator", "src/manager"],
  ["workers"],
  ["actors"],
  ["src/agent", "src/gateway", "src/compat", "src/client", "src/console"],
  ["src/runtime"],
  ["src/scheduling", "src/protocol"],
  ["src/formats", "src/model"],
];
const DETERMINISTIC = /^(actors|src\/(model|formats|scheduling|protocol))\//;

const layerOf = (file) => LAYERS.findIndex((row) => row.some((folder) => file.startsWith(`${folder}/`)));
const sources = ["workers", "actors", "src"]
  .flatMap((folder) => readdirSync(folder, { recursive: true }).map((file) => join(folder, file)))
  .filter((file) => /\.tsx?$/.test(file))
  .map((file) => ({ file, text: readFileSync(file, "utf8") }));

test("imports run downward only", () => {
  const upward = sources.flatMap(({ file, text }) =>
    [...text.matchAll(/(?:from |import\()"(\.[^"]+)"/g)]
      .map(([, target]) => join(dirname(file), target))
      .filter((target) => layerOf(file) < 0 || layerOf(target) < layerOf(file))
      .map((target) => `${file} imports ${target}`),
  );
  expect(sources.length).toBeGreaterThan(50);
  expect(upward).toEqual([]);
});

test("actors and algorithms use no clock, chance, I/O or await", () => {
  const forbidden =
    /Date\.now|new Date\(\)|Math\.random|set(Timeout|Interval|Immediate)\(|from "node:|\bawait [\w(]+[.(]/;
  const offenders = sources.filter(({ file, text }) => DETERMINISTIC.test(file) && forbidden.test(text));
  expect(offenders.map(({ file }) => file)).toEqual([]);
});
