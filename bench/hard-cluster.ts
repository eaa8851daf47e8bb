import type { Client } from "../src/client/client.ts";
import type { JobFile } from "../src/formats/job-file/job-file.ts";
import { invariant } from "../src/model/errors.ts";
import type { JobId } from "../src/model/ids.ts";
import type { JobView } from "../src/protocol/job-views.ts";
import { simulatedCommand } from "../test/simulation/machine.ts";
import { WORK } from "./control-plane.ts";
import { type Fleeted, NODE, withFleet } from "./fleet.ts";
import { measure, type Run, repeat, type Settings, showRate, until } from "./measure.ts";
import { type Stalls, showStalls, watchStalls } from "./stalls.ts";
import { submitAll } from "./submissions.ts";

const JOBS = 100;
const TASKS = 200;
const MISFITS = 100_000;
const INSTANT = simulatedCommand(0);

interface HardCase {
  prepare?(cluster: Fleeted): Promise<void>;
  /** One of the jobs that run meanwhile, with `TASKS` tasks. */
  job(index: number): JobFile;
  /** Of each job, once the clock has stopped. */
  check?(client: Client, id: JobId): Promise<void>;
}

/** Three cores of every node are taken for good. Each waiting job wants two or more, in about a thousand sizes. */
async function addMisfits({ client }: Fleeted): Promise<void> {
  const resources = { vcores: (NODE.vcores ?? 0) - 1 };
  const blocker = await client.submit({ command: simulatedCommand(86_400_000), count: WORK.nodes, resources });
  await until("the cluster to fill", async () => (await client.job(blocker)).tasks.running === WORK.nodes, 250);
  let at = 0;
  await submitAll(MISFITS, () =>
    client.submit({
      command: INSTANT,
      resources: { memory: `${1024 + (at++ % 333)}Mi`, vcores: 2 + (Math.floor(at / 333) % 3) },
    }),
  );
  const pending = async (): Promise<boolean> => (await client.queues()).queues[0]?.pendingContainers === MISFITS;
  await until("every misfit to wait", pending, 250);
}

function tenShapes(index: number): JobFile {
  const groups = Array.from({ length: 10 }, (_, at) => {
    const resources = { memory: `${500 + 10 * index + at}Mi` };
    return [`g${at}`, { command: INSTANT, count: TASKS / 10, resources }];
  });
  return { groups: Object.fromEntries(groups) };
}

async function checkApart(client: Client, id: JobId): Promise<void> {
  const freeAt = new Map<string, number>();
  for await (const { node, grantedAt, end } of client.containers(id)) {
    invariant(grantedAt >= (freeAt.get(node) ?? 0), "no two tasks of a job shared a node");
    freeAt.set(node, end?.at ?? Number.POSITIVE_INFINITY);
  }
}

/** The last leaves the cluster full. */
const CASES: Record<string, HardCase> = {
  "1,000 shapes": { job: tenShapes },
  "anti-affinity on all": { job: () => ({ command: INSTANT, count: TASKS, constraints: "apart" }), check: checkApart },
  "100,000 misfits": { prepare: addMisfits, job: () => ({ command: INSTANT, count: TASKS }) },
};

async function runJobs(cluster: Fleeted, { job, check }: HardCase): Promise<Stalls & { result: Run }> {
  const { client, processes } = cluster;
  let ended: JobView[] = [];
  const work = async (): Promise<number> => {
    ended = await Promise.all(Array.from({ length: JOBS }, async (_, at) => client.wait(await client.submit(job(at)))));
    return JOBS * TASKS;
  };
  const watched = await watchStalls(cluster, () => measure(processes, work));
  for (const { id, tasks } of ended) {
    invariant(tasks.succeeded === TASKS, "every task succeeded");
    await check?.(client, id);
  }
  return watched;
}

/** The hard cases on the whole control plane, where a long turn would hold up heartbeats and the API. */
export function run({ runs }: Settings): Promise<void> {
  return withFleet(WORK.nodes, async (cluster) => {
    for (const [name, hard] of Object.entries(CASES)) {
      await hard.prepare?.(cluster);
      const watched = await repeat(runs, () => runJobs(cluster, hard));
      showRate(
        name,
        "durable allocations",
        watched.map(({ result }) => result),
      );
      showStalls(watched);
    }
  });
}
