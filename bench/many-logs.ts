import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { invariant } from "../src/model/errors.ts";
import { MAIN, withCluster } from "./cluster.ts";
import { median, secondsOf, spread } from "./figures.ts";
import { repeat, type Settings, show, showTarget } from "./measure.ts";

const TASKS = 10_000;

/** `heddle logs` for a finished array whose tasks have each printed one line. */
export async function run({ runs }: Settings): Promise<void> {
  for (const flags of [[], ["--cluster"]]) {
    const name = ["heddle up", ...flags].join(" ");
    await withCluster([...flags, "--resources", "memory=16Gi,vcores=8"], async (client, { home }) => {
      const command = ["printenv", "HEDDLE_TASK_INDEX"];
      const { id } = await client.wait(await client.submit({ command, count: TASKS, resources: { memory: "64Mi" } }));
      const read = async (): Promise<void> => {
        const options = { env: { HEDDLE_HOME: home } };
        const { stdout } = await promisify(execFile)(process.execPath, [MAIN, "logs", String(id)], options);
        const lines = stdout.trim().split("\n");
        invariant(lines.length === TASKS && new Set(lines).size === TASKS, "each task's line came once");
      };
      const seconds = await repeat(runs, () => secondsOf(read), 0);
      show(name, `${spread(seconds, 1)} s`);
      showTarget(`seconds to read ${TASKS} logs, ${name}`, median(seconds), "at most", 10);
    });
  }
}
