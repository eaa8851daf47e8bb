import assert from "node:assert/strict";
import { setTimeout as delay } from "node:timers/promises";

const PATIENCE_MS = 180_000;

export async function until(what, look, patienceMs = PATIENCE_MS, everyMs = 50) {
  for (const deadline = Date.now() + patienceMs; Date.now() < deadline; await delay(everyMs)) {
    const found = await look();
    if (found) return found;
  }
  assert.fail(`timed out waiting for ${what}`);
}

/** A cluster's client, with shorthands for checks. */
export function rigOf(client, directory) {
  const containers = async (id) => {
    const all = [];
    for await (const container of client.containers(id)) all.push(container);
    return all;
  };
  const rig = {
    client,
    directory,
    containers,
    submit: (command, resources, more) => client.submit({ command, resources, directory, ...more }),
    started: (id, count = 1) =>
      until(`job ${id} to start`, async () => (await containers(id)).filter((one) => one.startedAt)[count - 1]),
    output: async (container) => String((await client.log(container, "stdout", 0)).bytes),
    /** The first line of a running container. */
    said: (container) => until("output", async () => /^(.*)\n/.exec(await rig.output(container))?.[1]),
    async run(command, resources) {
      const job = await client.wait(await rig.submit(command, resources));
      const [container] = await containers(job.id);
      return { job, end: container.end, container, output: await rig.output(container) };
    },
    async cancel(...ids) {
      for (const id of ids) await client.cancel(id);
      for (const id of ids) await client.wait(id);
    },
    node: async () => (await client.nodes()).nodes[0],
  };
  return rig;
}
