import type { Command } from "commander";
import type { UpOptions } from "../../deploy/local/local-plan.ts";
import { historyRetentionOption } from "../parsing/history-option.ts";
import { nodeOptionsOf, withNodeFlags } from "../parsing/node-flags.ts";
import { portOption, wholeNumber } from "../parsing/options.ts";
import { OPEN_READING } from "../parsing/yarn-options.ts";

export function register(program: Command): void {
  const up = program
    .command("up")
    .description("run a whole cluster on this machine, in the foreground")
    .addOption(portOption())
    .addOption(historyRetentionOption())
    .option(
      "--queues <file>",
      "Heddle's YAML or a capacity-scheduler.xml, to which --site also applies (default: as last time, at first one queue)",
    )
    .option("--agents <count>", "how many nodes", wholeNumber(0, 1000), 1)
    .option("--cluster", "run nats-server and each role as a process of its own")
    .option("--managers <count>", "with --cluster: how many managers (default: 1)", wholeNumber(1, 16))
    .option("--no-restart", "with --cluster: leave a child dead")
    .option(
      "--yarn-rpc",
      "serve YARN's RPC protocols, and write $HEDDLE_HOME/hadoop-conf; any local user can then claim any name",
    )
    .option(...OPEN_READING)
    .addHelpText("after", "\nExample:\n  heddle up --agents 3 --resources memory=16Gi,vcores=8 --queues queues.yaml");
  withNodeFlags(up, { switchesUsers: false }).action(async (options: UpOptions, command: Command) => {
    if (options.managers !== undefined && !options.cluster) command.error("error: --managers needs --cluster");
    await (await import("../../deploy/local/up.ts")).up({ ...options, node: await nodeOptionsOf(command) });
  });
}
