import { HeddleError } from "../../model/errors.ts";
import { isFinished } from "../../model/job.ts";
import type { Reason } from "../../model/reasons.ts";
import type { JobView } from "../../protocol/jobs.ts";
import type { Caller } from "../../runtime/calls/caller.ts";

/** A list is worth more without its reasons than late, as it would be while a scheduler takes over. */
const LIST_PATIENCE_MS = 1000;
/** The reason of a gang or of a constraint can cost the scheduler a look at every node. */
const MOST_EXPLAINED = 500;

/** The application's and the queue's reasons, then the scheduler's. */
export async function reasonsOf(caller: Caller, job: JobView): Promise<Reason[]> {
  if (isFinished(job.state)) return [];
  const { reasons } = await caller.ask("scheduler", "scheduler.why", { jobs: [job.id] });
  const own = job.waiting ?? [];
  const others = own.filter(({ code }) => code !== "parallel-limit");
  // The job knows only the limit that held it back when its queue last spoke.
  const limits = others.length < own.length ? (await caller.ask("control", "queues.why", { job: job.id })).reasons : [];
  return [...(limits.length > 0 ? [...limits, ...others] : own), ...(reasons[0] ?? [])];
}

/** Gives the jobs that wait on the scheduler their main reason, with one call. */
export async function addMainReasons(caller: Caller, jobs: readonly JobView[]): Promise<void> {
  const asking = jobs.filter(({ tasks, waiting }) => tasks.pending > 0 && !waiting?.length).slice(0, MOST_EXPLAINED);
  if (asking.length === 0) return;
  try {
    const request = { jobs: asking.map(({ id }) => id), mainOnly: true };
    const { reasons } = await caller.ask("scheduler", "scheduler.why", request, { timeoutMs: LIST_PATIENCE_MS });
    for (const [at, job] of asking.entries()) job.waiting = reasons[at];
  } catch (error) {
    if (!(error instanceof HeddleError && error.code === "unavailable")) throw error;
  }
}
