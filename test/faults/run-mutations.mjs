// `npm run test:mutations -- [WORD]` breaks the code in one way at a time, and fails unless the fault simulation notices
// each. With a word, it tries only the mutations whose name holds it.
import { execFile } from "node:child_process";
import { availableParallelism } from "node:os";
import { bundleSeeds } from "./bundle.mjs";
import { MUTATIONS } from "./mutations.mjs";

const MOST_SEEDS = 300;
/** A mutant may never come to rest, and that must not pass for a judge's verdict. */
const LONGEST_RUN_MS = 1_200_000;

function runSeeds(program, count, first) {
  const args = [program, String(count), String(first), "--until-failure"];
  return new Promise((resolve) =>
    execFile(process.execPath, args, { timeout: LONGEST_RUN_MS }, (_, stdout, stderr) => resolve({ stdout, stderr })),
  );
}

/** Returns whether it was noticed. The seed that notices must pass on the code as it is, or that would prove nothing. */
async function tryMutation({ name, edits, firstSeed = 1 }, original) {
  const mutant = await bundleSeeds(name.replace(/\W+/g, "-"), edits);
  const { stdout, stderr } = await runSeeds(mutant, MOST_SEEDS, firstSeed);
  const [, seed, complaint] = /^seed (\d+): (.*)/m.exec(stdout) ?? [];
  if (seed === undefined) console.log(`MISSED   ${name}: ${stdout.trim() || stderr.trim() || "it ran out of time"}`);
  else if (!(await runSeeds(original, 1, seed)).stdout.startsWith("1 passed")) {
    console.log(`INVALID  ${name}: seed ${seed} fails without the mutation too`);
  } else {
    console.log(`noticed  ${name}\n         seed ${seed}: ${complaint.slice(0, 200)}`);
    return true;
  }
  return false;
}

const untried = MUTATIONS.filter(({ name }) => name.includes(process.argv[2] ?? ""));
const original = await bundleSeeds("original");
const verdicts = [];
await Promise.all(
  Array.from({ length: availableParallelism() }, async () => {
    while (untried.length > 0) verdicts.push(await tryMutation(untried.shift(), original));
  }),
);
const noticed = verdicts.filter(Boolean).length;
console.log(`${noticed} passed, ${verdicts.length - noticed} failed`);
process.exitCode = noticed > 0 && noticed === verdicts.length ? 0 : 1;
