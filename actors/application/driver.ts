import { formatDuration } from "../../src/model/duration.ts";
import type { JobState } from "../../src/model/job.ts";
import type { Reason } from "../../src/model/reasons.ts";
import type { ContainerEnd, RunOrder } from "../../src/protocol/container.ts";
import type { ContainerRecord } from "../../src/protocol/jobs.ts";
import type { Grant, Reclaim } from "../../src/protocol/scheduler.ts";
import type { AskSpec } from "../../src/protocol/scheduling-terms.ts";

export const STOP_GRACE_MS = 5000;

export type Instructions = Pick<RunOrder, "launch" | "index" | "attempt" | "ports">;

/** What is particular to a kind of job: independent tasks, a gang, or a master. The containers' lifecycle is shared. */
export interface Driver {
  /** Whether it will want no more containers. */
  readonly isSpent: boolean;
  /** Sets its timers, at the job's start and after a takeover. */
  resume(): void;
  asks(): AskSpec[];
  /** Returns false to decline the grant. */
  accept(grant: Grant): boolean;
  /** What the container's node is to do with it. */
  instructions(container: ContainerRecord): Instructions;
  /** The reclaim is saved on the container already. */
  reclaimed(container: ContainerRecord, reclaim: Reclaim): void;
  ended(container: ContainerRecord, end: ContainerEnd): void;
  /** The job is ending early: give up all that has no container. */
  halt(): void;
  /** The end of a turn. */
  settle(): void;
  tasks(): Record<JobState, number>;
  waiting(): Reason[];
}

/** As in "it runs again in 2s". Empty without a delay. */
export function inWords(delayMs: number): string {
  return delayMs > 0 ? ` in ${formatDuration(delayMs)}` : "";
}

export function causeOf({ reason, message, exitCode }: ContainerEnd): string {
  return message ?? (reason === "exited" ? `exit code ${exitCode}` : reason);
}
