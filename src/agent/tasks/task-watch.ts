/**
 * Looks after the running tasks, with timers that all of them share. None runs while there is no task.
 *
 * A *pass* calls `enforce` on the tasks that have something to do, and repeats with a back-off until they have not. A
 * *sample* measures every task, and kills one that is over its memory. An *announcement* reports the start of the tasks
 * that have lasted some milliseconds; a shorter one is reported only once, at its end.
 */
import { statSync } from "node:fs";
import type { ContainerId } from "../../model/ids.ts";
import type { LiveUse } from "../../protocol/nodes.ts";
import { birthOf, signal } from "../../runtime/processes.ts";
import type { ProcessTracker } from "../isolation/process-tracker.ts";
import type { Records } from "./records.ts";
import type { MemoryRules, Task } from "./task.ts";

/** A task that ends sooner is reported once, with its start and its end together. */
const ANNOUNCE_MS = 20;
/** How long a running task is watched for a notice about its start. A later one is found at its end. */
const NOTICE_MS = 30_000;
const SAMPLE_MS = 250;
/** With very many tasks, each is measured less often. */
const SAMPLE_MS_A_TASK = 4;
/** What must be tried again, as a kill whose victim is still dying, is tried quickly at first. */
const RETRY_MS = { first: 2, slowest: 100 };

export interface WatchOwner {
  rulesOf(task: Task): MemoryRules;
  announce(task: Task): void;
  /** It has exited, and its processes are gone. */
  finish(task: Task): void;
  measured(uses: ReadonlyMap<ContainerId, LiveUse>): void;
}

export class TaskWatch {
  readonly tasks = new Map<ContainerId, Task>();
  private readonly owner: WatchOwner;
  private readonly tracker: ProcessTracker;
  private readonly records: Records;
  private readonly urgent = new Set<Task>();
  private readonly killTimers = new Map<Task, NodeJS.Timeout>();
  private readonly timers: Partial<Record<"announce" | "sample" | "retry", NodeJS.Timeout>> = {};
  private isPassRequested = false;
  private retryMs = RETRY_MS.first;

  constructor(owner: WatchOwner, tracker: ProcessTracker, records: Records) {
    this.owner = owner;
    this.tracker = tracker;
    this.records = records;
  }

  add(task: Task): void {
    this.tasks.set(task.record.allocation.id, task);
    this.timers.announce ??= setTimeout(() => this.announce(), ANNOUNCE_MS);
    this.timers.sample ??= setTimeout(() => this.sample(), SAMPLE_MS);
  }

  /** Something about the task has changed. */
  attend(task: Task): void {
    const { stop } = task.record;
    this.urgent.add(task);
    if (stop && stop.killAt > Date.now()) {
      clearTimeout(this.killTimers.get(task));
      const waitMs = Math.min(stop.killAt - Date.now() + 1, 2 ** 30);
      this.killTimers.set(
        task,
        setTimeout(() => this.attend(task), waitMs),
      );
    }
    this.retryMs = RETRY_MS.first;
    if (this.isPassRequested) return;
    this.isPassRequested = true;
    setImmediate(() => this.pass());
  }

  /** For a task whose supervisor cannot tell this agent: its record is read instead. */
  inspect(task: Task): void {
    const { allocation, supervisor } = task.record;
    // Looked at first, since it may write its code and go between the two looks.
    const isAlive = supervisor.birth !== undefined && birthOf(supervisor.pid) === supervisor.birth;
    // See `Supervisor.resume`.
    if (isAlive) signal(supervisor.pid, "SIGCONT");
    task.refresh();
    const { exitCode } = task.record;
    if (exitCode !== undefined) {
      const at = statSync(this.records.path(allocation.id), { throwIfNoEntry: false })?.mtimeMs ?? Date.now();
      task.exit ??= { reason: "exited", exitCode, at: Math.max(task.record.startedAt, Math.round(at)) };
    } else if (!isAlive) task.exit ??= { reason: "lost", message: "its supervisor was killed", at: Date.now() };
    if (task.isUrgent || task.record.stop) this.attend(task);
  }

  close(): void {
    for (const timer of [...Object.values(this.timers), ...this.killTimers.values()]) clearTimeout(timer);
    this.tasks.clear();
    this.urgent.clear();
  }

  private pass(): void {
    this.isPassRequested = false;
    if (this.urgent.size > 0) this.tracker.scan();
    for (const task of [...this.urgent]) {
      if (this.tasks.get(task.record.allocation.id) !== task) this.urgent.delete(task);
      else if (task.enforce()) this.finish(task);
      else if (!task.isUrgent) this.urgent.delete(task);
    }
    if (this.urgent.size === 0) return;
    clearTimeout(this.timers.retry);
    this.timers.retry = setTimeout(() => this.pass(), this.retryMs);
    this.retryMs = Math.min(this.retryMs * 2, RETRY_MS.slowest);
  }

  private finish(task: Task): void {
    clearTimeout(this.killTimers.get(task));
    this.killTimers.delete(task);
    this.urgent.delete(task);
    this.tasks.delete(task.record.allocation.id);
    task.takeNotice();
    this.owner.finish(task);
    if (this.tasks.size === 0) this.owner.measured(new Map());
  }

  private announce(): void {
    const young = Date.now() - ANNOUNCE_MS / 2;
    const unannounced = [...this.tasks.values()].filter(({ isAnnounced }) => !isAnnounced);
    const areYoung = unannounced.some(({ record }) => record.startedAt > young);
    this.timers.announce = areYoung ? setTimeout(() => this.announce(), ANNOUNCE_MS) : undefined;
    for (const task of unannounced) if (task.record.startedAt <= young) this.owner.announce(task);
  }

  private sample(): void {
    const uses = new Map<ContainerId, LiveUse>();
    const young = Date.now() - SAMPLE_MS / 2;
    const starting = Date.now() - NOTICE_MS;
    this.tracker.scan();
    for (const [id, task] of this.tasks) {
      if (task.supervisor) task.supervisor.resume();
      else this.inspect(task);
      if (task.exit || task.record.startedAt > young) continue;
      if (task.record.startedAt > starting && task.takeNotice()) this.owner.announce(task);
      const message = task.measure(this.owner.rulesOf(task));
      if (task.use) uses.set(id, task.use);
      if (message === undefined) continue;
      task.stop({ reason: "memory", graceMs: 0, message });
      this.attend(task);
    }
    const nextMs = Math.max(SAMPLE_MS, this.tasks.size * SAMPLE_MS_A_TASK);
    this.timers.sample = this.tasks.size > 0 ? setTimeout(() => this.sample(), nextMs) : undefined;
    this.owner.measured(uses);
  }
}
