// The time from a key in a terminal to its echo there, through `heddle run --pty` and a cluster on loopback.
import { spawn } from "node:child_process";
import { on, once } from "node:events";
import { setTimeout as delay } from "node:timers/promises";
import { PseudoTerminal } from "../src/agent/terminal/pseudo-terminal.ts";
import { invariant } from "../src/model/errors.ts";
import { MAIN, withCluster } from "./cluster.ts";
import { median, spread } from "./figures.ts";
import { percentile, repeat, type Settings, show, showTarget } from "./measure.ts";

const KEYS_A_RUN = 200;
/** So that each key finds every process idle, as a typist's does. */
const REST_MS = 10;
const TARGET_MS = 5;
/** The program itself echoes, as a shell or an editor does. */
const ECHO = ["sh", "-c", "stty raw -echo; printf ready; exec cat"];

/** Milliseconds for each key of each run. */
async function measureEchoes(command: string[], env: NodeJS.ProcessEnv, runs: number): Promise<number[][]> {
  const terminal = new PseudoTerminal({ rows: 24, columns: 80 });
  const script = 'exec <>"$0" >&0 2>&0; exec "$@"';
  const child = spawn("bash", ["-c", script, terminal.path, ...command], { env, detached: true, stdio: "ignore" });
  const exited = once(child, "exit").then(() => terminal.close());
  const output = on(terminal.output, "data", { close: ["end"] });
  const until = async (wanted: string): Promise<void> => {
    for (let seen = ""; !seen.includes(wanted); ) {
      const { done, value } = await output.next();
      invariant(!done, `the command goes on, after printing ${JSON.stringify(seen)}`);
      seen += String(value[0]);
    }
  };
  const press = async (): Promise<number> => {
    await delay(REST_MS);
    const before = performance.now();
    terminal.input.write("x");
    await until("x");
    return performance.now() - before;
  };
  try {
    await until("ready");
    return await repeat(runs, () => repeat(KEYS_A_RUN, press, 0));
  } finally {
    child.kill();
    await exited;
  }
}

/** Returns the median over the runs of their p50. */
function showEchoes(who: string, runs: number[][]): number {
  const [p50s = [], p99s = []] = [50, 99].map((percent) => runs.map((keys) => percentile(keys, percent)));
  show(who, `p50 ${spread(p50s, 2)} ms, p99 ${spread(p99s, 2)} ms; ${KEYS_A_RUN} keys a run`);
  return median(p50s);
}

export async function run({ runs }: Settings): Promise<void> {
  showEchoes("a local terminal", await measureEchoes(ECHO, process.env, runs));
  for (const flags of [[], ["--cluster"]]) {
    const echoes = await withCluster(flags, (_, { home }) => {
      const env = { ...process.env, HEDDLE_HOME: home, HEDDLE_URL: "", HEDDLE_TOKEN: "" };
      return measureEchoes([process.execPath, MAIN, "run", "--pty", "--", ...ECHO], env, runs);
    });
    const p50 = showEchoes(["heddle up", ...flags].join(" "), echoes);
    showTarget("milliseconds at p50", p50, "at most", TARGET_MS);
  }
}
