import type { Command } from "commander";
import { storeChoice, withStoreChoice } from "../parsing/role-options.ts";
import { report } from "../printing/report.ts";

export function register(program: Command): void {
  withStoreChoice(program.command("restore"))
    .description("fill a stopped cluster's store, of either kind, from a backup")
    .argument("<file>", "what heddle backup wrote")
    .option("--replace", "even if the store holds a cluster; that is saved first")
    .action(async (file: string, options) => {
      const { restoreFrom } = await import("../../deploy/backup/stores.ts");
      const replaced = await restoreFrom(file, storeChoice(options), options.replace === true);
      report(options.json, { file, replaced }, () =>
        replaced === undefined ? `restored ${file}` : `restored ${file}; what it replaced is in ${replaced}`,
      );
    });
}
