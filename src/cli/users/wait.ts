import type { Command } from "commander";
import type { Client } from "../../client/client.ts";
import { isFinished } from "../../model/job.ts";
import type { JobView } from "../../protocol/jobs.ts";
import { clientCommand, clientOf, jobId } from "../parsing/options.ts";
import { exitLike } from "../printing/job-output.ts";
import { ProgressBar } from "../printing/progress-bar.ts";
import { report } from "../printing/report.ts";

const REDRAW_MS = 500;

export function register(program: Command): void {
  clientCommand(program, "wait", "wait for a job to finish and exit with its code")
    .argument("<id>", "the job", jobId)
    .action(async (id: number, { json }, command: Command) => {
      const job = await (process.stderr.isTTY ? waitWithBar(clientOf(command), id) : clientOf(command).wait(id));
      if (json) report(true, job, String);
      exitLike(job);
    });
}

async function waitWithBar(client: Client, id: number): Promise<JobView> {
  const bar = new ProgressBar();
  let job = await client.job(id, 0);
  for (; !isFinished(job.state); job = await client.job(id, REDRAW_MS)) bar.draw(job);
  bar.clear();
  return job;
}
