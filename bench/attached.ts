import { setTimeout as delay } from "node:timers/promises";
import type { Client } from "../src/client/client.ts";
import { readOutput } from "../src/client/output.ts";
import { invariant } from "../src/model/errors.ts";
import { withCluster } from "./cluster.ts";
import { median, spread } from "./figures.ts";
import { measure, repeat, type Settings, show, showTarget, until } from "./measure.ts";

const CLIENTS = 500;
/** Two rounds of the gateway's pings. */
const SECONDS_A_RUN = 30;
const SETTLING_MS = 10_000;
const NODE = ["--resources", `memory=64Gi,vcores=${CLIENTS}`];

/**
 * What it costs a cluster that clients follow jobs which print nothing. Every client has a job of its own, and the cost is
 * that of all the cluster's processes, NATS included, over what the same running jobs cost with no client.
 */
export function run({ runs }: Settings): Promise<void> {
  return withCluster(["--cluster", ...NODE], async (client, { pid }) => {
    const percentOfCore = async (who: string): Promise<number> => {
      await delay(SETTLING_MS);
      const results = await repeat(runs, () => measure({ pid }, () => delay(1000 * SECONDS_A_RUN, 1)), 0);
      const percents = results.map(({ cpuSeconds, seconds }) => (100 * (cpuSeconds.pid ?? 0)) / seconds);
      show(who, `${spread(percents, 1)} % of a core`);
      return median(percents);
    };
    await percentOfCore("no jobs");
    const job = { command: ["sh", "-c", "echo up; exec sleep 86400"], resources: { memory: "32Mi" } };
    const ids = await repeat(CLIENTS, () => client.submit(job), 0);
    await until("all jobs to run", async () => (await client.jobs({ state: "pending" })).jobs.length === 0, 500);
    const alone = await percentOfCore(`${CLIENTS} silent jobs`);
    let attached = 0;
    const readers = ids.map((id) => follow(client, id, () => attached++));
    await until("all clients to attach", () => attached === CLIENTS);
    const followed = await percentOfCore("each with a client");
    await Promise.all(ids.map((id) => client.cancel(id)));
    invariant((await Promise.all(readers)).every(Boolean), "every client saw its job end");
    showTarget(`% of a core for ${CLIENTS} attached clients`, followed - alone, "at most", 2);
  });
}

async function follow(client: Client, id: number, onOutput: () => void): Promise<boolean> {
  let hasEnded = false;
  for await (const { kind } of readOutput(client, id, true)) {
    if (kind === "output") onOutput();
    hasEnded ||= kind === "ended";
  }
  return hasEnded;
}
