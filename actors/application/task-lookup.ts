import { type Refusal, refusal } from "../../src/model/errors.ts";
import { ordinalOf } from "../../src/model/indices.ts";
import type { JobState } from "../../src/model/job.ts";
import type { ContainerRecord } from "../../src/protocol/jobs.ts";
import type { Application } from "./application.ts";
import type { TaskGroup } from "./task-group.ts";

export interface FoundTask {
  group: TaskGroup;
  /** Its ordinal. */
  task: number;
  state: JobState;
  container?: ContainerRecord;
  /** These two are of its present or next run. Once it has ended, only its last container tells them. */
  restarts: number;
  attempt: number;
  /** The end of its back-off. */
  notBefore?: number;
}

/** One task of an unfinished job, by the index that its user knows. The group is needed only where several have it. */
export function findTask(job: Application, wanted: { group?: string; task: number }): FoundTask | Refusal {
  const { driver, progress } = job;
  if (!("groups" in driver)) return refusal("invalid", `job ${job.id} has a master, which runs its own tasks`);
  const matches = driver.groups.flatMap((group, place) => {
    const task = (wanted.group ?? group.spec.name) === group.spec.name ? ordinalIn(group, wanted.task) : undefined;
    return task === undefined ? [] : [{ group, place, task }];
  });
  const [match] = matches;
  if (!match) {
    const where = wanted.group === undefined ? "" : ` in a group ${wanted.group}`;
    return refusal("not-found", `job ${job.id} has no task ${wanted.task}${where}`);
  }
  if (matches.length > 1) {
    const names = matches.map(({ group }) => group.spec.name).join(", ");
    return refusal("invalid", `several groups of job ${job.id} have a task ${wanted.task}; name one of ${names}`);
  }
  const { group, place, task } = match;
  const container = [...job.containers.values()].find((one) => one.group === place && one.task === task);
  if (container) {
    return {
      group,
      task,
      state: "running",
      container,
      restarts: container.restarts ?? 0,
      attempt: container.attempt ?? 1,
    };
  }
  const { restarts = 0, failures = 0 } = progress.gang ?? group.recordOf(task) ?? {};
  const state = group.isPending(task) ? "pending" : group.outcomeOf(task);
  const notBefore = progress.gang?.notBefore ?? group.delayOf(task);
  return { group, task, state, restarts, attempt: failures + 1, notBefore };
}

function ordinalIn({ spec, count }: TaskGroup, index: number): number | undefined {
  const ordinal = ordinalOf(spec.indices, index);
  return ordinal !== undefined && ordinal < count ? ordinal : undefined;
}
