import { formatDuration } from "../../src/model/duration.ts";
import { type Refusal, refusal } from "../../src/model/errors.ts";
import type { ContainerId } from "../../src/model/ids.ts";
import type { Reason } from "../../src/model/reasons.ts";
import type { ContainerStatus } from "../../src/protocol/container.ts";
import type { Admission } from "../../src/protocol/control.ts";
import { CANCELLED_EXIT_CODE } from "../../src/protocol/exit-codes.ts";
import type { ContainerRecord, Finished, JobChange, Outcome } from "../../src/protocol/jobs.ts";
import type { MasterRecord } from "../../src/protocol/masters.ts";
import type { Changed, Demand, Grant, Reclaim } from "../../src/protocol/scheduler.ts";
import type { Effects } from "../../src/runtime/actor.ts";
import { Gang } from "./gang.ts";
import { type Handle, Job, type SavedJob } from "./job.ts";
import { Master } from "./master.ts";
import { Move } from "./move.ts";
import { recordDeparture } from "./queue-stays.ts";
import { Tasks } from "./tasks.ts";
import { historyEntry } from "./views.ts";
import { applicationOf } from "./wishes.ts";

/** How long a job that has missed its start deadline waits for the scheduler to say why. */
const EXPLANATION_WAIT_MS = 500;
const AWAITED = { success: "succeed", failure: "fail", any: "end" };

/** One job's life: admission, what holds it back, its deadlines and its end. Its driver decides about containers. */
export class Application extends Job {
  readonly driver: Tasks | Gang | Master;
  readonly master: Master | undefined;
  readonly move = new Move();
  private isOverdue = false;

  constructor(effects: Effects, saved: SavedJob & { master?: MasterRecord }, handle: Handle) {
    super(effects, saved, handle);
    const { master, gang } = saved.record.spec;
    this.master = master && new Master(this, master, saved.master);
    this.driver = this.master ?? (gang ? new Gang(this) : new Tasks(this));
  }

  get isDone(): boolean {
    return this.containers.size === 0 && this.driver.isSpent;
  }

  /** When its lifetime ends. */
  get deadline(): number | undefined {
    const lifetimeMs = this.progress.admission.terms?.lifetimeMs ?? this.record.spec.lifetimeMs;
    return this.progress.deadline ?? (lifetimeMs && this.record.submittedAt + lifetimeMs);
  }

  private get isDormant(): boolean {
    return this.progress.held === true || this.progress.awaited !== undefined;
  }

  private get mayAsk(): boolean {
    return this.progress.admission.active && !this.isDormant && !this.progress.halt;
  }

  private get startDeadlineMs(): number | undefined {
    return this.progress.admission.terms?.startDeadlineMs ?? this.record.spec.startDeadlineMs;
  }

  /** Call it once its saved containers are back. */
  resume(): void {
    this.driver.resume();
    this.setDeadlines();
  }

  demand(lastGrant: ContainerId): Demand {
    const { id, user, submittedAt, spec } = this.record;
    const job = {
      id,
      user,
      submittedAt,
      queue: this.progress.admission.queue,
      priority: this.priority,
      gang: spec.gang,
      reservation: spec.reservation,
      blocklist: this.master?.record.blocklist,
      shunned: this.avoidance.nodes(this.master?.own !== undefined),
    };
    const asks = this.mayAsk ? this.driver.asks() : [];
    return { kind: "demand", job, asks, changes: this.containers.changes(), lastGrant };
  }

  reportToQueue(): void {
    const { admission, startedAt } = this.progress;
    this.effects.send("control", this.id, {
      ...applicationOf(this.record),
      queue: admission.queue,
      priority: this.priority,
      stage: admission.active ? "active" : "admitted",
      started: startedAt !== undefined,
      dormant: this.isDormant || undefined,
      change: this.move.change,
    });
  }

  admit(admission: Admission): void {
    const { priority, progress } = this;
    const before = progress.admission;
    progress.admission = { ...admission, terms: admission.terms ?? before.terms };
    if (admission.queue !== before.queue) {
      recordDeparture(this, before.queue);
      this.timeline.add("moved", `moved from ${before.queue} to ${admission.queue}`);
    }
    if (this.priority !== priority)
      this.timeline.add("changed", `its priority went from ${priority} to ${this.priority}`);
    this.demandChanged = true;
    this.setDeadlines();
    this.save();
  }

  /** Returns false to decline the grant. */
  accept(grant: Grant): boolean {
    if (this.isOverdue) this.explained(undefined);
    if (this.mayAsk && this.driver.accept(grant)) return true;
    this.demandChanged = true;
    return false;
  }

  reclaim(reclaim: Reclaim): void {
    const container = this.containers.get(reclaim.id);
    if (!container) return;
    const { beneficiary, graceMs, message } = reclaim;
    container.reclaimed ??= { beneficiary, deadline: this.now + graceMs, message };
    this.containers.save(container);
    this.driver.reclaimed(container, reclaim);
  }

  /** Only a notice to a master can be withdrawn. A signal cannot. */
  reprieve(id: ContainerId): void {
    const container = this.containers.get(id);
    if (!container) return;
    this.master?.workers.spare(container);
    const { allocation, reclaimed } = container;
    if (!reclaimed) this.effects.send("scheduler", `spared/${id}`, { kind: "holding", allocation });
  }

