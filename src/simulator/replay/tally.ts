import { addResources, type Resources } from "../../model/resources.ts";

/** Slowdown counts a shorter job as this long, or a second's wait would swamp the mean. */
const SHORTEST_FOR_SLOWDOWN_MS = 10_000;
/** How many points a chart's series has. */
const POINTS = 240;

export interface Figures {
  completed: number;
  meanWaitSeconds: number;
  p50WaitSeconds: number;
  p95WaitSeconds: number;
  /** From its job's submission to the start of the run that finished. */
  meanTaskWaitSeconds: number;
  meanSlowdown: number;
  /** Of the whole cluster, in its busiest resource. */
  utilization: number;
  preemptions: number;
  /** Spent by runs that were stopped before their end. */
  workLostVcoreSeconds: number;
  /** Spent by runs that reached their end. */
  workVcoreSeconds: number;
}

export interface QueueFigures extends Figures {
  path: string;
  /** How long the queue had tasks waiting while it used less than its guarantee. */
  secondsBelowGuarantee: number;
}

/** Means over equal slices of the run. */
export interface Series {
  path: string;
  share: number[];
  waitingTasks: number[];
}

export function round(value: number, digits = 3): number {
  return Number.isFinite(value) ? Number(value.toFixed(digits)) : 0;
}

/** The dominant share: the largest fraction of `whole` that `used` takes in any one resource. */
function shareOf(used: Resources, whole: Resources): number {
  let share = 0;
  for (const name in used) if (whole[name]) share = Math.max(share, (used[name] ?? 0) / whole[name]);
  return share;
}

/** What happened in one queue, summed over time as it changes. */
export class QueueTally {
  readonly path: string;
  readonly waitsMs: number[] = [];
  readonly slowdowns: number[] = [];
  readonly resourceMs: Resources = {};
  preemptions = 0;
  lostVcoreMs = 0;
  doneVcoreMs = 0;
  doneTasks = 0;
  taskWaitMs = 0;
  private readonly guaranteed: Resources;
  private readonly total: Resources;
  private readonly used: Resources = {};
  private waitingTasks = 0;
  private belowGuaranteeMs = 0;
  private changedAt = 0;
  private readonly spans: [from: number, to: number, share: number, waitingTasks: number][] = [];

  constructor(path: string, guaranteed: Resources, total: Resources) {
    this.path = path;
    this.guaranteed = guaranteed;
    this.total = total;
  }

  addWaitingTasks(now: number, count: number): void {
    this.advanceTo(now);
    this.waitingTasks += count;
  }

  taskStarted(now: number, resources: Resources): void {
    this.addWaitingTasks(now, -1);
    addResources(this.used, resources);
  }

  taskEnded(now: number, resources: Resources): void {
    this.advanceTo(now);
    addResources(this.used, resources, -1);
  }

  /** Accounts for the time since the last change, during which use and demand stood still. */
  private advanceTo(now: number): void {
    const ms = now - this.changedAt;
    if (ms > 0) {
      addResources(this.resourceMs, this.used, ms);
      const isGuaranteed = Object.values(this.guaranteed).some((amount) => amount > 0);
      if (this.waitingTasks > 0 && isGuaranteed && shareOf(this.used, this.guaranteed) < 1 - 1e-9)
        this.belowGuaranteeMs += ms;
      this.spans.push([this.changedAt, now, shareOf(this.used, this.total), this.waitingTasks]);
      this.changedAt = now;
    }
  }

  completeTask(waitMs: number, vcoreMs: number): void {
    this.doneTasks++;
    this.taskWaitMs += waitMs;
    this.doneVcoreMs += vcoreMs;
  }

  completeJob(waitMs: number, responseMs: number, runMs: number): void {
    this.waitsMs.push(waitMs);
    this.slowdowns.push(Math.max(1, responseMs / Math.max(runMs, SHORTEST_FOR_SLOWDOWN_MS)));
  }

  figures(makespanMs: number): QueueFigures {
    const secondsBelowGuarantee = round(this.belowGuaranteeMs / 1000);
    return { path: this.path, ...figuresOf([this], this.total, makespanMs), secondsBelowGuarantee };
  }

  series(makespanMs: number): Series {
    const width = makespanMs / POINTS;
    const [share, waitingTasks] = [new Array<number>(POINTS).fill(0), new Array<number>(POINTS).fill(0)];
    for (const [from, to, used, waiting] of width > 0 ? this.spans : []) {
      for (let at = Math.floor(from / width); at < POINTS && at * width < to; at++) {
        const part = (Math.min(to, (at + 1) * width) - Math.max(from, at * width)) / width;
        share[at] = (share[at] ?? 0) + used * part;
        waitingTasks[at] = (waitingTasks[at] ?? 0) + waiting * part;
      }
    }
    return { path: this.path, share, waitingTasks };
  }
}

export function figuresOf(tallies: QueueTally[], total: Resources, makespanMs: number): Figures {
  const waits = tallies.flatMap((tally) => tally.waitsMs).sort((a, b) => a - b);
  const sum = (values: number[]): number => values.reduce((all, value) => all + value, 0);
  const percentile = (part: number): number => round((waits[Math.ceil(part * waits.length) - 1] ?? 0) / 1000);
  const resourceMs = tallies.reduce<Resources>((all, tally) => addResources(all, tally.resourceMs), {});
  return {
    completed: waits.length,
    meanWaitSeconds: round(sum(waits) / waits.length / 1000),
    p50WaitSeconds: percentile(0.5),
    p95WaitSeconds: percentile(0.95),
    meanTaskWaitSeconds: round(
      sum(tallies.map((tally) => tally.taskWaitMs)) / sum(tallies.map((tally) => tally.doneTasks)) / 1000,
    ),
    meanSlowdown: round(sum(tallies.flatMap((tally) => tally.slowdowns)) / waits.length),
    utilization: round(shareOf(resourceMs, total) / makespanMs, 5),
    preemptions: sum(tallies.map((tally) => tally.preemptions)),
    workLostVcoreSeconds: round(sum(tallies.map((tally) => tally.lostVcoreMs)) / 1000),
    workVcoreSeconds: round(sum(tallies.map((tally) => tally.doneVcoreMs)) / 1000),
  };
}
