import { once } from "node:events";
import { createServer } from "node:http";
import { expect, onTestFinished, test, vi } from "vitest";
import { Client } from "../../src/client/index.ts";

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
