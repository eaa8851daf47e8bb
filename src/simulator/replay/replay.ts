// Replays a trace through the production actors, and sums up what happened in each queue.
//
// Jobs are submitted at their recorded times on a virtual clock, which jumps from one event to the next. So the cost
// follows the number of tasks, not the time that they span, and the same input gives the same result. The simulated
// nodes call back when a task starts or ends, and each call updates its queue's tally.
//
// Every record ends as completed or as skipped with a reason. A job that could never start is skipped before it is
// submitted, so that it delays no other.

import { isRefusal, type Refusal } from "../../model/errors.ts";
import type { JobId } from "../../model/ids.ts";
import { childrenByParent } from "../../model/queue-config.ts";
import { addResources, type Resources, shortResource } from "../../model/resources.ts";
import { countReason, type Trace, type TraceJob } from "../../model/trace.ts";
import type { Allocation, EndReason, Launch } from "../../protocol/container.ts";
import type { Finished } from "../../protocol/jobs.ts";
import { DirectCluster, type Observer, type Setup } from "./direct-cluster.ts";
import { FeasibilityCheck } from "./feasibility.ts";
import { type Figures, figuresOf, type QueueFigures, QueueTally, round, type Series } from "./tally.ts";

/** With nothing running and nothing left to come, what still waits after this long never starts. */
const STALL_MS = 3_600_000;

export interface Outcome extends Figures {
  /** Every record: those completed and those skipped. */
  jobs: number;
  skipped: number;
  skippedReasons: Record<string, number>;
  nodes: number;
  /** From the first submission to the last end. */
  makespanSeconds: number;
  queues: QueueFigures[];
  series: Series[];
}

/** A job that its queue has accepted, and that has not ended. */
interface ActiveJob {
  job: TraceJob;
  tally: QueueTally;
  submittedAt: number;
  startedAt?: number;
  tasksLeft: number;
}

/** Runs a trace through the production actors. `progress` hears how many of its jobs have ended or been skipped. */
export function replay(trace: Trace, setup: Setup, progress: (endedJobs: number) => void = () => {}): Outcome {
  return new Replay(trace, setup).run(progress);
}

class Replay implements Observer {
  private readonly cluster: DirectCluster;
  private readonly feasibility: FeasibilityCheck;
  private readonly setup: Setup;
  private readonly jobs: TraceJob[];
  private readonly unusableRecords: number;
  private readonly skipped: Map<string, number>;
  private readonly total: Resources = {};
  private readonly leaves: string[];
  private readonly autoCreatesQueues: boolean;
  private readonly activeJobs = new Map<JobId, ActiveJob>();
  private readonly tallies = new Map<string, QueueTally>();
  /** By user group: the queue for jobs that neither the trace nor the placement rules give one. */
  private readonly fallbackQueues = new Map<string, string>();
  private submittedJobs = 0;
  private endedJobs = 0;
  private runningTasks = 0;
  private lastEventAt = 0;
  private lastEndAt = 0;

  constructor(trace: Trace, setup: Setup) {
    this.setup = setup;
    this.cluster = new DirectCluster(setup, this);
    this.feasibility = new FeasibilityCheck(setup);
    this.jobs = trace.jobs.toSorted((a, b) => a.submitMs - b.submitMs);
    this.skipped = new Map(trace.skipped);
    this.unusableRecords = [...trace.skipped.values()].reduce((sum, count) => sum + count, 0);
    const parents = childrenByParent(setup.config.queues);
    this.leaves = setup.config.queues.map(({ path }) => path).filter((path) => !parents.has(path));
    this.autoCreatesQueues = setup.config.queues.some(({ autoCreate }) => autoCreate !== undefined);
    for (const { capacity } of setup.nodes) addResources(this.total, this.counted(capacity));
  }

