// How a guest reports its checks. The host reads the last line.
const counts = { passed: 0, failed: 0 };

/** Whether `--only` leaves the check with this name. */
export const isWanted = (name) => name.includes(process.env.ONLY_CHECKS ?? "");

/** Returns whether it passed. */
export async function check(name, action) {
  try {
    await action();
    counts.passed++;
    console.log(`ok      ${name}`);
    return true;
  } catch (error) {
    counts.failed++;
    console.log(`FAILED  ${name}: ${error.message}`);
    return false;
  }
}

export function finish() {
  console.log(`result: ${counts.passed} passed, ${counts.failed} failed`);
  process.exit(0);
}
