import { Command, Option } from "commander";
import type { NodeOptions } from "../../agent/host/settings.ts";
import type { YarnAgentOptions } from "../../deploy/processes/yarn-options.ts";
import { messageOf } from "../../model/errors.ts";
import { nodeOptionsOf, withNodeFlags } from "../parsing/node-flags.ts";
import { healthOption, natsSettings, type RoleOptions, roleCommand, roleDirectory } from "../parsing/role-options.ts";
import { withYarnAgentOptions } from "../parsing/yarn-options.ts";

interface AgentOptions extends RoleOptions, YarnAgentOptions {
  /** How `heddle up` hands over what it was given. */
  settings?: NodeOptions;
  taskUnit?: string;
}

function agentCommand(program: Command): Command {
  const agent = roleCommand(program, "agent", "offer this machine to a cluster on NATS; its tasks outlive it");
  return withYarnAgentOptions(withNodeFlags(agent, { switchesUsers: true }))
    .addOption(new Option("--settings <json>").argParser((text) => JSON.parse(text)).hideHelp())
    .addOption(healthOption())
    .addOption(
      new Option("--task-unit <unit>", "a delegated systemd unit in the agent's slice, for the tasks' cgroups").env(
        "HEDDLE_TASK_UNIT",
      ),
    )
    .option("--directory <path>", "for its containers and their logs (default: under $HEDDLE_HOME)");
}

export function register(program: Command): void {
  agentCommand(program).action(async (options: AgentOptions, agent: Command) => {
    // A burst of tasks would grow V8's young generation by 30 MiB, and it is never given back.
    (await import("node:v8")).setFlagsFromString("--semi-space-growth-factor=1");
    const given = { ...(await nodeOptionsOf(agent)), ...options.settings };
    const { runAgent } = await import("../../deploy/processes/agent.ts");
    const { name, taskUnit, health } = options;
    const settings = { name, directory: roleDirectory("agent", options), taskUnit, ...given };
    await runAgent({ settings, nats: natsSettings(options), health, yarn: options });
  });
}

/**
 * Why an agent that `heddle init add` installs would refuse these flags, if it would. Files that they name are on the
 * agent's machine, so only the command line itself is judged.
 */
export function mistakeInUnitFlags(unit: { name: string; cluster: string }, flags: string[]): string | undefined {
  const program = new Command()
    .exitOverride()
    .helpOption(false)
    .configureOutput({ outputError: () => {} });
  const agent = agentCommand(program).action(() => {});
  try {
    // The unit gives NATS's address in the environment.
    agent.parse(["--nats", "tls://localhost", "--name", unit.name, "--cluster-name", unit.cluster, ...flags], {
      from: "user",
    });
  } catch (error) {
    return messageOf(error)
      .replace(/^error: /, "")
      .replaceAll("\n", " ");
  }
  const given = agent.opts();
  if (given.name !== unit.name) return `its credentials are those of the node ${unit.name}; leave --name out`;
  if (given.clusterName !== unit.cluster)
    return `its credentials are for the cluster ${unit.cluster}; leave --cluster-name out`;
  return undefined;
}
