// How a task that an earlier agent started is taken back from its record.
import type { ContainerStatus } from "../../protocol/container.ts";
import { birthOf } from "../../runtime/processes.ts";
import { isBetweenHooks } from "../hooks/hook-sequence.ts";
import { Cgroup } from "../isolation/cgroup.ts";
import { processes } from "../isolation/process-table.ts";
import type { ProcessTracker } from "../isolation/process-tracker.ts";
import type { Adopted } from "../reconciler/runner.ts";
import { type AllocationRecord, isLaunched, type Records, type TaskRecord } from "./records.ts";
import { Task } from "./task.ts";

/** One that is between its hooks has yet to complete, and its end is reported only then. */
export function describeAdopted(record: AllocationRecord): Adopted {
  const { allocation } = record;
  const isCompleting = isBetweenHooks(record);
  const status: ContainerStatus = { kind: "status", allocation, end: isCompleting ? undefined : record.end };
  if (!isLaunched(record)) return { status, stopping: true };
  const { startedAt, assigned, paused, timeLimit, lastSignal, stop } = record;
  return {
    status: { ...status, startedAt, ...assigned, paused: paused || undefined },
    timeLimit,
    lastSignal,
    stopping: isCompleting || stop !== undefined,
  };
}

/** `incarnation` is the present agent's. */
export function adoptTask(record: TaskRecord, incarnation: string, records: Records, tracker: ProcessTracker): Task {
  const { allocation, supervisor, exitCode } = record;
  // After a reboot the pids and the groups are other processes'.
  const isThisBoot = allocation.incarnation === incarnation;
  const processSet =
    supervisor.group && isThisBoot
      ? new Cgroup(supervisor.group, supervisor.pid)
      : tracker.track(isThisBoot && !isPidReused(supervisor) ? supervisor.pid : 0, supervisor.name);
  const task = new Task(record, records, processSet);
  if (!isThisBoot && exitCode === undefined) {
    task.exit = { reason: "lost", message: "its node was restarted", at: Date.now() };
  }
  task.isAnnounced = true;
  return task;
}

/** Writes a running task's record anew after its file has vanished, so that the next agent can still adopt it. */
export function rewriteRecord(task: Task, records: Records): void {
  records.amend(task.record, { ...task.record, pid: task.record.pid ?? mainProcessOf(task) });
}

/** Its supervisor's youngest child. An older one only holds a piped input open. */
function mainProcessOf({ processSet, record }: Task): number | undefined {
  const children = processSet.members().filter((pid) => processes.facts(pid)?.parent === record.supervisor.pid);
  return children.length > 0 ? Math.max(...children) : undefined;
}

function isPidReused({ pid, birth }: TaskRecord["supervisor"]): boolean {
  return (birthOf(pid) ?? birth) !== birth;
}
