import { Pool } from "undici";
import { invariant } from "../src/model/errors.ts";
import { withCluster } from "./cluster.ts";
import { measure, type Run, repeat, type Settings, showRate } from "./measure.ts";

export const CLIENTS = 16;
const WARM_UPS = 2;
const JOBS_A_RUN = 10_000;

/** Each client waits for one answer before it sends again. Returns the count, once it has as many different ids. */
export async function submitAll(count: number, submit: () => Promise<unknown>): Promise<number> {
  const ids = new Set<unknown>();
  let left = count;
  const client = async (): Promise<void> => {
    while (left-- > 0) ids.add(await submit());
  };
  await Promise.all(Array.from({ length: CLIENTS }, client));
  invariant(ids.size === count, "every submission got an id of its own");
  return count;
}

/** The cluster has no node, so that the jobs only wait. */
export function measureSubmissions(runs: number): Promise<Run[]> {
  return withCluster(["--agents", "0"], async (client, { pid, token }) => {
    // It takes half of the CPU time that node:http would take from the server.
    const connections = new Pool(client.transport.url, { connections: CLIENTS });
    const ids: number[] = [];
    const submit = async (): Promise<number> => {
      const headers = { authorization: `Bearer ${token}`, "content-type": "application/json" };
      const body = JSON.stringify({ command: ["true"] });
      const answer = await connections.request({ method: "POST", path: "/v1/jobs", headers, body });
      const { id } = (await answer.body.json()) as { id: number };
      ids.push(id);
      return id;
    };
    const results = await repeat(runs, () => measure({ heddle: pid }, () => submitAll(JOBS_A_RUN, submit)), WARM_UPS);
    await connections.close();
    const held = (await client.queues()).queues[0]?.jobs;
    invariant(new Set(ids).size === ids.length && held === ids.length, "the cluster holds every job");
    return results;
  });
}

export async function run({ runs }: Settings): Promise<void> {
  showRate("Heddle", "durable submissions", await measureSubmissions(runs));
}
