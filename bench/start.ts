import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { invariant } from "../src/model/errors.ts";
import { withCluster } from "./cluster.ts";
import { median, spread } from "./figures.ts";
import { percentile, repeat, type Settings, show } from "./measure.ts";

export const STARTS_A_RUN = 100;
/** So that each start finds the cluster idle. */
const REST_MS = 10;

/**
 * Milliseconds from just before `start` to the clock reading of the process that it starts, for each start of each
 * run. `start` gets a bash script, and returns when that has ended.
 */
export async function measureStarts(
  runs: number,
  starts: number,
  start: (script: string) => Promise<unknown>,
): Promise<number[][]> {
  const directory = mkdtempSync(join(tmpdir(), "heddle-bench-"));
  const file = join(directory, "started");
  const once = async (): Promise<number> => {
    await delay(REST_MS);
    const before = performance.timeOrigin + performance.now();
    await start(`echo $EPOCHREALTIME > ${file}`);
    const elapsedMs = 1000 * Number(readFileSync(file, "utf8").replace(",", ".")) - before;
    invariant(elapsedMs > 0, "the process ran");
    return elapsedMs;
  };
  try {
    return await repeat(runs, () => repeat(starts, once, 0));
  } finally {
    rmSync(directory, { recursive: true });
  }
}

/** Returns the medians over the runs. */
export function showStarts(who: string, runs: number[][]): { p50: number; p99: number } {
  const [p50s = [], p99s = []] = [50, 99].map((percent) => runs.map((starts) => percentile(starts, percent)));
  show(who, `p50 ${spread(p50s, 1)} ms, p99 ${spread(p99s, 1)} ms; ${runs[0]?.length} starts a run`);
  return { p50: median(p50s), p99: median(p99s) };
}

/** A node keeps a task's supervisor and cgroup for the next of its size. With `isCold` every task has a new size. */
export function measureHeddleStarts(runs: number, isCold = false): Promise<number[][]> {
  let memoryMiB = 256;
  return withCluster([], (client) =>
    measureStarts(runs, isCold ? STARTS_A_RUN / 4 : STARTS_A_RUN, async (script) => {
      const resources = isCold ? { memory: `${memoryMiB++}Mi` } : undefined;
      await client.wait(await client.submit({ command: ["/bin/bash", "-c", script], resources }));
    }),
  );
}

export async function run({ runs }: Settings): Promise<void> {
  showStarts("Heddle", await measureHeddleStarts(runs));
  showStarts("with a new supervisor", await measureHeddleStarts(runs, true));
}
