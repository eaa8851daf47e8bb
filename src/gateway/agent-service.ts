import { randomUUID } from "node:crypto";
import { HeddleError, messageOf, refusal } from "../model/errors.ts";
import type { NodeName } from "../model/ids.ts";
import { EVERY_GATEWAY, type FromGateway, type GatewayCalls, type ToGateway } from "../protocol/agent-gateway.ts";
import { packVersioned, unpackVersioned } from "../protocol/codec.ts";
import type { Subjects } from "../protocol/layout.ts";
import type { Bus, Cancel, Log } from "../runtime/ports.ts";
import type { ClusterAccess } from "./cluster/cluster-access.ts";
import { keepLog, sweepLogs } from "./files/container-logs.ts";
import { Uploads } from "./files/uploads.ts";

const DEFAULT_LOG_RETENTION_MS = 7 * 86_400_000;
const SWEEP_MS = 3_600_000;
/** A gateway that is restarted often must still come to sweep. */
const FIRST_SWEEP_MS = 60_000;

type Answers = {
  [M in keyof GatewayCalls]: (request: GatewayCalls[M]["request"], node: NodeName) => Promise<GatewayCalls[M]["reply"]>;
};

/** What a gateway does for agents, which have no rights to the blobs: input files out, logs in, and measured use. */
export function serveAgents(
  cluster: ClusterAccess,
  { bus, subjects }: { bus: Bus; subjects: Subjects },
  log: Log,
  logRetentionMs = DEFAULT_LOG_RETENTION_MS,
): Cancel {
  const gateway = randomUUID();
  const uploads = new Uploads(cluster.blobs);
  const answers: Answers = {
    hello: async () => ({}),
    "file.piece": ({ blob, index }) => uploads.piece(blob, index),
    async "logs.keep"({ logs }, node) {
      await Promise.all(logs.map((one) => keepLog(cluster.blobs, node, one)));
      return {};
    },
  };

  async function receive(bytes: Uint8Array, node: NodeName): Promise<void> {
    const message = unpackVersioned<ToGateway>(bytes);
    if (message.kind === "use") return cluster.liveUses.record(node, message.containers);
    if (!Object.hasOwn(answers, message.method)) return;
    const result = await answers[message.method](message.request as never, node).catch((error) =>
      refusal(error instanceof HeddleError ? error.code : "unavailable", messageOf(error)),
    );
    bus.publish(
      subjects.gatewayToAgent(node),
      packVersioned({ id: message.id, gateway, result } satisfies FromGateway),
    );
  }

  async function sweep(): Promise<void> {
    await sweepLogs(cluster.blobs, Date.now() - logRetentionMs);
    const replies = await Promise.all(
      cluster.layout.jobShards.map((shard) => cluster.caller.ask(shard, "jobs.uploads", {})),
    );
    await uploads.sweep(new Set(replies.flatMap(({ blobs }) => blobs)), Date.now());
  }

  const warn = (what: string) => (error: unknown) => log.warn({ cause: messageOf(error) }, what);
  const cancels = [EVERY_GATEWAY, gateway].map((name) =>
    bus.subscribe(subjects.agentToGateway(name), (bytes, subject) => {
      receive(bytes, subjects.publisher(subject)).catch(warn("an agent's message was not understood"));
    }),
  );
  const sweepMs = Math.max(1000, Math.min(SWEEP_MS, logRetentionMs / 2));
  const sweepAfter = (ms: number): NodeJS.Timeout =>
    setTimeout(() => {
      timer = sweepAfter(sweepMs);
      sweep().catch(warn("old logs and uploads could not be removed"));
    }, ms);
  let timer = sweepAfter(Math.min(FIRST_SWEEP_MS, sweepMs));
  return () => {
    clearTimeout(timer);
    for (const cancel of cancels) cancel();
  };
}
