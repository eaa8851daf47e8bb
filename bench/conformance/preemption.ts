// Plans one round of `proportional` for each case in a file, and prints what it selects as JSON.
import { readFileSync } from "node:fs";
import { resolve } from "node:path";
import { z } from "zod";
import { decodeText } from "../../src/deploy/io/decode-text.ts";
import { parseWith } from "../../src/formats/text/schema.ts";
import { inFile } from "../../src/formats/text/yaml.ts";
import { answer, caseSchema } from "./preemption-case.ts";

const [file] = process.argv.slice(2);
if (file === undefined) {
  console.error("usage: npm run -s conformance:preemption -- CASES.json");
  process.exit(2);
}
try {
  // npm runs scripts in the package's root, and says in INIT_CWD where it was called.
  const text = decodeText(readFileSync(resolve(process.env.INIT_CWD ?? ".", file)));
  const cases = parseWith(z.array(caseSchema), JSON.parse(text));
  const answers = cases.map((one) => [one.id, inFile(`case ${one.id}`, () => answer(one))]);
  console.log(JSON.stringify(Object.fromEntries(answers), undefined, 2));
} catch (error) {
  console.error(`${file}: ${error instanceof Error ? error.message : error}`);
  process.exitCode = 1;
}
