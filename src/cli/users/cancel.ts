import { setTimeout as sleep } from "node:timers/promises";
import { type Command, InvalidArgumentError, Option } from "commander";
import type { BulkCancel } from "../../api/jobs.ts";
import type { Client } from "../../client/client.ts";
import { note } from "../../deploy/io/notes.ts";
import { HeddleError } from "../../model/errors.ts";
import type { JobId } from "../../model/ids.ts";
import { isFinished } from "../../model/job.ts";
import type { TaskChoice } from "../../protocol/job-queries.ts";
import { clientCommand, clientOf } from "../parsing/options.ts";
import { chosenTask, type JobOrTask, jobOrTask, taskName, withTaskOptions } from "../parsing/task-options.ts";
import { noteUnknownQueue } from "../printing/queue-usage.ts";
import { report } from "../printing/report.ts";

/** Longer than the tasks' grace, so that on a healthy node they are gone when the command returns. */
const WAIT_MS = 10_000;
const TASK_POLL_MS = 100;
const NAMES_SHOWN = 10;

/** Waits, until `deadline` at most, for a cancelled job or task to stop, and then reports how it ended. */
type Conclusion = (deadline: number) => Promise<void>;

export function register(program: Command): void {
  withTaskOptions(clientCommand(program, "cancel", "cancel jobs or single tasks; they get SIGTERM, then SIGKILL"))
    .argument("[id...]", "the jobs, or ID_N for one task", (text, earlier: JobOrTask[] = []) => [
      ...earlier,
      jobOrTask(text),
    ])
    .option("--user <user>", "in place of ids: every job of this user", notEmpty)
    .option("-q, --queue <queue>", "every job in or below this queue", notEmpty)
    .option("--name <glob>", "every job of this name, with *, ? and [a-z] as in a shell", notEmpty)
    .addOption(new Option("--state <state>", "every job in this state").choices(["pending", "running"]))
    .option("--dry-run", "only say which jobs those four flags match; all that are given must")
    .action(async (named: JobOrTask[], { json, user, queue, name, state, dryRun, task, group }, command: Command) => {
      const isBulk = (user ?? queue ?? name ?? state) !== undefined;
      const filters = "--user, --queue, --name or --state";
      if (isBulk && (named.length > 0 || (task ?? group) !== undefined)) {
        command.error(`error: give either ids and tasks, or ${filters}, not both`);
      }
      if (isBulk) return cancelMatching(clientOf(command), { user, queue, name, state, dryRun }, json);
      if (dryRun) command.error(`error: --dry-run needs ${filters}`);
      if (named.length === 0) command.error(`error: give a job's id, or ${filters}`);
      const targets = named.map((one) => ({ id: one.id, task: chosenTask(command, one) }));
      await cancelEach(clientOf(command), targets, json);
    });
}

/** An unset shell variable must not widen the choice. */
function notEmpty(text: string): string {
  if (text === "") throw new InvalidArgumentError("It cannot be empty.");
  return text;
}

async function cancelEach(client: Client, targets: { id: JobId; task?: TaskChoice }[], json: boolean): Promise<void> {
  const conclusions: Conclusion[] = [];
  for (const { id, task } of targets) {
    try {
      conclusions.push(await (task ? cancelTask(client, id, task, json) : cancelJob(client, id, json)));
    } catch (error) {
      // A refusal of one job must not leave the others running.
      const isOwnFault =
        error instanceof HeddleError && ["not-found", "forbidden", "invalid", "conflict"].includes(error.code);
      if (!isOwnFault) throw error;
      note(error.message);
      process.exitCode = 1;
    }
  }
  const deadline = Date.now() + WAIT_MS;
  for (const conclude of conclusions) await conclude(deadline);
}

async function cancelJob(client: Client, id: JobId, json: boolean): Promise<Conclusion> {
  let job = await client.cancel(id);
  return async (deadline) => {
    if (!isFinished(job.state)) job = await client.job(id, Math.max(0, deadline - Date.now()));
    if (json) report(true, job, String);
    else if (!isFinished(job.state)) note(`job ${id} is cancelled; ${job.tasks.running} of its tasks have yet to stop`);
    else if (job.state !== "cancelled") note(`job ${id} had already ${job.state}`);
  };
}

async function cancelTask(client: Client, id: JobId, choice: TaskChoice, json: boolean): Promise<Conclusion> {
  let task = await client.cancelTask(id, choice);
  return async (deadline) => {
    while (!isFinished(task.state) && Date.now() < deadline) {
      await sleep(TASK_POLL_MS);
      task = await client.task(id, choice);
    }
    if (json) report(true, task, String);
    else if (!isFinished(task.state)) note(`${taskName(id, choice)} is cancelled, and has yet to stop`);
    else if (task.state !== "cancelled") note(`${taskName(id, choice)} had already ${task.state}`);
  };
}

async function cancelMatching(client: Client, query: BulkCancel, json: boolean): Promise<void> {
  const result = await client.cancelMatching({ ...query, waitMs: WAIT_MS });
  const { cancelled, stopping, refused } = result;
  if (json) report(true, result, String);
  else if (cancelled.length > 0) console.log(cancelled.join("\n"));
  if (cancelled.length > 0) note(`${query.dryRun ? "would cancel" : "cancelled"} ${jobCount(cancelled)}`);
  if (stopping.length > 0) note(`the tasks of ${jobCount(stopping)} have yet to stop: ${firstFew(stopping)}`);
  if (refused.length > 0) {
    const owners = firstFew([...new Set(refused.map(({ user }) => user))]);
    const ids = firstFew(refused.map(({ id }) => id));
    note(`left ${jobCount(refused)} of ${owners} alone (${ids}); only the owner or an administrator may cancel a job`);
    // Others' jobs that happen to match are no failure, unless they are what was asked for.
    if (cancelled.length === 0 || query.user !== undefined) process.exitCode = 1;
  } else if (cancelled.length === 0) {
    note("no unfinished job matches");
    // Unlike a search of the history, a cancel has no use for a queue that was removed.
    if (await noteUnknownQueue(client, query.queue)) process.exitCode = 1;
  }
}

function jobCount({ length }: unknown[]): string {
  return length === 1 ? "1 job" : `${length} jobs`;
}

function firstFew(names: (string | number)[]): string {
  const more = names.length > NAMES_SHOWN ? ` and ${names.length - NAMES_SHOWN} more` : "";
  return names.slice(0, NAMES_SHOWN).join(", ") + more;
}
