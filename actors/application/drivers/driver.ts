import { formatDuration } from "../../../src/model/duration.ts";
import { type Refusal, refusal } from "../../../src/model/errors.ts";
import type { JobId, NodeName } from "../../../src/model/ids.ts";
import type { JobState } from "../../../src/model/job.ts";
import type { Reason } from "../../../src/model/reasons.ts";
import type { ContainerStatus } from "../../../src/protocol/container.ts";
import type { ContainerRecord, Halt, JobRecord, JobView, ProgressRecord } from "../../../src/protocol/jobs.ts";
import type { Grant, Reclaim } from "../../../src/protocol/scheduler.ts";
import type { AskSpec } from "../../../src/protocol/scheduling-terms.ts";
import type { Launches } from "../launch/launches.ts";
import type { Avoidance } from "../state/avoidance.ts";
import type { ContainerOwner, Containers } from "../state/containers.ts";
import type { ProgressFor } from "../state/job-store.ts";
import type { JobTimers } from "../state/job-timers.ts";
import type { Parts } from "../state/parts.ts";
import type { AskShape, QueueTerms } from "../state/queue-terms.ts";
import type { Timeline } from "../state/timeline.ts";

/** What a driver may use of its job. The fields of the progress that it may change are its own. */
export interface DriverContext {
  readonly id: JobId;
  readonly now: number;
  readonly record: JobRecord;
  readonly progress: ProgressFor<
    "groups" | "gang" | "failure" | "cancellation" | "preemptions" | "retries" | "restarts",
    "halt"
  >;
  readonly containers: Containers;
  readonly terms: Omit<QueueTerms, "admit" | "recordDeparture">;
  readonly launches: Launches;
  readonly avoidance: Avoidance;
  readonly timers: JobTimers;
  readonly timeline: Timeline;
  readonly parts: Parts;
  /** Saves the progress. */
  save(): void;
  /** Notes that the job has started, unless it has before. */
  start(): void;
  /** Ends the job early. It is over once its containers are. The first cause stands. */
  halt(halt: Halt, reason?: "cancelled" | "time-limit" | "released"): void;
}

/** How many containers of one shape a driver wants. */
export interface Want {
  /** Grants name it. */
  id: number;
  count: number;
  /** The same object for as long as it is unchanged, so that wants are cheap to compare. */
  shape: AskShape & { rank?: number };
}

/** Tasks as their user names them. What is left out matches all. */
export interface TaskSelector {
  group?: string;
  /** The task's index. */
  task?: number;
}

export type Ending = Pick<JobView, "state" | "exitCode" | "message">;

/**
 * What is particular to a kind of job: independent tasks, a gang, or a master. A driver says what it wants and what each
 * event means for that. It never tells the scheduler anything: the job compares its wants at the end of each turn.
 */
export interface Driver extends ContainerOwner {
  /** Whether it will want no more containers. */
  readonly isSpent: boolean;
  /** Sets its timers, at the job's start and after a takeover. */
  resume(): void;
  /** The end of a turn. */
  settle(): void;
  /** The job is ending early: give up all that has no container. */
  halt(): void;
  /** The job is over: erase what the driver has saved under keys of its own, and say how the job ended. */
  close(): Ending;

  // What it wants.
  wants(): Want[];
  askFor(want: Want): AskSpec;
  /** Nodes that it must not get. The same array for as long as it is unchanged. */
  readonly blocklist: NodeName[] | undefined;
  /** Nodes that it should get only if no other will do. */
  avoidedNodes(): NodeName[] | undefined;

  // What happens to its containers, up to `ended`.
  /** Returns false to decline the grant. */
  accept(grant: Grant): boolean;
  /** The node's report of a container that has not ended. */
  observe?(container: ContainerRecord, status: ContainerStatus): void;
  resized?(container: ContainerRecord): void;
  /** The reclaim is saved on the container already. */
  reclaimed(container: ContainerRecord, reclaim: Reclaim): void;
  /** The scheduler no longer needs a container that it had reclaimed. A driver that has stopped it can do nothing. */
  reprieved?(container: ContainerRecord): void;

  // What the job's owner asks for. A refused call changes nothing.
  /** Sets the counts of groups, by their names. */
  scale(counts: Record<string, number>): Refusal | undefined;
  /** Ends one task for good, whether it waits or runs. */
  cancelTask(selector: TaskSelector & { task: number }, user: string): Refusal | undefined;
  /** Stops running tasks so that they run again, at no cost in retries. */
  requeue(selector: TaskSelector, user: string): Refusal | undefined;

  // What is shown of it.
  /** Whether the job counts as running. */
  readonly isRunning: boolean;
  /** Whether a hold keeps anything from starting. */
  readonly hasWorkToStart: boolean;
  tasks(): Record<JobState, number>;
  stateOfTask(selector: Required<TaskSelector>): JobState | undefined;
  /** The name of each want, by its id. */
  askNames(): Map<number, string>;
  groupViews?(failures: "first" | "all"): JobView["groups"];
  masterView?(): JobView["master"];
  waiting(): Reason[];
}

/** How a job ends that was halted, or else has run all its tasks. */
export function endingOf(halt: Halt | undefined, failure: ProgressRecord["failure"]): Ending {
  if (halt) return { ...halt, exitCode: failure?.exitCode ?? halt.exitCode };
  return failure ? { state: "failed", ...failure } : { state: "succeeded", exitCode: 0, message: undefined };
}

/** The refusals of a driver whose tasks cannot be changed one by one. `cause` says why not. */
export function wholeJobOnly(id: JobId, cause: string): Record<"scale" | "cancelTask" | "requeue", Refusal> {
  return {
    scale: refusal("invalid", "the size of a gang, or of a job with a master, cannot be set"),
    cancelTask: refusal(
      "invalid",
      `job ${id} ${cause}, so one task cannot be cancelled; heddle cancel ${id} cancels it all`,
    ),
    requeue: refusal(
      "invalid",
      `job ${id} ${cause}, so a part of it cannot be requeued; heddle requeue ${id} requeues it all`,
    ),
  };
}

/** For a requeue whose `chosen` containers are all being stopped, or are none. */
export function nothingToRequeue(id: JobId, chosen: ContainerRecord[]): Refusal {
  const cause = chosen.length > 0 ? "it is being stopped already" : "nothing of it runs";
  return refusal("conflict", `job ${id} has nothing to requeue: ${cause}`);
}

/** As in "it runs again in 2s". Empty without a delay. */
export function inWords(delayMs: number): string {
  return delayMs > 0 ? ` in ${formatDuration(delayMs)}` : "";
}
