/**
 * The operator's prolog and epilog: one hook, so that an epilog follows every prolog that began.
 *
 * They run as the agent's user, outside the task's cgroup. A job's owner must not be able to steer them, so they get
 * only facts that the cluster has checked or the node has chosen, and nothing of the job's environment. A failure of
 * either suspends the node. Neither is tried without a job to see whether it works again, since a script that removes
 * `/scratch/$HEDDLE_JOB_ID` must never run with that empty; the node takes work again after a time instead.
 */
import { formatDuration } from "../../model/duration.ts";
import type { ContainerId } from "../../model/ids.ts";
import { birthOf, signal } from "../../runtime/processes.ts";
import { CertainNodeFault } from "../host/node-fault.ts";
import type { Settings } from "../host/settings.ts";
import { attempt } from "../host/system.ts";
import type { HookRecord } from "./hook-sequence.ts";
import { runScript, type Script } from "./run-script.ts";
import type { HookContext, PreparedTask, PreparingTask, TaskHook, TaskPlace } from "./task-hook.ts";

/** A suspension doubles with each failure in a row, this many times. */
const MOST_DOUBLINGS = 4;

type Kind = "prolog" | "epilog";

interface ScriptsState {
  user: string;
  /** For an agent that has none, such as the one that stops the tasks of `heddle up`. */
  epilog?: Script;
  /** The script that was started last. It leads a process group. */
  process?: { pid: number; birth?: string };
}

export interface NodeScriptsParts {
  settings: Settings;
  incarnation: string;
  /** A free path, for a script's output. */
  outputOf(id: ContainerId): string;
  /** The node is unhealthy for this long. */
  suspend(cause: string, ms: number): void;
}

export class NodeScripts implements TaskHook<ScriptsState> {
  readonly name = "scripts";
  private readonly parts: NodeScriptsParts;
  private readonly failuresInARow: Record<Kind, number> = { prolog: 0, epilog: 0 };
  private suspendedUntil = 0;

  constructor(parts: NodeScriptsParts) {
    this.parts = parts;
  }

  appliesTo(): boolean {
    const { prolog, epilog } = this.parts.settings;
    return prolog !== undefined || epilog !== undefined;
  }

  async prepare(task: PreparingTask, context: HookContext<ScriptsState>): Promise<void> {
    const state = { user: task.launch.user, epilog: this.script("epilog") };
    context.remember(state);
    const prolog = this.script("prolog");
    const failure = prolog && (await this.run("prolog", prolog, { ...task, state }, context));
    if (failure) throw new CertainNodeFault(`its prolog ${failure}`);
  }

  /** A script that has outlived its agent must not overlap with the epilog that this agent will run. */
  recover({ allocation, state }: PreparedTask<ScriptsState>): void {
    const { pid = 0, birth } = state?.process ?? {};
    const isThisBoot = allocation.incarnation === this.parts.incarnation;
    if (isThisBoot && birth !== undefined && birthOf(pid) === birth) signal(-pid, "SIGKILL");
  }

  async complete(
    task: PreparedTask<ScriptsState>,
    context: HookContext<ScriptsState>,
    { end }: HookRecord,
  ): Promise<void> {
    const { state } = task;
    const epilog = this.script("epilog") ?? state?.epilog;
    // Without a state, the agent died before the prolog could begin.
    if (!state || !epilog) return;
    const outcome = { HEDDLE_END_REASON: end?.reason ?? "", HEDDLE_EXIT_CODE: String(end?.exitCode ?? "") };
    // A full disk must not keep the script from running that may free it.
    const remember = (changed: ScriptsState): boolean => attempt(() => context.remember(changed));
    await this.run("epilog", epilog, { ...task, state }, { ...context, remember }, outcome);
  }

  private script(kind: Kind): Script | undefined {
    const { settings } = this.parts;
    const command = settings[kind];
    return command === undefined ? undefined : { command, timeoutMs: settings[`${kind}TimeoutMs`] };
  }

  /** Returns how it has failed, if it has. One that was cancelled has not. */
  private async run(
    kind: Kind,
    script: Script,
    task: TaskPlace & { state: ScriptsState },
    context: HookContext<ScriptsState>,
    outcome = {},
  ): Promise<string | undefined> {
    const { allocation, state } = task;
    context.progress(`running the node's ${kind}`);
    const failure = await runScript(script, {
      env: { ...factsOf(task, state.user), ...outcome, HEDDLE_SCRIPT: kind },
      outputPath: this.parts.outputOf(allocation.id),
      abort: context.signal,
      started: (pid) => context.remember({ ...state, process: { pid, birth: birthOf(pid) } }),
    });
    if (context.signal.aborted) return undefined;
    if (failure) this.suspend(kind, `its ${kind} for job ${allocation.job} ${failure}`);
    else this.failuresInARow[kind] = 0;
    return failure;
  }

  /** Failures during a suspension are of tasks that began before it, and count with the one that caused it. */
  private suspend(kind: Kind, cause: string): void {
    if (performance.now() < this.suspendedUntil) return;
    const ms = this.parts.settings.scriptBackoffMs * 2 ** Math.min(this.failuresInARow[kind]++, MOST_DOUBLINGS);
    this.suspendedUntil = performance.now() + ms;
    this.parts.suspend(
      `${cause}; it takes work again ${formatDuration(ms)} after that, or when its agent is restarted`,
      ms,
    );
  }
}

function factsOf({ allocation, work, gpus, account }: TaskPlace, user: string): Record<string, string> {
  return {
    HEDDLE_NODE: allocation.node,
    HEDDLE_JOB_ID: String(allocation.job),
    HEDDLE_CONTAINER_ID: String(allocation.id),
    HEDDLE_JOB_USER: user,
    HEDDLE_JOB_UID: String(account?.uid ?? process.getuid?.()),
    HEDDLE_JOB_GID: String(account?.gid ?? process.getgid?.()),
    HEDDLE_WORK_DIR: work,
    HEDDLE_MEMORY_MIB: String(allocation.resources.memory ?? 0),
    HEDDLE_VCORES: String(allocation.resources.vcores ?? 0),
    HEDDLE_GPUS: gpus.join(","),
  };
}
