import { statSync } from "node:fs";
import type { Command } from "commander";
import { storeChoice, withStoreChoice } from "../parsing/role-options.ts";
import { report } from "../printing/report.ts";

export function register(program: Command): void {
  withStoreChoice(program.command("backup"))
    .description("save the cluster's jobs, queues, tokens, history and files; it may be running")
    .argument("<file>", "where to write it")
    .action(async (file: string, options) => {
      await (await import("../../deploy/backup/stores.ts")).backUpTo(file, storeChoice(options));
      report(options.json, { file, bytes: statSync(file).size }, ({ bytes }) => `wrote ${file} (${bytes} bytes)`);
    });
}
