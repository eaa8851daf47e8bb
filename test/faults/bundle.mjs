import { readFileSync } from "node:fs";
import { resolve } from "node:path";
import { build } from "rolldown";

/**
 * Node 20 runs no TypeScript, so the simulation is bundled with the sources that it tests. Each of `edits` replaces the
 * one place in its `file` where its `find` stands. Returns the path of the program.
 */
export async function bundleSeeds(name, edits = []) {
  for (const { file, find } of edits) {
    const places = readFileSync(file, "utf8").split(find).length - 1;
    if (places !== 1) throw new Error(`${file} has ${places} places with ${JSON.stringify(find)}; update the mutation`);
  }
  const applyEdits = (code, id) =>
    edits
      .filter(({ file }) => resolve(file) === id)
      .reduce((text, edit) => text.replace(edit.find, () => edit.put), code);
  const file = resolve("node_modules/.cache/fault-simulation", `${name}.mjs`);
  await build({
    input: "test/faults/seeds.ts",
    platform: "node",
    external: /^[^./]/,
    plugins: [{ name: "edits", transform: applyEdits }],
    output: { file, sourcemap: true },
    logLevel: "silent",
  });
  return file;
}
