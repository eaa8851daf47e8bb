/**
 * A task runtime gives a task its world: the host itself, or an image.
 *
 * It starts no process. It says which command line starts a program inside that world, and the task's supervisor forks
 * that inside the task's cgroup, as the task's user, with its directory, input, output, umask and limits. So exit codes,
 * memory limits and adoption by the next agent work alike for every runtime. What a runtime must remember is JSON in
 * the container's record. Its command line must end by becoming the program: signals go to the process that was forked.
 */
import type { Launch } from "../../protocol/container.ts";
import type { HookContext, PreparedTask, PreparingTask, TaskProcesses } from "../hooks/task-hook.ts";
import type { CompletedLaunch } from "../launch/node-environment.ts";

export interface TaskRuntime<State = unknown> {
  /** Its key in records, so it never changes. */
  readonly name: string;
  /** The first runtime that accepts a launch runs it. */
  accepts(launch: Launch): boolean;
  /**
   * Gets what the task needs, after its inputs are in place. A `NodeFault` moves the task to another node. Any other
   * error fails it, with that message.
   */
  prepare?(task: PreparingTask, context: HookContext<State>): Promise<void>;
  /** What the supervisor forks for the task's own command. It may throw as `prepare` does. */
  start(launch: CompletedLaunch, task: PreparedTask<State>): CompletedLaunch;
  /** The same for one more program in a running task. `launch` is the task's, with that program's command and variables. */
  exec(launch: CompletedLaunch, task: RunningTask<State>, step: { terminal: boolean }): CompletedLaunch;
  /** A new agent has found the container, which may be running or about to be destroyed. */
  recover?(task: PreparedTask<State>): void;
  /** Undoes `prepare`, even one that failed or was cut short, once the processes are gone. It must be safe to repeat. */
  destroy?(task: PreparedTask<State>): Promise<void>;
}

export interface RunningTask<State> extends PreparedTask<State> {
  processes: TaskProcesses;
}
