import type { Command } from "commander";
import { parseDurationMs } from "../../formats/values/duration.ts";
import { parsedBy, wholeNumber } from "../parsing/options.ts";
import {
  healthOption,
  natsSettings,
  type RoleOptions,
  roleCommand,
  withStoreOptions,
} from "../parsing/role-options.ts";

interface ManagerOptions extends RoleOptions {
  threads?: number;
  nodeTimeout?: number;
}

export function register(program: Command): void {
  withStoreOptions(roleCommand(program, "manager", "run actors for a cluster on NATS; several share the work"))
    .option("--threads <count>", "worker threads for shards (default: by the number of cores)", wholeNumber(1, 64))
    .option(
      "--node-timeout <duration>",
      "silence before a node's tasks run again (default: 2m)",
      parsedBy(parseDurationMs),
    )
    .addOption(healthOption())
    .action(async (options: ManagerOptions) => {
      const { runManager } = await import("../../deploy/processes/manager.ts");
      const { name, shards, threads, nodeTimeout: nodeLossMs, health } = options;
      await runManager({ name, nats: natsSettings(options), shards, threads, nodeLossMs, health });
    });
}
