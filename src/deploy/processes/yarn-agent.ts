import { hostname } from "node:os";
import { dirname, join } from "node:path";
import { directoriesFor, makeDirectory } from "../../agent/host/directories.ts";
import { type AgentSettings, withDefaults } from "../../agent/host/settings.ts";
import { StateDirectory } from "../../agent/host/state-directory.ts";
import { RPC_ATTRIBUTE } from "../../compat/yarn/launch/node-files.ts";
import { startYarnNode } from "../../compat/yarn/node-manager/start.ts";
import type { Subjects } from "../../protocol/layout.ts";
import type { Lifetime } from "../../runtime/lifetime.ts";
import { isLoopback } from "../../runtime/loopback.ts";
import type { Bus } from "../../runtime/ports.ts";
import { LOOPBACK } from "../io/ports.ts";
import type { YarnAgentOptions } from "./yarn-options.ts";

/** Starts the node protocol and the shuffle. The result is what to start the agent with. */
export async function withYarnNode(
  lifetime: Lifetime,
  agent: AgentSettings,
  { yarnPort: port, yarnShufflePort: shufflePort, yarnConf }: YarnAgentOptions,
  { bus, subjects }: { bus: Bus; subjects: Subjects },
): Promise<AgentSettings> {
  const { name, host = hostname() } = agent;
  // Beside the first work directory: on a disk meant for tasks' data, where their users can reach it.
  const { work, mode } = directoriesFor(withDefaults(agent), new StateDirectory(agent.directory));
  const directory = join(dirname(work[0] ?? agent.directory), "yarn");
  makeDirectory(directory, mode);
  const address = host === "localhost" ? LOOPBACK : isLoopback(host) ? host : undefined;
  const env = { ...process.env, HADOOP_CONF_DIR: yarnConf ?? process.env.HADOOP_CONF_DIR };
  const node = await startYarnNode({ name, directory, host, address, port, shufflePort, env }, bus, subjects);
  lifetime.onStop(node.stop);
  return {
    ...agent,
    host,
    yarn: node.ports,
    attributes: { ...agent.attributes, [RPC_ATTRIBUTE]: "true" },
    taskEnv: node.taskEnv,
    urlSchemes: node.urlSchemes,
  };
}