  changed(change: Changed): void {
    const container = this.containers.get(change.id);
    if (container && this.containers.changed(container, change)) this.master?.workers.tell("resized", container);
  }

  observe(container: ContainerRecord, status: ContainerStatus): void {
    // Not worth a write: the agent says it again with the end.
    container.startedAt ??= status.startedAt;
    if (status.notice) this.tellOnce("notice", status.notice);
    if (status.end) this.containers.close(container, status.end);
    else if (this.driver instanceof Gang) this.driver.observe(container, status);
  }

  learn({ job, succeeded }: Outcome): void {
    const { awaited = [] } = this.progress;
    const unmet = awaited.find((one) => one.job === job && one.on === (succeeded ? "failure" : "success"));
    const left = awaited.filter((one) => one.job !== job);
    if (left.length === awaited.length) return;
    if (unmet) {
      const cause = `job ${job} ${succeeded ? "succeeded" : "did not succeed"}`;
      const message = `its dependency can no longer be met: it was to run after the ${unmet.on} of job ${job}, and ${cause}`;
      this.halt({ state: "cancelled", exitCode: 1, message });
      return;
    }
    this.progress.awaited = left.length > 0 ? left : undefined;
    if (left.length === 0) this.timeline.add("ready", "its dependencies are met");
    this.reconsider();
  }

  /** A refused change changes nothing. */
  change({ held, deadline, counts }: JobChange, by: string): Refusal | undefined {
    const { progress, driver } = this;
    if (progress.halt) return refusal("conflict", `job ${this.id} is ending: ${progress.halt.message}`);
    if (counts) {
      if (!(driver instanceof Tasks))
        return refusal("invalid", "the size of a gang, or of a job with a master, cannot be set");
      const refused = driver.refuseCounts(counts);
      if (refused) return refused;
      driver.scale(counts);
    }
    if (deadline !== undefined) {
      const longestMs = progress.admission.terms?.maxLifetimeMs ?? Number.POSITIVE_INFINITY;
      progress.deadline = Math.min(deadline, this.record.submittedAt + longestMs);
      this.setDeadlines();
    }
    if (held !== undefined && held !== (progress.held ?? false)) {
      progress.held = held || undefined;
      this.timeline.add(held ? "held" : "released", `${held ? "held" : "released"} by ${by}`);
    }
    this.reconsider();
    return undefined;
  }

  /** What holds it back before it even asks the scheduler. */
  waiting(): Reason[] {
    const { held, awaited = [], admission, halt } = this.progress;
    if (halt) return [];
    const reasons = awaited.slice(0, 10).map(({ job, on }): Reason => {
      const remedy = `wait; heddle why ${job} says what that job waits for`;
      return { code: "dependency", message: `it waits for job ${job} to ${AWAITED[on]}`, remedy };
    });
    if (held && (this.master || this.driver.tasks().pending > 0)) {
      reasons.unshift({ code: "held", message: "it is held", remedy: `heddle release ${this.id}` });
    }
    if (!admission.active && admission.waiting && reasons.length === 0) reasons.push(admission.waiting);
    return [...reasons, ...this.avoidance.waiting(), ...this.driver.waiting()];
  }

  /** The answer to the question that a missed start deadline asks. */
  explained(reason: Reason | undefined): void {
    if (!this.isOverdue) return;
    const missed = `it did not start within ${formatDuration(this.startDeadlineMs ?? 0)}`;
    this.halt({ state: "failed", exitCode: 1, message: reason ? `${missed}: ${reason.message}` : missed });
  }

  /** Takes it out of the shard's saved state, and says how it ended. */
  close(): Extract<Finished, { kind: "job" }> {
    this.move.close(refusal("conflict", `job ${this.id} has ended`));
    this.master?.close();
    const { progress } = this;
    // A job of which a task was cancelled has not done all its work, so it is no success.
    if (progress.cancellation && !progress.failure && this.driver.tasks().cancelled > 0) {
      progress.halt ??= { state: "cancelled", exitCode: CANCELLED_EXIT_CODE, message: progress.cancellation };
    }
    const entry = historyEntry(this);
    this.erase();
    return entry;
  }

  private reconsider(): void {
    if (!this.progress.admission.active) this.reportToQueue();
    this.demandChanged = true;
    this.save();
  }

  private setDeadlines(): void {
    const { deadline, startDeadlineMs, record } = this;
    if (deadline === undefined) this.clearTimer("lifetime");
    else {
      const message = `its lifetime of ${formatDuration(deadline - record.submittedAt, 2)} ran out`;
      this.at("lifetime", deadline, () => this.halt({ state: "failed", exitCode: 124, message }, "time-limit"));
    }
    if (startDeadlineMs === undefined) this.clearTimer("start");
    else if (!this.isOverdue) this.at("start", record.submittedAt + startDeadlineMs, () => this.checkStarted());
  }

  private checkStarted(): void {
    if (this.progress.startedAt !== undefined) return;
    this.isOverdue = true;
    const [own] = this.waiting();
    if (own) this.explained(own);
    else {
      this.effects.send("scheduler", `explain/${this.id}`, { kind: "explain", job: this.id });
      this.at("start", this.now + EXPLANATION_WAIT_MS, () => this.explained(undefined));
    }
  }
}
