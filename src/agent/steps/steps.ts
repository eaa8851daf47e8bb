/**
 * The rules for *steps*: further programs that start and end inside a container's allocation, beside its task, without
 * the scheduler or a journal.
 *
 * A step's caller chooses its id, and the id is on record before the step starts. So a request that is repeated, even
 * to the next agent, starts nothing twice. The ids go with the container, and from then on any request is refused,
 * since a step starts only while its task runs. A step's processes count as the task's, so they are killed with it,
 * before its resources are freed. A step belongs to its caller: when that is gone, or the agent that joined the two,
 * the step is hung up. There is no I/O here, so simulations run this same code.
 */
import { HeddleError } from "../../model/errors.ts";
import type { ContainerId } from "../../model/ids.ts";
import type { Clock } from "../../runtime/ports.ts";

/** Between the SIGHUP of a step that has lost its caller, and its SIGKILL. */
export const HANG_UP_GRACE_MS = 5000;

export interface StepAddress {
  container: ContainerId;
  /** Unique within the container. */
  id: string;
}

/** `absent` is also a task that is still being prepared, or whose own program has exited. */
export type TaskCondition = "running" | "paused" | "stopping" | "absent";

/** The machine under the steps: real processes, or simulated ones. What it records outlives the agent. */
export interface StepRunner<Request extends StepAddress, Started> {
  conditionOf(container: ContainerId): TaskCondition;
  isRecorded(step: StepAddress): boolean;
  /** It throws if that cannot be written. */
  record(step: StepAddress): void;
  start(request: Request): Started;
  /** It does nothing to a step that has exited. */
  signal(step: StepAddress, name: string): void;
  /** The steps that earlier agents started in the running tasks. */
  leftBehind(): StepAddress[];
}

const REFUSALS: Record<Exclude<TaskCondition, "running">, string> = {
  paused: "the task is paused while a guaranteed task has its cores; try again when it goes on",
  stopping: "the task is being stopped, so nothing more can start in it",
  absent: "the task is not running on its node: it has just ended, or is still being prepared",
};

export class Steps<Request extends StepAddress, Started> {
  private readonly clock: Clock;
  private readonly runner: StepRunner<Request, Started>;

  constructor(clock: Clock, runner: StepRunner<Request, Started>) {
    this.clock = clock;
    this.runner = runner;
  }

  /** A refusal is thrown as a HeddleError. */
  start(request: Request): Started {
    const condition = this.runner.conditionOf(request.container);
    if (condition !== "running") throw new HeddleError("conflict", REFUSALS[condition]);
    if (this.runner.isRecorded(request)) {
      throw new HeddleError("conflict", "the command was started by an earlier request, and is not started again");
    }
    this.runner.record(request);
    return this.runner.start(request);
  }

  signal(step: StepAddress, name: string): void {
    this.runner.signal(step, name);
  }

  /** Ends a step whose caller is gone. */
  hangUp(step: StepAddress): void {
    this.runner.signal(step, "SIGHUP");
    this.clock.after(HANG_UP_GRACE_MS, () => this.runner.signal(step, "SIGKILL"));
  }

  /** For a new agent. The input and output of the steps that it finds passed through the one before it. */
  recover(): void {
    for (const step of this.runner.leftBehind()) this.hangUp(step);
  }
}
