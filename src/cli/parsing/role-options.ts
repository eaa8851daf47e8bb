import { hostname } from "node:os";
import { join } from "node:path";
import { type Command, InvalidArgumentError, Option } from "commander";
import { heddleHome } from "../../client/locate.ts";
import type { HealthAddress } from "../../deploy/processes/health.ts";
import { encodeToken } from "../../model/ids.ts";
import type { NatsSettings } from "../../runtime/nats/connection.ts";
import { wholeNumber } from "./options.ts";

export interface RoleOptions {
  name: string;
  nats: string;
  natsCredentials?: string;
  natsCa?: string;
  insecure?: boolean;
  clusterName: string;
  replicas?: number;
  shards?: number;
  directory?: string;
  health?: HealthAddress;
}

function shortName(text: string): string {
  if (text !== "" && encodeToken(text).length <= 200) return text;
  throw new InvalidArgumentError("A name is 1 to 200 plain characters.");
}

function withNatsOptions(command: Command, isRequired: boolean): Command {
  const nats = new Option(
    "--nats <urls>",
    "NATS servers, as tls://host:4222 or nats://user:password@host:4222, with commas",
  );
  const credentials = new Option("--nats-credentials <file>", "a NATS credentials file, as heddle init writes it");
  return command
    .addOption(nats.env("HEDDLE_NATS").makeOptionMandatory(isRequired))
    .addOption(credentials.env("HEDDLE_NATS_CREDENTIALS"))
    .addOption(new Option("--nats-ca <file>", "the authority of NATS's certificates").env("HEDDLE_NATS_CA"))
    .option("--insecure", "go beyond loopback without TLS, on a network that you trust")
    .option("--cluster-name <name>", "tells apart clusters that share a NATS", shortName, "main");
}

/** A long-running process of a cluster on NATS. */
export function roleCommand(program: Command, role: string, description: string): Command {
  const command = program.command(role).description(description);
  return withNatsOptions(command.option("--name <name>", `this ${role}'s name`, shortName, hostname()), true);
}

export function healthOption(): Option {
  return new Option("--health <[host:]port>", "serve /healthz and /readyz there (default host: 127.0.0.1)").argParser(
    (text) => {
      const at = text.lastIndexOf(":");
      const host = text.slice(0, Math.max(at, 0)).replace(/^\[|\]$/g, "") || "127.0.0.1";
      return { host, port: wholeNumber(1, 65_535)(text.slice(at + 1)) };
    },
  );
}

function replicasOption(): Option {
  const description = "JetStream replicas of each journal (default: 3 with three or more servers in --nats, else 1)";
  return new Option("--replicas <count>", description).argParser(wholeNumber(1, 5));
}

/** Flags of the roles that use the journals. The first process to start creates the journals with these values. */
export function withStoreOptions(command: Command): Command {
  return command
    .addOption(replicasOption())
    .option("--shards <count>", "how many job and node shards a new cluster has (default: 2)", wholeNumber(1, 16));
}

/** For the commands that open a store themselves. */
export function withStoreChoice(command: Command): Command {
  command.option("--cluster", "the store of heddle up --cluster in $HEDDLE_HOME, not the embedded one");
  return withNatsOptions(command, false).addOption(replicasOption()).option("--json", "print JSON");
}

export function storeChoice(options: RoleOptions & { cluster?: boolean }): { nats?: NatsSettings; cluster?: boolean } {
  return options.nats && !options.cluster ? { nats: natsSettings(options) } : { cluster: options.cluster };
}

export function natsSettings(options: RoleOptions): NatsSettings {
  // These variables hold secrets, which the tasks and scripts that this process starts must not inherit.
  for (const name of ["HEDDLE_NATS", "HEDDLE_NATS_CREDENTIALS", "HEDDLE_TOKEN"]) delete process.env[name];
  const urls = options.nats.split(",").map((url) => url.trim());
  const { clusterName: cluster, replicas = urls.length >= 3 ? 3 : 1, insecure } = options;
  const [credentialsFile, caFile] = [options.natsCredentials || undefined, options.natsCa || undefined];
  return { urls, cluster, replicas, credentialsFile, caFile, insecure };
}

export function roleDirectory(role: string, { name, directory }: RoleOptions): string {
  return directory ?? join(heddleHome(), `${role}s`, encodeToken(name));
}
