// Runs the fault simulation for a range of seeds. Arguments: COUNT, FIRST, and `--until-failure`.
import { runWithFaults } from "./fault-run.ts";

const [count = 10_000, first = 1] = process.argv
  .slice(2)
  .filter((word) => /^\d+$/.test(word))
  .map(Number);
const stopsAtFailure = process.argv.includes("--until-failure");
let passed = 0;
let failed = 0;
for (let seed = first; seed < first + count && !(stopsAtFailure && failed > 0); seed++) {
  try {
    runWithFaults(seed);
    passed++;
  } catch (error) {
    failed++;
    console.log(`seed ${seed}: ${count === 1 ? error.stack : error.message.replace(/\\n +at .*/, "")}`);
  }
}
console.log(`${passed} passed, ${failed} failed`);
process.exitCode = failed === 0 ? 0 : 1;
