import { randomUUID } from "node:crypto";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import type { Layout, Subjects } from "../protocol/layout.ts";
import { Caller } from "../runtime/calls/caller.ts";
import type { Blobs, Bus, Journals, Log } from "../runtime/ports.ts";
import { systemClock } from "../runtime/system-clock.ts";
import { serveAgents } from "./agent-service.ts";
import { Audit } from "./auth/audit.ts";
import { Tokens } from "./auth/tokens.ts";
import { ClusterAccess } from "./cluster/cluster-access.ts";
import { DiskReserve } from "./files/disk-reserve.ts";
import { HistoryIndex } from "./history/history-index.ts";
import { keepUp } from "./history/upkeep.ts";
import { DEFAULT_LIMITS, type Limits } from "./http/limits.ts";
import { listenError } from "./http/listen-error.ts";
import { createServer, type ServerSettings } from "./http/server.ts";
import type { GatewayPlugin } from "./plugins/plugin.ts";

export interface GatewaySettings {
  host: string;
  port: number;
  /** For its disposable index. */
  directory: string;
  token: string;
  /** Whose name the administrator's token bears. */
  administrator: string;
  historyRetentionMs?: number;
  logRetentionMs?: number;
  limits?: Partial<Limits>;
  /** Whether YARN's web services show the cluster's state without a token. */
  openReading?: boolean;
  tls?: ServerSettings["tls"];
  plugins?: GatewayPlugin[];
}

export interface Backend {
  bus: Bus;
  journals: Journals;
  blobs: Blobs;
  subjects: Subjects;
  layout: Layout;
}

export interface Gateway {
  url: string;
  cluster: ClusterAccess;
  stop(): Promise<void>;
}

export async function startGateway(settings: GatewaySettings, backend: Backend, log: Log): Promise<Gateway> {
  const { bus, journals, blobs, subjects, layout } = backend;
  const { host, port } = settings;
  const history = await HistoryIndex.open(join(settings.directory, "history"), layout.record, journals, log);
  const caller = new Caller(randomUUID(), systemClock, bus, subjects);
  const authentication = new Tokens(caller, settings.token, settings.administrator);
  const disk = new DiskReserve(settings.directory);
  const audit = new Audit(journals, log);
  const cluster = new ClusterAccess({ caller, layout, history, blobs, authentication, audit, disk });
  const server = createServer(
    cluster,
    { limits: { ...DEFAULT_LIMITS, ...settings.limits }, tls: settings.tls, openReading: settings.openReading },
    log,
  );
  await server.listen({ host, port }).catch((error) => {
    throw listenError(error, host, port);
  });
  const stopServingAgents = serveAgents(cluster, backend, log, settings.logRetentionMs);
  const stopUpkeep = keepUp(history, log, settings.historyRetentionMs);
  return {
    url: `${settings.tls ? "https" : "http"}://${host.includes(":") ? `[${host}]` : host}:${(server.server.address() as AddressInfo).port}`,
    cluster,
    async stop() {
      stopUpkeep();
      cluster.pulse.close();
      stopServingAgents();
      await server.close();
      caller.close();
      await audit.close();
      await history.close();
    },
  };
}
