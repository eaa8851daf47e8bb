import type { Command } from "commander";
import type { Client } from "../../src/client/client.ts";
import { isFinished } from "../../src/model/job.ts";
import type { JobView } from "../../src/protocol/jobs.ts";
import { exitLike } from "../job-output.ts";
import { clientCommand, clientOf, jobId } from "../options.ts";
import { report } from "../print.ts";
import { ProgressBar } from "../progress-bar.ts";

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