  run(progress: (endedJobs: number) => void): Outcome {
    const { cluster, jobs } = this;
    const { clock } = cluster;
    this.submitNext();
    const isStalled = (): boolean =>
      this.submittedJobs === jobs.length && this.runningTasks === 0 && clock.now() - this.lastEventAt > STALL_MS;
    for (let isAlive = true; isAlive && this.endedJobs < jobs.length && !isStalled(); progress(this.endedJobs)) {
      const goal = Math.min(jobs.length, this.endedJobs + Math.ceil(jobs.length / 100));
      isAlive = clock.run(Number.POSITIVE_INFINITY, () => this.endedJobs >= goal || isStalled());
    }
    for (const id of this.activeJobs.keys()) this.skip(`it never got its room (${cluster.whyWaiting(id)})`);
    return this.outcome();
  }

  durationMs({ env }: Launch): number {
    const durations =
      this.activeJobs.get(Number(env.HEDDLE_JOB_ID))?.job.groups[Number(env.HEDDLE_TASK_GROUP?.slice(1))]
        ?.durationsMs ?? [];
    return durations[Number(env.HEDDLE_TASK_INDEX) % durations.length] ?? 0;
  }

  started({ job, resources }: Allocation): void {
    const now = this.cluster.clock.now();
    const active = this.activeJobs.get(job);
    this.runningTasks++;
    if (active) active.startedAt ??= now;
    active?.tally.taskStarted(now, resources);
  }

  ended({ job, resources }: Allocation, startedAt: number, reason: EndReason): void {
    const now = this.cluster.clock.now();
    const active = this.activeJobs.get(job);
    this.runningTasks--;
    this.lastEventAt = now;
    this.lastEndAt = now;
    if (!active) return;
    const { tally } = active;
    const vcoreMs = (resources.vcores ?? 0) * (now - startedAt);
    tally.taskEnded(now, resources);
    if (reason !== "exited") tally.addWaitingTasks(now, 1);
    if (reason === "preempted") tally.preemptions++;
    if (reason !== "exited") tally.lostVcoreMs += vcoreMs;
    else {
      active.tasksLeft--;
      tally.completeTask(startedAt - active.submittedAt, vcoreMs);
    }
  }

  archived(entry: Finished): void {
    const active = entry.kind === "job" && this.activeJobs.get(entry.job.id);
    if (!active) return;
    const now = this.cluster.clock.now();
    const { job, tally, submittedAt, startedAt = now } = active;
    this.activeJobs.delete(entry.job.id);
    this.endedJobs++;
    // A gang that was stopped runs its finished members again, so this can be below zero.
    tally.addWaitingTasks(now, -active.tasksLeft);
    const runMs = job.groups.flatMap(({ durationsMs }) => durationsMs).reduce((most, ms) => Math.max(most, ms), 0);
    if (entry.job.state === "succeeded") tally.completeJob(startedAt - submittedAt, now - submittedAt, runMs);
    else countReason(this.skipped, "a limit of its queue ended it");
  }

  /** Schedules the next submission only, so that the clock never holds the whole trace. */
  private submitNext(): void {
    const { jobs, cluster } = this;
    const job = jobs[this.submittedJobs];
    if (!job) return;
    cluster.clock.after(job.submitMs - (jobs[0]?.submitMs ?? 0) - cluster.clock.now(), () => {
      this.submittedJobs++;
      this.lastEventAt = cluster.clock.now();
      if (this.canEverFit(job)) this.submit(job, this.queueFor(job));
      else this.skip("it is larger than the cluster");
      this.submitNext();
    });
  }

  /** The queue file being tried may have moved a recorded queue to another parent. */
  private queueFor({ queue, queueHints = [] }: TraceJob): string | undefined {
    if (this.leaves.length === 1 && !this.autoCreatesQueues) return this.leaves[0];
    if (queue === undefined)
      return queueHints.map((name) => this.leavesNamed(name)).find(({ length }) => length === 1)?.[0];
    if (this.autoCreatesQueues) return queue;
    const name = queue.slice(queue.lastIndexOf(".") + 1);
    const namesakes = this.leavesNamed(name);
    if (namesakes.length === 0 && name === "default") return undefined;
    return namesakes.length === 1 ? namesakes[0] : queue;
  }

