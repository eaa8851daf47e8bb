import type { Client } from "../src/client/client.ts";
import { invariant } from "../src/model/errors.ts";
import { simulatedCommand } from "../test/simulation/machine.ts";
import { type Fleeted, withFleet } from "./fleet.ts";
import { measure, type Run, repeat, type Settings, showRate } from "./measure.ts";

export const WARM_UPS = 2;
export const WORK = { nodes: 5000, jobs: 100, containersEach: 1000 };

/** A job whose tasks end as soon as they start. */
export async function runInstantJob(client: Client, count: number): Promise<void> {
  const job = await client.wait(await client.submit({ command: simulatedCommand(0), count }));
  invariant(job.tasks.succeeded === count, "every task succeeded");
}

export async function runJobs({ client, fleet }: Fleeted): Promise<number> {
  const before = fleet.ended;
  await Promise.all(Array.from({ length: WORK.jobs }, () => runInstantJob(client, WORK.containersEach)));
  invariant(fleet.ended - before === WORK.jobs * WORK.containersEach, "every task ran on an agent, once");
  return fleet.ended - before;
}

export function measureControlPlane(runs: number): Promise<Run[]> {
  return withFleet(WORK.nodes, (cluster) =>
    repeat(runs, () => measure(cluster.processes, () => runJobs(cluster)), WARM_UPS),
  );
}

/** Each container is granted, saved, sent to its agent, reported ended, saved again and released. */
export async function run({ runs }: Settings): Promise<void> {
  showRate("Heddle", "durable allocations", await measureControlPlane(runs));
}
