import { type Command, InvalidArgumentError } from "commander";
import type { JobId } from "../../model/ids.ts";
import type { TaskChoice } from "../../protocol/job-queries.ts";
import { jobId, wholeNumber } from "./options.ts";

const taskIndex = wholeNumber(0, Number.MAX_SAFE_INTEGER);

export interface JobOrTask {
  id: JobId;
  task?: number;
}

/** Reads `12`, or `12_3` for task 3 of job 12. */
export function jobOrTask(text: string): JobOrTask {
  const [, id, task] = /^(\d+)(?:_(\d+))?$/.exec(text.trim()) ?? [];
  if (id === undefined) {
    throw new InvalidArgumentError("A job's id is a number, as heddle jobs shows it, and 12_3 is task 3 of job 12.");
  }
  return { id: jobId(id), task: task === undefined ? undefined : taskIndex(task) };
}

export function withTaskOptions(command: Command): Command {
  return command
    .option("--task <index>", "only this task; ID_N means the same", taskIndex)
    .option("--group <name>", "the task's group, where several have a task of that index");
}

/** The index that `ID_N` or `--task` gives, if either does. */
export function taskIndexOf(command: Command, named: JobOrTask): number | undefined {
  const { task = named.task } = command.opts<Partial<TaskChoice>>();
  if (task !== (named.task ?? task)) {
    command.error(`error: ${named.id}_${named.task} and --task ${task} name different tasks; give one of them`);
  }
  return task;
}

/** The one task that the argument and the flags name, if any. */
export function chosenTask(command: Command, named: JobOrTask): TaskChoice | undefined {
  const task = taskIndexOf(command, named);
  const { group } = command.opts<Partial<TaskChoice>>();
  if (task !== undefined) return { task, group };
  if (group !== undefined) command.error("error: --group names the group of one task; add --task");
  return undefined;
}

export function taskName(id: JobId, { task, group }: TaskChoice): string {
  return `task ${task}${group ? ` (${group})` : ""} of job ${id}`;
}
