import { once } from "node:events";
import { chmodSync, existsSync, readFileSync, renameSync, statSync, writeFileSync } from "node:fs";
import { readdir, rm } from "node:fs/promises";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { makeDirectory } from "../../../agent/host/directories.ts";
import { attempt } from "../../../agent/host/system.ts";
import type { UrlScheme } from "../../../agent/host/url-scheme.ts";
import { listenError } from "../../../gateway/http/listen-error.ts";
import type { NodeName } from "../../../model/ids.ts";
import type { Subjects } from "../../../protocol/layout.ts";
import type { YarnPorts } from "../../../protocol/nodes.ts";
import type { Bus } from "../../../runtime/ports.ts";
import { APPLICATIONS, ENVIRONMENT_FILE, YARN_DIRECTORY } from "../launch/node-files.ts";
import { Relay } from "../relay.ts";
import type { Service } from "../rpc/connection.ts";
import { RpcError } from "../rpc/exceptions.ts";
import { unsupported } from "../rpc/methods.ts";
import { type Listener, listenRpc } from "../rpc/server.ts";
import { PROTOCOLS } from "../schemas/rpc.ts";
import { environmentScript, hadoopVariables } from "./environment.ts";
import { createShuffleServer } from "./shuffle.ts";

const SWEEP_MS = 10_000;
const RESTORE_MS = 500;

export interface YarnNodeSettings {
  name: NodeName;
  /** A directory for YARN's files on this node. Tasks' users must be able to traverse it. */
  directory: string;
  /** The name by which masters reach the node, and the address to listen on if not all. */
  host: string;
  address?: string;
  /** The ports to listen on. By default they are those of the last start, or else free ones. */
  port?: number;
  shufflePort?: number;
  /** The agent's environment, whose variables for Java and Hadoop are passed on to containers. */
  env: NodeJS.ProcessEnv;
}

export interface YarnNode {
  ports: YarnPorts;
  taskEnv: Record<string, string>;
  urlSchemes: Record<string, UrlScheme>;
  stop(): void;
}

/** Plays YARN's NodeManager for an agent. */
export async function startYarnNode(settings: YarnNodeSettings, bus: Bus, subjects: Subjects): Promise<YarnNode> {
  const { name, directory, host, address = "0.0.0.0" } = settings;
  const applications = join(directory, APPLICATIONS);
  const mode = statSync(directory).mode & 0o777;

  const relay = new Relay(bus, subjects, name);
  const rpc = await listenAgain(join(directory, "port"), settings.port, (port) =>
    listenRpc(address, port, nodeService(relay)),
  );
  const shuffle = await listenAgain(join(directory, "shuffle-port"), settings.shufflePort, (port) =>
    listenShuffle(address, port, applications),
  );
  const own = { NM_HOST: host, NM_PORT: String(rpc.port), NM_HTTP_PORT: "0" };
  const shufflePort = Buffer.alloc(4);
  shufflePort.writeInt32BE(shuffle.port);
  const services = { NM_AUX_SERVICE_mapreduce_shuffle: shufflePort.toString("base64") };
  const environmentFile = join(directory, ENVIRONMENT_FILE);
  const writeFiles = (): void => {
    makeDirectory(directory, mode);
    // Each application's user makes a directory of their own there.
    makeDirectory(applications, 0o1733);
    replaceFile(environmentFile, environmentScript(settings.env, { ...own, ...services }));
  };
  writeFiles();
  // Repeated so that containers can still start after somebody has emptied the directory.
  const restorer = setInterval(
    () => [environmentFile, applications].every(existsSync) || attempt(writeFiles),
    RESTORE_MS,
  ).unref();
  const sweeper = setInterval(() => sweep(applications, relay).catch(() => {}), SWEEP_MS).unref();
  return {
    ports: { port: rpc.port, shufflePort: shuffle.port },
    taskEnv: { [YARN_DIRECTORY]: directory },
    urlSchemes: { hdfs: { module: new URL("./hdfs.js", import.meta.url).href, env: hadoopVariables(settings.env) } },
    stop() {
      clearInterval(restorer);
      clearInterval(sweeper);
      rpc.stop();
      shuffle.stop();
      relay.close();
    },
  };
}

function nodeService(relay: Relay): Service {
  return {
    trusts: () => false,
    passwordOf: (identifier) => relay.ask("password", { identifier }),
    async call({ identity, protocol, method, request }) {
      if (identity.kind !== "token") throw new RpcError("accessDenied", "a master has to present its node token");
      if (protocol !== PROTOCOLS.node) throw unsupported(protocol, method);
      return relay.ask("call", { identifier: identity.identifier, method, request });
    },
  };
}

async function listenShuffle(address: string, port: number, applications: string): Promise<Listener> {
  const server = createShuffleServer(applications);
  await once(server.listen(port, address), "listening").catch((error) => {
    throw listenError(error, address, port);
  });
  return { port: (server.address() as AddressInfo).port, stop: () => server.close().closeAllConnections() };
}

/** Running masters and reducers remember a node's ports, so a restart takes the same ones if it can. */
async function listenAgain(
  file: string,
  given: number | undefined,
  listen: (port: number) => Promise<Listener>,
): Promise<Listener> {
  const asBefore = async (): Promise<Listener> => listen(Number(readFileSync(file, "utf8")));
  const listener = await (given ? listen(given) : asBefore().catch(() => listen(0)));
  replaceFile(file, String(listener.port));
  return listener;
}

function replaceFile(path: string, content: string): void {
  writeFileSync(`${path}.new`, content);
  chmodSync(`${path}.new`, 0o644);
  renameSync(`${path}.new`, path);
}

/** Map output outlives its container, so an application's directory stays until the application ends. */
async function sweep(directory: string, relay: Relay): Promise<void> {
  const applications = await readdir(directory);
  if (applications.length === 0) return;
  const ended = new Set(await relay.ask("ended", { applications }));
  for (const name of applications)
    if (ended.has(name)) await rm(join(directory, name), { recursive: true, force: true });
}
