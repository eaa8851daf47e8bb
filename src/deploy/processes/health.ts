import { once } from "node:events";
import { createServer } from "node:http";
import { setTimeout as delay } from "node:timers/promises";
import { listenError } from "../../gateway/http/listen-error.ts";
import { readFrame } from "../../protocol/frames.ts";
import { agentPeer, type Subjects } from "../../protocol/layout.ts";
import type { Lifetime } from "../../runtime/lifetime.ts";
import { type Bus, DEFAULT_TIMINGS } from "../../runtime/ports.ts";

export interface HealthAddress {
  host: string;
  port: number;
}

/** Serves /healthz and /readyz for a role that has no other port. `trouble` says why it is not ready, if it is not. */
export async function serveHealth(
  lifetime: Lifetime,
  { host, port }: HealthAddress,
  trouble: () => Promise<string | undefined>,
): Promise<void> {
  const server = createServer(async ({ url }, response) => {
    const message = url === "/readyz" ? await trouble() : url === "/healthz" ? undefined : "try /healthz or /readyz";
    response.writeHead(message === undefined ? 200 : url === "/readyz" ? 503 : 404, {
      "content-type": "application/json",
    });
    response.end(JSON.stringify(message === undefined ? { ok: true } : { error: { code: "unavailable", message } }));
  });
  await once(server.listen(port, host), "listening").catch((error) => {
    throw listenError(error, host, port);
  });
  lifetime.onStop(() => server.close().closeAllConnections());
}

/** A manager's beacon comes back only if its threads run and NATS carries their frames. */
export function managerTrouble(name: string, bus: Bus, subjects: Subjects): () => Promise<string | undefined> {
  let heardAt = Number.NEGATIVE_INFINITY;
  bus.subscribe(subjects.beacons, (bytes) => {
    const frame = readFrame(bytes);
    if (frame?.kind === "beacon" && frame.manager === name) heardAt = performance.now();
  });
  return async () =>
    performance.now() - heardAt < DEFAULT_TIMINGS.takeoverMs ? undefined : "its beacon does not come back through NATS";
}

/** Call it before the agent starts. `ping` settles once NATS has answered. */
export function agentTrouble(
  name: string,
  bus: Bus,
  subjects: Subjects,
  ping: () => Promise<unknown>,
): () => Promise<string | undefined> {
  let hasJoined = false;
  const cancel = bus.subscribe(subjects.inbox(agentPeer(name)), (bytes) => {
    hasJoined ||= readFrame(bytes)?.kind === "link";
    if (hasJoined) cancel();
  });
  return async () => {
    const answers = await Promise.race([
      ping().then(
        () => true,
        () => false,
      ),
      delay(DEFAULT_TIMINGS.heartbeatMs, false),
    ]);
    if (!answers) return "NATS does not answer";
    return hasJoined ? undefined : "no manager has answered it yet";
  };
}
