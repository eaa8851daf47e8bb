import { toJobSpec } from "../src/formats/job-file/job-file.ts";
import { parseQueueYaml } from "../src/formats/queue-file/queue-file.ts";
import { Random } from "../src/simulator/clock/random.ts";
import { SimulatedCluster } from "../test/simulation/cluster.ts";
import { type Run, simulatedCommand } from "../test/simulation/machine.ts";
import { spread } from "./figures.ts";
import type { Settings } from "./measure.ts";

const [NODES, CORES] = [20, 16];
const GUARANTEE = (NODES * CORES) / 2;
const [BORROWING_MS, WATCHED_MS] = [900_000, 1_800_000];
/** A kill is in vain unless the queue that it was for starts a task on that node within this time. */
const USEFUL_WITHIN_MS = 60_000;
const POLICIES = new Map([
  ["targeted", "{ policy: targeted }"],
  ["proportional", "{ policy: proportional }"],
  ["proportional, with room for holds", "{ policy: proportional, selectForReservations: true }"],
]);

interface Outcome {
  kills: number;
  inVain: number;
  lostCoreMinutes: number;
  /** Undefined if it was not reached. */
  reachedSeconds: number | undefined;
}

/** One queue borrows the whole cluster with tasks of 1 to 4 cores. The other then wants its half, in 2 to 16. */
function play(preemption: string, seed: number): Outcome {
  const cluster = new SimulatedCluster({ seed });
  const random = new Random(seed);
  const runs: Run[] = [];
  let jobs = 0;
  cluster.witnesses.push({ started: (run) => runs.push(run) });
  cluster.startManager("manager", true);
  for (let at = 0; at < NODES; at++) cluster.addNode(`node-${at}`, { memory: CORES * 4096, vcores: CORES });
  cluster.ask("control", "queues.apply", {
    config: parseQueueYaml(`preemption: ${preemption}\nqueues: { borrower: {}, owner: {} }`),
  });
  const submit = (queue: string, vcores: number, count: number, durationMs: number): number => {
    const command = simulatedCommand(durationMs, { stubborn: true });
    const spec = toJobSpec({ queue, count, command, resources: { vcores, memory: vcores * 4096 } });
    const [user, key] = [queue, String(++jobs)];
    return cluster.ask(cluster.layout.submissionShard(user, key), "job.submit", {
      user,
      spec,
      key,
      fingerprint: key,
      keepKeyMs: 1,
    }).id;
  };
  for (let elapsedMs = 0; elapsedMs < BORROWING_MS; elapsedMs += 10_000) {
    submit("borrower", random.between(1, 4), 6, random.between(10, 40) * 60_000);
    cluster.clock.run(10_000);
  }
  const [arrivedAt, owned] = [cluster.clock.now(), new Set<number>()];
  for (let left = GUARANTEE; left > 0; ) {
    const vcores = Math.min(left, random.pick([2, 4, 8, 16]));
    owned.add(submit("owner", vcores, 1, 2 * WATCHED_MS));
    left -= vcores;
  }
  cluster.clock.run(WATCHED_MS);

  const owners = runs.filter(({ allocation }) => owned.has(allocation.job));
  const kills = runs.flatMap(({ end, ...run }) => (end?.reason === "preempted" ? [{ ...run, at: end.at }] : []));
  const isUseful = ({ machine, at }: (typeof kills)[number]): boolean =>
    owners.some((run) => run.machine === machine && run.startedAt >= at && run.startedAt <= at + USEFUL_WITHIN_MS);
  return {
    kills: kills.length,
    inVain: kills.filter((kill) => !isUseful(kill)).length,
    lostCoreMinutes: kills.reduce(
      (sum, { at, startedAt, allocation }) => sum + ((at - startedAt) / 60_000) * (allocation.resources.vcores ?? 0),
      0,
    ),
    reachedSeconds:
      owners.length === owned.size
        ? (Math.max(...owners.map(({ startedAt }) => startedAt)) - arrivedAt) / 1000
        : undefined,
  };
}

export function run({ runs }: Settings): void {
  for (const [name, preemption] of POLICIES) {
    const outcomes = Array.from({ length: runs }, (_, at) => play(preemption, at + 1));
    const reached = outcomes.flatMap(({ reachedSeconds }) => reachedSeconds ?? []);
    console.log(`  ${name}`);
    console.log(`    kills                      ${spread(outcomes.map(({ kills }) => kills))}`);
    console.log(`    kills in vain              ${spread(outcomes.map(({ inVain }) => inVain))}`);
    console.log(`    work lost, core-minutes    ${spread(outcomes.map(({ lostCoreMinutes }) => lostCoreMinutes))}`);
    console.log(
      `    seconds to the guarantee   ${reached.length > 0 ? spread(reached) : "never"}; reached in ${reached.length} of ${runs} runs`,
    );
  }
}
