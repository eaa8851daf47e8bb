import type { Command } from "commander";
import { clientCommand, clientOf, jobId } from "../parsing/options.ts";
import { report } from "../printing/report.ts";
import { describeReasons } from "../printing/waiting-text.ts";

export function register(program: Command): void {
  clientCommand(program, "why", "say why a job waits, and what would start it")
    .argument("<id>", "the job", jobId)
    .action(async (id: number, { json }, command: Command) => {
      const answer = await clientOf(command).why(id);
      report(json, answer, ({ reasons }) => describeReasons(reasons) || `nothing of job ${id} is waiting`);
    });
}
