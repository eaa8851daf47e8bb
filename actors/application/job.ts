import { normalise } from "../../src/model/allocation.ts";
import { type ContainerId, type JobId, stableHash } from "../../src/model/ids.ts";
import type { TaskGroupSpec } from "../../src/model/job.ts";
import type { JobEvent } from "../../src/protocol/job-views.ts";
import type { Halt, JobRecord, ProgressRecord } from "../../src/protocol/jobs.ts";
import type { AskSpec } from "../../src/protocol/scheduling-terms.ts";
import type { Effects } from "../../src/runtime/actor.ts";
import { Avoidance } from "./avoidance.ts";
import { Containers } from "./containers.ts";
import { type Driver, STOP_GRACE_MS } from "./driver.ts";
import { Launches } from "./launch.ts";
import { Parts } from "./parts.ts";
import { Timeline } from "./timeline.ts";

export interface SavedJob {
  record: JobRecord;
  progress: ProgressRecord;
  events?: JobEvent[];
  parts?: Map<string, unknown>;
}

/** Has the shard run `work` for a job, and look at the job when the turn ends. */
export type Handle = (id: JobId, work: () => void) => void;

const MOST_TOLD_ONCE = 10;

/** The state that all parts of one application share. */
export abstract class Job {
  readonly id: JobId;
  readonly effects: Effects;
  readonly record: JobRecord;
  readonly progress: ProgressRecord;
  readonly timeline: Timeline;
  readonly parts: Parts;
  readonly containers = new Containers(this);
  readonly avoidance = new Avoidance(this);
  readonly launches = new Launches(this);
  abstract readonly driver: Driver;
  /** The scheduler counts a grant off by itself. For any other change of the asks it needs a new demand. */
  demandChanged = false;
  /** Container ids rise, so this tells the containers that it had before some moment from later ones. */
  lastGrant: ContainerId = 0;
  private readonly progressKey: string;
  private readonly handle: Handle;
  private timers: Set<string> | undefined;

  constructor(effects: Effects, { record, progress, events, parts }: SavedJob, handle: Handle) {
    this.effects = effects;
    this.id = record.id;
    this.record = record;
    this.progress = progress;
    this.progressKey = `progress/${record.id}`;
    this.handle = handle;
    this.parts = new Parts(effects, record.id, parts);
    this.timeline = new Timeline(effects, record, progress, events);
  }

  get now(): number {
    return this.effects.now;
  }

  get priority(): number {
    return this.progress.admission.terms?.priority ?? this.record.spec.priority ?? 0;
  }

  timeLimitOf(group: TaskGroupSpec): number | undefined {
    return group.timeLimitMs ?? this.progress.admission.terms?.runTimeMs;
  }

  /** An ask under the queue's terms. */
  ask(id: number, count: number, wish: Pick<TaskGroupSpec, "resources" | "placement" | "opportunistic">): AskSpec {
    const { terms } = this.progress.admission;
    const { resources, placement, opportunistic } = wish;
    const partition = placement?.partition ?? terms?.defaultLabel;
    return { id, count, resources: normalise(resources, terms?.allocation), ...placement, partition, opportunistic };
  }

  save(): void {
    this.effects.save(this.progressKey, this.progress);
  }

  start(): void {
    if (this.progress.startedAt !== undefined) return;
    this.progress.startedAt = this.now;
    this.timeline.started(this.now);
    this.effects.send("control", `started/${this.id}`, { kind: "started", job: this.id });
    this.save();
  }

  /** For what every task of an array might report: each text becomes one event, and only the first few texts do. */
  tellOnce(kind: JobEvent["kind"], message: string): void {
    const told = this.progress.told?.[kind] ?? [];
    const hash = stableHash(message);
    if (told.length >= MOST_TOLD_ONCE || told.includes(hash)) return;
    this.progress.told = { ...this.progress.told, [kind]: [...told, hash] };
    this.timeline.add(kind, message);
    this.save();
  }

  /** Ends the job early. It is over once its containers are. The first cause stands. */
  halt(halt: Halt, reason: "cancelled" | "time-limit" | "released" = "cancelled"): void {
    if (this.progress.halt) return;
    this.progress.halt = halt;
    if (this.containers.size > 0) this.timeline.add("stopping", halt.message);
    this.driver.halt();
    this.containers.stopAll({ reason, graceMs: STOP_GRACE_MS, message: halt.message });
    this.demandChanged = true;
    this.save();
  }

  /** Replaces the job's timer of that name. */
  at(name: string, atMs: number, action: () => void): void {
    const key = `job/${this.id}/${name}`;
    this.timers ??= new Set();
    this.timers.add(key);
    // A system timer fires at once if it is set further ahead than 2^31 ms.
    const wakeAt = Math.min(atMs, this.now + 2 ** 30);
    this.effects.setTimer(key, wakeAt, () => {
      this.timers?.delete(key);
      this.handle(this.id, () => {
        if (wakeAt < atMs) this.at(name, atMs, action);
        else action();
      });
    });
  }

  clearTimer(name: string): void {
    const key = `job/${this.id}/${name}`;
    if (this.timers?.delete(key)) this.effects.clearTimer(key);
  }

  clearTimers(): void {
    for (const key of this.timers ?? []) this.effects.clearTimer(key);
  }

  protected erase(): void {
    this.clearTimers();
    this.parts.eraseAll();
    this.effects.erase(`job/${this.id}`);
    this.effects.erase(this.progressKey);
  }
}
