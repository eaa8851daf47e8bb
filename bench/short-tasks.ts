import { execFileSync } from "node:child_process";
import { invariant } from "../src/model/errors.ts";
import { withCluster } from "./cluster.ts";
import { measure, repeat, type Settings, showRate, showTarget } from "./measure.ts";

export const TASKS = 1000;
export const SLOTS = 16;
const WARM_UPS = 3;

/** Real `true` tasks from submission to the job's end, by turns with `xargs` running as many. Returns Heddle's rate. */
export function showShortTasks(runs: number): Promise<number> {
  return withCluster(["--resources", `memory=${SLOTS}Gi,vcores=${SLOTS}`], async (client, { pid }) => {
    const env = process.env as Record<string, string>;
    const results = await repeat(
      runs,
      async () => ({
        xargs: await measure({}, async () => {
          execFileSync("xargs", [`-P${SLOTS}`, "-n1", "true"], { input: "x\n".repeat(TASKS) });
          return TASKS;
        }),
        heddle: await measure({ heddle: pid }, async () => {
          const job = await client.wait(await client.submit({ command: ["true"], count: TASKS, env }));
          invariant(job.tasks.succeeded === TASKS, "every task ran");
          return TASKS;
        }),
      }),
      WARM_UPS,
    );
    const heddle = showRate(
      "Heddle",
      "started processes",
      results.map((result) => result.heddle),
    );
    const xargs = showRate(
      `xargs -P${SLOTS}`,
      "started processes",
      results.map((result) => result.xargs),
    );
    showTarget("xargs over Heddle", xargs / heddle, "at most", 3);
    return heddle;
  });
}

export async function run({ runs }: Settings): Promise<void> {
  await showShortTasks(runs);
}
