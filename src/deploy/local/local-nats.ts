import { createHmac } from "node:crypto";
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { canSyncEveryWrite, MAX_FILE_STORE_BYTES } from "../../runtime/nats/durability.ts";
import { agentRights, SERVER_SETTINGS_SUBJECT, SYSTEM_SETTINGS_SUBJECT } from "../../runtime/nats/permissions.ts";
import { freePort, LOOPBACK } from "../io/ports.ts";
import { secretIn, writePrivate } from "../io/private-files.ts";
import type { NatsServer } from "../processes/nats-server.ts";

export const LOCAL_CLUSTER = "main";
export const NATS_URL_FILE = "nats.url";

export interface LocalNats {
  configuration: string;
  /** For managers and gateways. */
  url: string;
  agentUrl(node: string): string;
}

interface Settings {
  port: number;
  password: string;
  store: string;
  /** Each gets a user that can speak only for that node. */
  agents?: string[];
}

function agentPassword(password: string, node: string): string {
  return createHmac("sha256", password).update(node).digest("hex");
}

/** Writes the configuration of a server on loopback, with its store and its secrets in `directory`. */
export async function configureLocalNats(server: NatsServer, directory: string, agents: string[]): Promise<LocalNats> {
  mkdirSync(directory, { recursive: true });
  const password = secretIn(join(directory, "nats.password"));
  const port = await freePort(0);
  const configuration = join(directory, "nats.conf");
  writePrivate(configuration, natsConfiguration(server, { port, password, store: join(directory, "nats"), agents }));
  const url = `nats://heddle:${password}@${LOOPBACK}:${port}`;
  writePrivate(join(directory, NATS_URL_FILE), url);
  return {
    configuration,
    url,
    agentUrl: (node) => `nats://${node}:${agentPassword(password, node)}@${LOOPBACK}:${port}`,
  };
}

export function natsConfiguration(server: NatsServer, { port, password, store, agents = [] }: Settings): string {
  const users = [
    { user: "heddle", password },
    ...agents.map((node) => ({
      user: node,
      password: agentPassword(password, node),
      permissions: agentRights(LOCAL_CLUSTER, node),
    })),
  ];
  const settings = { account: "system", subject: SYSTEM_SETTINGS_SUBJECT };
  const configuration = {
    listen: `${LOOPBACK}:${port}`,
    jetstream: {
      store_dir: store,
      max_file_store: MAX_FILE_STORE_BYTES,
      sync_interval: canSyncEveryWrite(server.version) ? "always" : undefined,
    },
    system_account: "system",
    accounts: {
      system: { exports: [{ service: SYSTEM_SETTINGS_SUBJECT, response_type: "stream" }] },
      heddle: { jetstream: "enabled", users, imports: [{ service: settings, to: SERVER_SETTINGS_SUBJECT }] },
    },
  };
  return JSON.stringify(configuration, null, 2);
}
