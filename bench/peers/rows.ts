import { invariant } from "../../src/model/errors.ts";
import { measureControlPlane, WARM_UPS, WORK } from "../control-plane.ts";
import { measureDecisions } from "../decisions.ts";
import { NODE } from "../fleet.ts";
import { footprintOf, measureFootprint, showFootprint } from "../footprint.ts";
import { measure, type Run, repeat, type Settings, showRate, showTarget, until } from "../measure.ts";
import { SLOTS, showShortTasks, TASKS } from "../short-tasks.ts";
import { measureHeddleStarts, measureStarts, STARTS_A_RUN, showStarts } from "../start.ts";
import { CLIENTS, measureSubmissions, submitAll } from "../submissions.ts";
import { withSlurm } from "./slurm.ts";
import { atItsBest, MODES, type Mode, newApplication, rest, submitApplication, withYarn, YARN } from "./yarn.ts";

/** For throughput: the collector that does the most work for its CPU, and a heap that it need not grow. */
const THROUGHPUT_JVM = ["-XX:+UseParallelGC", "-Xms3g", "-Xmx6g"];
const BOTH_DAEMONS = ["ResourceManager", "NodeManager"] as const;
const YARN_STARTS_A_RUN = 15;
const SBATCH_JOBS = 500;
const YARN_APPLICATIONS = 2000;
/** As many submissions as Heddle warms up on. */
const YARN_WARM_UPS = 10;

async function fasterMode(units: string, measureIn: (mode: Mode) => Promise<Run[]>): Promise<number> {
  let best = 0;
  for (const mode of MODES) best = Math.max(best, showRate(`${YARN} ${mode}`, units, await measureIn(mode)));
  return best;
}

export async function scheduler({ runs }: Settings): Promise<void> {
  const heddle = showRate("Heddle", "decisions", await measureDecisions(runs));
  const patient = {
    "yarn.nm.liveness-monitor.expiry-interval-ms": 10_000_000,
    "yarn.am.liveness-monitor.expiry-interval-ms": 10_000_000,
  };
  // Its asynchronous threads sweep full nodes too. Here the driver can offer it only those with free capacity.
  const results = await withYarn(
    [],
    { ...atItsBest("heartbeat"), ...patient },
    async ({ drive }) => {
      const driver = drive("SchedulerAlone", []);
      await driver.ask("fill");
      return repeat(runs, () => measure({ yarn: driver.pid }, async () => Number(await driver.ask("decide"))));
    },
    THROUGHPUT_JVM,
  );
  const yarn = showRate(YARN, "decisions", results);
  showTarget("Heddle over YARN", heddle / yarn, "at least", 10);
}

export async function controlPlane({ runs }: Settings): Promise<void> {
  const heddle = showRate("Heddle", "durable allocations", await measureControlPlane(runs));
  const yarn = await fasterMode("allocations (not saved)", (mode) =>
    withYarn(
      ["ResourceManager"],
      atItsBest(mode),
      async ({ drive, processes }) => {
        const load = drive("ControlPlaneLoad", [WORK.nodes, NODE.vcores ?? 0, WORK.jobs, WORK.containersEach]);
        await load.ask("join");
        const once = async (): Promise<number> => {
          const released = Number(await load.ask("run"));
          invariant(released >= WORK.jobs * WORK.containersEach, "every container was allocated and released");
          return released;
        };
        return repeat(runs, () => measure({ ...processes, "nodes and masters": load.pid }, once), WARM_UPS);
      },
      THROUGHPUT_JVM,
    ),
  );
  showTarget("Heddle over YARN", heddle / yarn, "at least", 3);
}

export async function shortTasks({ runs }: Settings): Promise<void> {
  const heddle = await showShortTasks(runs);
  const step = "srun --overlap -n1 --mpi=none";
  // Steps count from 0, so the number of one more step is the count of those before it.
  const steps = `seq ${TASKS} | xargs -P${SLOTS} -n1 ${step} true && ${step} printenv SLURM_STEP_ID`;
  const slurm = await withSlurm(async ({ name, processes, run }) => {
    const once = async (): Promise<number> => {
      invariant(Number(await run("salloc", [`-n${SLOTS}`, "bash", "-c", steps])) === TASKS, "every step ran");
      return TASKS;
    };
    return showRate(`${name} steps`, "started processes", await repeat(runs, () => measure(processes, once)));
  });
  showTarget("Heddle over Slurm", heddle / slurm, "at least", 8);
}

