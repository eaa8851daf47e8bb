import type { Command } from "commander";
import { clientCommand, clientOf, jobId } from "../parsing/options.ts";
import { report } from "../printing/report.ts";

export function register(program: Command): void {
  clientCommand(program, "rerun", "run a finished job's failed tasks again, as a new job, and print its id")
    .argument("<id>", "the job", jobId)
    .option("--all", "every task, not only the failed ones")
    .addHelpText("after", "\nExample:\n  heddle wait $(heddle rerun 12)")
    .action(async (id: number, { all, json }, command: Command) => {
      report(json, { id: await clientOf(command).rerun(id, { all }) }, (job) => String(job.id));
    });
}
