import { runInstantJob } from "./control-plane.ts";
import { spread } from "./figures.ts";
import { type Fleeted, readyNodes, withFleet } from "./fleet.ts";
import { measure, type Run, repeat, type Settings, show, showRate, until } from "./measure.ts";
import { type Stalls, showStalls, watchStalls } from "./stalls.ts";

const AGENTS = 10_000;

/** Every agent falls silent, and then all start again in the same instant. */
async function storm(cluster: Fleeted): Promise<Stalls & { result: Run }> {
  const { client, fleet, processes } = cluster;
  fleet.disconnect();
  await until("every node to be silent", async () => (await readyNodes(client)) === 0, 500);
  return watchStalls(cluster, async () => {
    const reconnection = await measure(processes, async () => {
      await fleet.connect();
      await until("every node to be ready", async () => (await readyNodes(client)) === AGENTS, 100);
      return AGENTS;
    });
    await runInstantJob(client, 100);
    return reconnection;
  });
}

export async function run({ runs }: Settings): Promise<void> {
  const storms = await withFleet(AGENTS, (cluster) => repeat(runs, () => storm(cluster), 0));
  const reconnections = storms.map(({ result }) => result);
  const seconds = reconnections.map(({ seconds }) => seconds);
  show(`${AGENTS} agents ready in`, `${spread(seconds, 2)} s`);
  showRate("Heddle", "agents", reconnections);
  showStalls(storms);
}
