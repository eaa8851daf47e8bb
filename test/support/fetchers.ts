import { once } from "node:events";
import { readdirSync } from "node:fs";
import { createServer } from "node:http";
import { onTestFinished } from "vitest";
import { readSmall } from "../../src/agent/host/system.ts";
import { processes } from "../../src/agent/isolation/process-table.ts";

/** A name on which the pattern `(a+)+` backtracks for longer than any test runs. */
export const ENDLESS_MATCH = { pattern: "(a+)+", name: `${"a".repeat(60)}!` };

/** The fetcher processes of one agent, each after its shell. */
export function fetchersOf(agentPid) {
  const all = readdirSync("/proc")
    .map(Number)
    .filter((pid) => pid > 0 && readSmall(`/proc/${pid}/cmdline`).includes("fetcher-main.js"));
  const childrenOf = (parent) => all.filter((pid) => processes.facts(pid)?.parent === parent);
  return childrenOf(agentPid).flatMap((shell) => [shell, ...childrenOf(shell)]);
}

/** A web server on loopback. `downloads` has each GET's response, by path; `serve` may leave one unanswered. */
export async function webServer(serve) {
  const downloads = {};
  const server = createServer(({ method, url }, response) => {
    if (method === "HEAD") return response.writeHead(200, { etag: '"1"' }).end();
    downloads[url] = [...(downloads[url] ?? []), response];
    serve(url, response);
  });
  onTestFinished(() => server.close().closeAllConnections());
  await once(server.listen(0, "127.0.0.1"), "listening");
  return { url: `http://127.0.0.1:${server.address().port}`, downloads };
}
