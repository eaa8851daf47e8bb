import type { JobSpec } from "../../model/job.ts";
import type { JobFile } from "./job-file-schema.ts";

type Surroundings = Pick<JobSpec, "directory" | "directoryRequired" | "umask" | "limits">;

/** Heddle sets these for each task, so a job can neither set nor inherit them. */
export const TASK_VARIABLES = [
  "HEDDLE_JOB_ID",
  "HEDDLE_TASK_GROUP",
  "HEDDLE_TASK_INDEX",
  "HEDDLE_TASK_COUNT",
  "HEDDLE_ATTEMPT",
  "HEDDLE_RESTART_COUNT",
  "HEDDLE_NODE",
  "HEDDLE_CONTAINER_ID",
  "HEDDLE_WORK_DIR",
  "HEDDLE_LOG_DIR",
];

/**
 * The command of the first release sends no `submitter`. It copies its whole environment into `env`, and puts its own
 * directory in `directory` whether or not one was named. Nobody writes PWD, or both PATH and HOME, by hand.
 */
export function isFromFirstRelease({ submitter, env = {} }: JobFile): boolean {
  return submitter === undefined && ("PWD" in env || ("PATH" in env && "HOME" in env));
}

/** Where a job's tasks run, and what they take from the process that submitted it. */
export function surroundingsOf(file: JobFile): Surroundings {
  const { directory, umask, limits } = file.submitter ?? {};
  return {
    directory: file.directory ?? directory,
    directoryRequired: directoryRequirement(file),
    umask: umask === undefined ? undefined : Number.parseInt(umask, 8),
    limits,
  };
}

function directoryRequirement(file: JobFile): JobSpec["directoryRequired"] {
  if (file.directory === undefined || isFromFirstRelease(file)) return undefined;
  return file.submitter ? true : "implied";
}
