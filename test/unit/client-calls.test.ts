import { once } from "node:events";
import { createServer } from "node:http";
import { expect, onTestFinished, test, vi } from "vitest";
import { Client, readOutput } from "../../src/client/index.ts";

test("no repeat is made when Retry-After outlasts the time that is left", async () => {
  let attempts = 0;
  const server = createServer((_, response) => {
    attempts++;
    response.writeHead(429, { "retry-after": "1" }).end();
  });
  onTestFinished(() => void server.close().closeAllConnections());
  await once(server.listen(0, "127.0.0.1"), "listening");
  vi.stubEnv("HEDDLE_RETRY_FOR", "1500ms");
  onTestFinished(() => void vi.unstubAllEnvs());
  const client = new Client({ url: `http://127.0.0.1:${server.address().port}`, token: "any" });
  await expect(client.jobs()).rejects.toThrow("gave up after");
  expect(attempts).toBe(2);
});

test("the logs of ended tasks are fetched side by side, and come in order, also after a failed fetch", async () => {
  const tasks = Array.from({ length: 100 }, (_, task) => task);
  const reads = { open: 0, mostOpen: 0, made: 0 };
  const client = {
    job: async () => ({ state: "succeeded" }),
    async *containers() {
      const end = { reason: "exited", logBytes: { stdout: 1, stderr: 0 } };
      for (const task of tasks) yield { id: task + 1, job: 1, task, node: "n", startedAt: 0, end };
    },
    async log({ task }, _, offset) {
      const isFailing = ++reads.made === 50;
      reads.mostOpen = Math.max(reads.mostOpen, ++reads.open);
      await new Promise(setImmediate);
      reads.open--;
      if (isFailing) throw new Error("lost");
      return { bytes: Buffer.from([task]), offset, size: 1 };
    },
  };
  const printed = [];
  for await (const event of readOutput(client, 1, false)) if (event.kind === "output") printed.push(...event.bytes);
  expect(printed).toEqual(tasks);
  expect(reads).toMatchObject({ made: 101, mostOpen: 33 });
});
