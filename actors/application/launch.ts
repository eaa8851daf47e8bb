import { indexAt } from "../../src/model/indices.ts";
import type { TaskGroupSpec } from "../../src/model/job.ts";
import type { Launch, TimeLimit } from "../../src/protocol/container.ts";
import type { ContainerRecord } from "../../src/protocol/jobs.ts";
import { type Instructions, STOP_GRACE_MS } from "./driver.ts";
import type { Job } from "./job.ts";

const SHORTEST_GRACE_MS = 1000;

interface SharedLaunch {
  launch: Launch;
  count: number;
  limitMs: number | undefined;
  restarts: number;
}

/** What runs in the containers of a job's groups. */
export class Launches {
  private readonly job: Job;
  /** By group, for as long as what they were made from stays. Links encode a launch once for all that share it. */
  private firstRuns: SharedLaunch[] | undefined;
  private laterRuns: SharedLaunch[] | undefined;

  constructor(job: Job) {
    this.job = job;
  }

  of(container: ContainerRecord, more?: Record<string, string>): Instructions {
    const { spec } = this.job.record;
    const group = spec.groups[container.group];
    if (!group) return {};
    const isOwn = more || spec.slurm || group.stdin === "piped" || (group.output ?? group.error) !== undefined;
    const launch = isOwn ? launchOf(this.job, group, container, more) : this.sharedBy(group, container);
    return { launch, index: indexAt(group.indices, container.task), attempt: container.attempt ?? 1 };
  }

  private sharedBy(group: TaskGroupSpec, container: ContainerRecord): Launch {
    const count = countOf(this.job, group, container);
    const limitMs = this.job.timeLimitOf(group);
    const restarts = restartsOf(container);
    const shared = this.sharedFor(restarts);
    const known = shared[container.group];
    if (known?.count === count && known.limitMs === limitMs && known.restarts === restarts) return known.launch;
    const launch = launchOf(this.job, group, container);
    shared[container.group] = { launch, count, limitMs, restarts };
    return launch;
  }

  /** Kept apart, since an array's first runs and its retries start in turns. */
  private sharedFor(restarts: number): SharedLaunch[] {
    if (restarts === 0) {
      this.firstRuns ??= [];
      return this.firstRuns;
    }
    this.laterRuns ??= [];
    return this.laterRuns;
  }
}

/** How often the task has run before, for whatever cause. A record of the first release knows only of retries. */
function restartsOf({ restarts, attempt = 1 }: ContainerRecord): number {
  return restarts ?? attempt - 1;
}

function countOf({ progress }: Job, group: TaskGroupSpec, container: ContainerRecord): number {
  return progress.groups[container.group]?.scaled?.count ?? group.wholeCount ?? group.count;
}

function launchOf(job: Job, group: TaskGroupSpec, container: ContainerRecord, more?: Record<string, string>): Launch {
  const { user, spec } = job.record;
  const index = indexAt(group.indices, container.task);
  // V8 adds fields to a spread object several times more slowly.
  const env: Record<string, string> = Object.assign({}, spec.env, group.env, more);
  if (spec.slurm) {
    // A job that was submitted from a restarted one has inherited its count.
    delete env.SLURM_RESTART_COUNT;
    Object.assign(env, slurmEnvironment(job, container, group.indices && index));
  }
  env.HEDDLE_JOB_ID = String(job.id);
  env.HEDDLE_RESTART_COUNT = String(restartsOf(container));
  env.HEDDLE_TASK_GROUP = group.name;
  env.HEDDLE_TASK_COUNT = String(countOf(job, group, container));
  return {
    user,
    command: group.command,
    directory: spec.directory,
    directoryRequired: spec.directoryRequired,
    umask: spec.umask,
    limits: spec.limits,
    env,
    files: group.files,
    logDirectory: group.logDirectory,
    placeholders: group.placeholders,
    stdin: group.stdin === "piped" && container.task > 0 ? undefined : group.stdin,
    output: (group.output ?? group.error) === undefined ? undefined : outputOf(job, group, container, index),
    timeLimit: timeLimitOf(job.timeLimitOf(group), group),
  };
}

/** A task has all of its time: SIGTERM comes at the limit. With a warning that names no target, the kill does. */
function timeLimitOf(limitMs: number | undefined, { warning }: TaskGroupSpec): TimeLimit | undefined {
  if (limitMs === undefined) return undefined;
  const graceMs = Math.round(Math.min(STOP_GRACE_MS, Math.max(SHORTEST_GRACE_MS, limitMs / 20)));
  if (!warning) return { ms: limitMs + graceMs, warnMs: graceMs };
  const { signal, beforeMs, target } = warning;
  if (target) return { ms: limitMs, warnMs: beforeMs, signal, target, graceMs };
  return { ms: limitMs, warnMs: Math.min(beforeMs, limitMs / 2), signal };
}

function outputOf(job: Job, group: TaskGroupSpec, container: ContainerRecord, index: number): Launch["output"] {
  const { user, spec } = job.record;
  // In Slurm each task of an array is a job, so %j tells them apart.
  const isSlurmArray = spec.slurm && group.indices !== undefined;
  const jobName = isSlurmArray ? `${job.id}_${index}` : job.id;
  const node = container.allocation.node;
  const values: Record<string, string | number> = {
    ...{ j: jobName, J: jobName, A: job.id, a: index, t: index, n: 0, s: "batch" },
    ...{ g: group.name, N: node, x: spec.name, u: user },
  };
  const expand = (pattern: string | undefined): string | undefined =>
    pattern?.replace(/%(\d?\d?)([%A-Za-z])/g, (whole, width: string, letter: string) => {
      const value = letter === "%" ? letter : (values[letter] ?? whole);
      return typeof value === "number" ? String(value).padStart(Number(width), "0") : value.replaceAll("/", "_");
    });
  const isOwn = (pattern: string | undefined): boolean =>
    pattern === undefined ||
    ((spec.groups.length === 1 || /%\d*g/.test(pattern)) &&
      (group.count === 1 || (isSlurmArray ? /%\d*[atjJ]/ : /%\d*[at]/).test(pattern)));
  // No task may wipe out what another, or an earlier run of its own, has written.
  const hasRunBefore = restartsOf(container) > 0 || job.progress.preemptions > 0;
  const append = group.appendOutput || hasRunBefore || !isOwn(group.output) || !isOwn(group.error);
  return { stdout: expand(group.output), stderr: expand(group.error ?? group.output), append };
}

function slurmEnvironment(job: Job, container: ContainerRecord, index: number | undefined): Record<string, string> {
  const id = String(job.id);
  const { allocation } = container;
  const restarts = restartsOf(container);
  return {
    SLURM_JOB_ID: id,
    SLURM_JOBID: id,
    SLURM_JOB_NAME: job.record.spec.name,
    SLURM_JOB_USER: job.record.user,
    SLURM_JOB_PARTITION: job.progress.admission.queue.split(".").at(-1) ?? "",
    SLURM_JOB_NODELIST: allocation.node,
    SLURM_NODELIST: allocation.node,
    SLURMD_NODENAME: allocation.node,
    ...(restarts > 0 && { SLURM_RESTART_COUNT: String(restarts) }),
    ...(index !== undefined && { SLURM_ARRAY_JOB_ID: id, SLURM_ARRAY_TASK_ID: String(index) }),
  };
}
