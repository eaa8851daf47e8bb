import type { Command } from "commander";
import { parseDurationMs } from "../../model/duration.ts";
import { parsedBy, wholeNumber } from "../parsing/options.ts";
import {
  healthOption,
  natsSettings,
  type RoleOptions,
  roleCommand,
  withStoreOptions,
} from "../parsing/role-options.ts";
import { note } from "../printing/print.ts";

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
      const { serve } = await import("../../runtime/lifetime.ts");
      const { openNatsBackend } = await import("../../deploy/processes/nats-backend.ts");
      const { startManager } = await import("../../manager/manager.ts");
      await serve(async (lifetime) => {
        const nats = natsSettings(options);
        const { layout, bus, subjects, close, durabilityWarning } = await openNatsBackend(
          nats,
          options.name,
          options.shards,
        );
        lifetime.onStop(close);
        // Beside the start, which need not wait for the servers' answers.
        void durabilityWarning().then((warning) => warning && note(warning));
        if (options.health) {
          const { managerTrouble, serveHealth } = await import("../../deploy/processes/health.ts");
          await serveHealth(lifetime, options.health, managerTrouble(options.name, bus, subjects));
        }
        const { name, threads, nodeTimeout: nodeLossMs } = options;
        const publishBeacon = (bytes: Uint8Array): void => bus.publish(subjects.beacons, bytes);
        await startManager(lifetime, { name, layout, threads, nodeLossMs, publishBeacon }, () => ({ nats }));
      });
    });
}
