import { type Command, Option } from "commander";
import type { NodeOptions } from "../../agent/settings.ts";
import { nodeOptionsOf, withNodeFlags } from "../parsing/node-flags.ts";
import { healthOption, natsSettings, type RoleOptions, roleCommand, roleDirectory } from "../parsing/role-options.ts";
import { withYarnAgentOptions, type YarnAgentOptions } from "../parsing/yarn-options.ts";

interface AgentOptions extends RoleOptions, YarnAgentOptions {
  /** How `heddle up` hands over what it was given. */
  settings?: NodeOptions;
  taskUnit?: string;
}

export function register(program: Command): void {
  const agent = roleCommand(program, "agent", "offer this machine to a cluster on NATS; its tasks outlive it");
  withYarnAgentOptions(withNodeFlags(agent, { switchesUsers: true }))
    .addOption(new Option("--settings <json>").argParser((text) => JSON.parse(text)).hideHelp())
    .addOption(healthOption())
    .addOption(
      new Option("--task-unit <unit>", "a delegated systemd unit in the agent's slice, for the tasks' cgroups").env(
        "HEDDLE_TASK_UNIT",
      ),
    )
    .option("--directory <path>", "for its containers and their logs (default: under $HEDDLE_HOME)")
    .action(async (options: AgentOptions) => {
      // A burst of tasks would grow V8's young generation by 30 MiB, and it is never given back.
      (await import("node:v8")).setFlagsFromString("--semi-space-growth-factor=1");
      const given = { ...(await nodeOptionsOf(agent)), ...options.settings };
      const { serve } = await import("../../runtime/lifetime.ts");
      const { startAgent } = await import("../../agent/start.ts");
      const { Subjects } = await import("../../protocol/layout.ts");
      const { connectNats, onDenial } = await import("../../runtime/nats/connection.ts");
      const { NatsBus } = await import("../../runtime/nats/nats-bus.ts");
      await serve(async (lifetime) => {
        const { name, clusterName, taskUnit } = options;
        const connection = await connectNats(natsSettings(options), name);
        lifetime.onStop(() => connection.close());
        void onDenial(connection, () =>
          lifetime.fail(
            `its NATS credentials are not those of the node ${name} in the cluster ${clusterName}; check --name`,
          ),
        );
        const settings = { name, directory: roleDirectory("agent", options), taskUnit, ...given };
        const [bus, subjects] = [new NatsBus(connection), new Subjects(clusterName)];
        if (options.health) {
          const { agentTrouble, serveHealth } = await import("../../deploy/processes/health.ts");
          await serveHealth(
            lifetime,
            options.health,
            agentTrouble(name, bus, subjects, () => connection.flush()),
          );
        }
        const yarn = options.yarnRpc ? await import("../../deploy/processes/yarn-agent.ts") : undefined;
        const whole = (await yarn?.withYarnNode(lifetime, settings, options, { bus, subjects })) ?? settings;
        lifetime.onStop(await startAgent(whole, bus, subjects, lifetime.fail));
      });
    });
}
