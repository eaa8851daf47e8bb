import { randomBytes } from "node:crypto";
import { renameSync, writeFileSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import type { NodeOptions } from "../../agent/settings.ts";
import type { YarnGatewayOptions } from "../../cli/parsing/yarn-options.ts";
import { listenError } from "../../gateway/http/listen-error.ts";
import { readIfPresent } from "../../runtime/processes.ts";

export const LOOPBACK = "127.0.0.1";

export interface UpOptions {
  port: number;
  queues?: string;
  site?: string;
  agents: number;
  /** For every agent. */
  node: NodeOptions;
  cluster?: boolean;
  managers?: number;
  historyRetention?: number;
  restart: boolean;
  yarnRpc?: boolean;
  yarnOpenReading?: boolean;
}

/** What both forms of a one-machine cluster are started from. */
export interface LocalPlan {
  options: UpOptions;
  /** This form's own part of the home. */
  directory: string;
  port: number;
  token: string;
  /** With --yarn-rpc. */
  yarn?: YarnGatewayOptions;
  agents: (NodeOptions & { name: string; directory: string })[];
}

/** Checks the port before anything starts, and turns 0 into one that a restarted child can keep. */
export function freePort(port: number): Promise<number> {
  return new Promise((resolve, reject) => {
    const server = createServer().on("error", (error) => reject(listenError(error, LOOPBACK, port)));
    server.listen(port, LOOPBACK, () => {
      const { port: found } = server.address() as AddressInfo;
      server.close(() => resolve(found));
    });
  });
}

export function writePrivate(file: string, text: string): void {
  writeFileSync(`${file}.new`, `${text}\n`, { mode: 0o600 });
  renameSync(`${file}.new`, file);
}

export function secretIn(file: string): string {
  const secret = readIfPresent(file)?.trim() || randomBytes(24).toString("hex");
  writePrivate(file, secret);
  return secret;
}