  private leavesNamed(name: string): string[] {
    return this.leaves.filter((path) => path.endsWith(`.${name}`));
  }

  private submit(job: TraceJob, queue: string | undefined): void {
    const obstacle = this.feasibility.obstacleTo(job, queue);
    if (obstacle !== undefined) {
      this.skip(`it could not start even on the empty cluster (${obstacle})`);
      return;
    }
    this.cluster.submit(job, queue, (answer) =>
      this.cluster.clock.soon(() =>
        isRefusal(answer) ? this.refused(job, queue, answer) : this.accepted(job, answer.id),
      ),
    );
  }

  /** A job that named no queue is tried again in a fallback queue. Any other refusal skips it. */
  private refused(job: TraceJob, queue: string | undefined, { message }: Refusal): void {
    if (queue !== undefined) this.skip(`refused: ${message.replace(/\b\d+(\.\d+)?/g, "N")}`);
    else {
      const group = job.userGroup ?? job.user;
      const fallback =
        this.fallbackQueues.get(group) ?? this.leaves[this.fallbackQueues.size % this.leaves.length] ?? "";
      this.fallbackQueues.set(group, fallback);
      this.submit(job, fallback);
    }
  }

  private accepted(job: TraceJob, id: JobId): void {
    this.cluster.call("jobs-0", "job.get", { id }, (answer) => {
      if (isRefusal(answer) || !answer.job) return;
      const { queue, submittedAt } = answer.job;
      const tasksLeft = job.groups.reduce((sum, { count }) => sum + count, 0);
      const tally = this.tallyOf(queue);
      tally.addWaitingTasks(submittedAt, tasksLeft);
      this.activeJobs.set(id, { job, tally, submittedAt, tasksLeft });
    });
  }

  private tallyOf(path: string): QueueTally {
    const known = this.tallies.get(path);
    if (known) return known;
    const guaranteed: Resources = {};
    this.cluster.call("scheduler", "scheduler.queues", {}, (answer) => {
      if (!isRefusal(answer))
        Object.assign(guaranteed, this.counted(answer.queues.find((queue) => queue.path === path)?.guaranteed ?? {}));
    });
    const tally = new QueueTally(path, guaranteed, this.total);
    this.tallies.set(path, tally);
    return tally;
  }

  /** The resources that the scheduler counts: with the memory calculator, vcores limit nothing. */
  private counted(resources: Resources): Resources {
    return this.setup.config.calculator === "memory" ? { ...resources, vcores: 0 } : resources;
  }

  private canEverFit({ groups, gang }: TraceJob): boolean {
    const together = groups.reduce<Resources>((sum, { resources, count }) => addResources(sum, resources, count), {});
    const fitsANode = ({ resources }: { resources: Resources }): boolean =>
      this.setup.nodes.some(({ capacity }) => !shortResource(this.counted(resources), capacity));
    return groups.every(fitsANode) && !(gang && shortResource(this.counted(together), this.total));
  }

  private skip(reason: string): void {
    this.endedJobs++;
    countReason(this.skipped, reason);
  }

  private outcome(): Outcome {
    const makespanMs = this.lastEndAt;
    const tallies = [...this.tallies.values()].sort((a, b) => (a.path < b.path ? -1 : 1));
    const figures = figuresOf(tallies, this.total, makespanMs);
    const jobs = this.jobs.length + this.unusableRecords;
    return {
      jobs,
      skipped: jobs - figures.completed,
      makespanSeconds: round(makespanMs / 1000),
      ...figures,
      nodes: this.setup.nodes.length,
      skippedReasons: Object.fromEntries(this.skipped),
      queues: tallies.map((tally) => tally.figures(makespanMs)),
      series: tallies.map((tally) => tally.series(makespanMs)),
    };
  }
}
