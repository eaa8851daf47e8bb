import { indexAt } from "../../src/model/indices.ts";
import type { JobState } from "../../src/model/job.ts";
import type { ContainerEnd } from "../../src/protocol/container.ts";
import { exitCodeOf } from "../../src/protocol/exit-codes.ts";
import type { ContainerRecord, Failure } from "../../src/protocol/jobs.ts";
import type { AskSpec } from "../../src/protocol/scheduling-terms.ts";
import { causeOf } from "./driver.ts";
import type { Job } from "./job.ts";
import { TaskGroup } from "./task-group.ts";

/** What jobs that are made of task groups have in common, gang or not. A group's place is its ask's id. */
export class Grouped {
  readonly groups: TaskGroup[];
  protected readonly job: Job;

  constructor(job: Job) {
    this.job = job;
    this.groups = job.record.spec.groups.flatMap((spec, at) => {
      const progress = job.progress.groups[at];
      return progress ? [new TaskGroup(spec, progress, job.parts, at)] : [];
    });
  }

  resume(): void {
    for (const container of this.job.containers.values()) {
      const group = this.groups[container.group];
      if (group) group.running++;
    }
  }

  asks(): AskSpec[] {
    return this.groups.map(({ spec, wanted }, at) => {
      const ask = this.job.ask(at, wanted, spec);
      ask.timeLimitMs = this.job.timeLimitOf(spec);
      // So that a rule can name a group, as in "near cache".
      if (this.groups.length > 1) ask.tags = [spec.name, ...(ask.tags ?? [])];
      return ask;
    });
  }

  halt(): void {
    for (const group of this.groups) group.cancelWaiting();
  }

  tasks(): Record<JobState, number> {
    const tasks = { pending: 0, running: 0, succeeded: 0, failed: 0, cancelled: 0 };
    for (const { progress, pending, running } of this.groups) {
      tasks.pending += pending;
      tasks.running += running;
      tasks.succeeded += progress.succeeded;
      tasks.failed += progress.failed;
      tasks.cancelled += progress.cancelled;
    }
    return tasks;
  }

  nameOf({ group, task }: Pick<ContainerRecord, "group" | "task">): string {
    const spec = this.groups[group]?.spec;
    return `task ${indexAt(spec?.indices, task)}${this.groups.length > 1 ? ` of ${spec?.name}` : ""}`;
  }

  protected failureOf(container: ContainerRecord, end: ContainerEnd): Failure {
    const message = `${this.nameOf(container)} failed on ${container.allocation.node}: ${causeOf(end)}`;
    return { exitCode: exitCodeOf(end), message };
  }
}