export async function start({ runs }: Settings): Promise<void> {
  const heddle = showStarts("Heddle", await measureHeddleStarts(runs));
  showStarts("with a new supervisor", await measureHeddleStarts(runs, true));
  const srun = await withSlurm(async ({ name, run }) =>
    showStarts(
      `${name} srun`,
      await measureStarts(runs, STARTS_A_RUN, (script) => run("srun", ["/bin/bash", "-c", script])),
    ),
  );
  // In its heartbeat mode a start waits half a second, on average, for the node to call.
  const yarn = await withYarn([...BOTH_DAEMONS], atItsBest("asynchronous"), async () => {
    let id = await newApplication();
    const once = async (script: string): Promise<void> => {
      await submitApplication(id, script);
      await until(
        "its end",
        async () => /FAILED|FINISHED/.test((await rest<{ state: string }>(`apps/${id}/state`)).state),
        100,
      );
      id = await newApplication();
    };
    return showStarts(`${YARN} asynchronous`, await measureStarts(runs, YARN_STARTS_A_RUN, once));
  });
  for (const at of ["p50", "p99"] as const) {
    showTarget(`srun over Heddle, ${at}`, srun[at] / heddle[at], "at least", 2);
    showTarget(`YARN over Heddle, ${at}`, yarn[at] / heddle[at], "at least", 50);
  }
}

export async function submissions({ runs }: Settings): Promise<void> {
  const heddle = showRate("Heddle", "durable submissions", await measureSubmissions(runs));
  const sbatch = await withSlurm(async ({ name, processes, shell }) => {
    const submit = async (): Promise<number> => {
      const ids = await shell(`seq ${SBATCH_JOBS} | xargs -P${CLIENTS} -I{} sbatch --parsable --hold --wrap true`);
      return new Set(ids.trim().split("\n")).size;
    };
    const once = async (): Promise<Run> => {
      const run = await measure(processes, submit);
      invariant(Number(await shell("squeue -h | wc -l && scancel --me")) === SBATCH_JOBS, "Slurm holds every job");
      return run;
    };
    return showRate(`${name} sbatch`, "submissions", await repeat(runs, once));
  });
  await withYarn(
    ["ResourceManager"],
    atItsBest("heartbeat"),
    async ({ processes }) => {
      const submit = async (): Promise<string> => submitApplication(await newApplication(), "true");
      const results = await repeat(
        runs,
        () => measure(processes, () => submitAll(YARN_APPLICATIONS, submit)),
        YARN_WARM_UPS,
      );
      const accepted = async () =>
        (await rest<{ clusterMetrics: { appsSubmitted: number } }>("metrics")).clusterMetrics.appsSubmitted;
      await until(
        "YARN to hold every application",
        async () => (await accepted()) === (runs + YARN_WARM_UPS) * YARN_APPLICATIONS,
        200,
      );
      showRate(`${YARN} REST`, "submissions (not saved)", results);
    },
    THROUGHPUT_JVM,
  );
  showTarget("Heddle over sbatch", heddle / sbatch, "at least", 10);
}

export async function footprint({ runs }: Settings): Promise<void> {
  const heddle = showFootprint("Heddle", await measureFootprint(runs));
  const once = () =>
    withYarn([...BOTH_DAEMONS], atItsBest("heartbeat"), ({ startedAt, processes }) =>
      footprintOf(startedAt, Object.values(processes)),
    );
  const yarn = showFootprint(YARN, await repeat(runs, once, 0));
  showTarget("YARN over Heddle, time to ready", yarn.readySeconds / heddle.readySeconds, "at least", 5);
  showTarget("YARN over Heddle, idle memory", yarn.idleMiB / heddle.idleMiB, "at least", 3);
}
