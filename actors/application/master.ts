import { formatDuration } from "../../src/model/duration.ts";
import type { JobState, MasterSpec } from "../../src/model/job.ts";
import type { Reason } from "../../src/model/reasons.ts";
import { type ContainerEnd, type Stop, verdictOn } from "../../src/protocol/container.ts";
import { exitCodeOf } from "../../src/protocol/exit-codes.ts";
import type { ContainerRecord } from "../../src/protocol/jobs.ts";
import type { MasterAddress, MasterOutcome, MasterRecord, MasterView } from "../../src/protocol/masters.ts";
import type { Grant, Reclaim } from "../../src/protocol/scheduler.ts";
import type { AskSpec } from "../../src/protocol/scheduling-terms.ts";
import { causeOf, type Driver, type Instructions, inWords, STOP_GRACE_MS } from "./driver.ts";
import type { Job } from "./job.ts";
import { countInterruption, countRestart, interruptionOf, requeueDelayMs, STEADY_MS } from "./restarts.ts";
import { Workers } from "./workers.ts";

export const EXPIRY_MS = 600_000;
/** A master that has finished may still have files to clear away. */
const EXIT_WAIT_MS = 60_000;
const ATTEMPTS_KEPT = 20;
const LONGEST_DIAGNOSTICS = 16_384;
/** The id of the ask for the master's own container, and the place of its group. */
const OWN = 0;

function newRecord(now: number): MasterRecord {
  return {
    ...{ attempt: 1, attempts: [{ attempt: 1, startedAt: now }], failedAt: [], registered: false, progress: 0 },
    ...{ asks: [], lastAskId: OWN, blocklist: [], sequence: 0, unheard: [], serial: 0 },
    ...{ granted: 0, ended: { succeeded: 0, failed: 0, cancelled: 0 } },
  };
}

/** A job whose master asks for its containers. This is the master's own life: attempts, liveness and the finish. */
export class Master implements Driver {
  readonly record: MasterRecord;
  readonly workers: Workers;
  readonly expiryMs: number;
  private readonly job: Job;
  private readonly spec: MasterSpec;
  private heardAt = 0;

  constructor(job: Job, spec: MasterSpec, saved: MasterRecord | undefined) {
    this.job = job;
    this.spec = spec;
    this.expiryMs = spec.expiryMs ?? EXPIRY_MS;
    this.record = saved ?? newRecord(job.now);
    this.workers = new Workers(job, this.record, spec, spec.launchExpiryMs ?? EXPIRY_MS, () => this.save());
    if (!saved) this.save();
  }

  get isManaged(): boolean {
    return this.job.record.spec.groups.length > 0;
  }

  get isSpent(): boolean {
    return this.job.progress.halt !== undefined || this.record.finishedAt !== undefined;
  }

  get own(): ContainerRecord | undefined {
    return this.job.containers.get(this.record.attempts.at(-1)?.container ?? 0);
  }

  resume(): void {
    this.workers.resume();
    this.scheduleWake();
    if (this.record.finishedAt !== undefined) this.awaitExit(this.record.finishedAt);
    else if (this.own || !this.isManaged) this.watch();
  }

  asks(): AskSpec[] {
    const group = this.job.record.spec.groups[OWN];
    if (this.isSpent) return [];
    if (!group || this.own) return this.workers.asks();
    if (this.record.notBefore !== undefined) return [];
    return [{ ...this.job.ask(OWN, 1, group), master: true, timeLimitMs: this.job.timeLimitOf(group) }];
  }

  accept(grant: Grant): boolean {
    const { job, record } = this;
    if (grant.ask !== OWN) return this.workers.accept(grant);
    if (this.own || this.isSpent || record.notBefore !== undefined) return false;
    const { allocation } = grant;
    const { attempt, restarts } = record;
    const container = { allocation, group: OWN, task: 0, attempt, restarts, grantedAt: job.now };
    Object.assign(record.attempts.at(-1) ?? {}, { container: allocation.id, node: allocation.node });
    job.containers.keep(container);
    job.containers.save(container);
    job.start();
    job.demandChanged = true;
    this.watch();
    this.save();
    return true;
  }

  instructions(container: ContainerRecord): Instructions {
    const { masterKey } = this.job.record;
    if (container.ask) return { launch: container.launch };
    return this.job.launches.of(container, masterKey ? { HEDDLE_MASTER_KEY: masterKey } : undefined);
  }

  reclaimed(container: ContainerRecord, { graceMs, message }: Reclaim): void {
    if (container.ask) this.workers.warn(container);
    else this.job.containers.stop(container, { reason: "preempted", graceMs, message });
  }

  ended(container: ContainerRecord, end: ContainerEnd): void {
    const { job, record } = this;
    const verdict = verdictOn(end);
    const isNewFault = job.avoidance.noteFault(container, end);
    record.ended[verdict === "interrupted" ? "cancelled" : verdict]++;
    if (end.reason === "preempted" || end.reason === "displaced") {
      const { id, node } = container.allocation;
      job.progress.preemptions++;
      job.timeline.add(
        "preempted",
        `container ${id} on ${node}: ${causeOf(end)}`,
        container.reclaimed?.beneficiary.job,
      );
    }
    if (container.ask) this.workers.ended(container, end);
    else if (!this.isSpent) this.endAttempt(container, end, isNewFault);
    this.save();
  }

  halt(): void {
    this.workers.dismiss();
    this.save();
  }

  settle(): void {
    this.workers.settle();
  }

  tasks(): Record<JobState, number> {
    const isDelayed = this.record.notBefore !== undefined && !this.isSpent;
    const pending = isDelayed ? 1 : this.asks().reduce((sum, { count }) => sum + count, 0);
    return { pending, running: this.job.containers.size, ...this.record.ended };
  }

  waiting(): Reason[] {
    const { notBefore } = this.record;
    if (notBefore !== undefined) {
      const message = `its master starts again in ${formatDuration(notBefore - this.job.now, 2)}`;
      return [{ code: "delayed", message, remedy: "wait", estimatedStart: notBefore }];
    }
    if (this.isManaged || this.record.registered) return [];
    return [
      { code: "held", message: "its master, an outside program, has not registered", remedy: "start the master" },
    ];
  }

  heard(): void {
    this.heardAt = this.job.now;
  }

  register({ host, port, trackingUrl }: MasterAddress): void {
    const { job, record } = this;
    job.start();
    if (!record.registered) job.timeline.add("registered", `attempt ${record.attempt} of its master registered`);
    // A new program may have taken the place of an outside master, and counts its calls from the start.
    Object.assign(record, { registered: true, host, port, trackingUrl, serial: 0, opening: undefined });
    this.save();
  }

  finish({ status, diagnostics, trackingUrl }: MasterOutcome): void {
    const { job, record } = this;
    if (this.isSpent) return;
    record.finishedAt = job.now;
    record.finalStatus = status;
    record.progress = 1;
    record.diagnostics = diagnostics?.slice(0, LONGEST_DIAGNOSTICS);
    record.trackingUrl = trackingUrl || record.trackingUrl;
    this.halt();
    this.stopWorkers(() => true, "its master has finished");
    this.awaitExit(job.now);
  }

  view(): MasterView {
    const { attempt, attempts, registered, host, port, trackingUrl, progress, finalStatus, diagnostics } = this.record;
    const managed = this.isManaged;
    return { managed, attempt, attempts, registered, host, port, trackingUrl, progress, finalStatus, diagnostics };
  }

  close(): void {
    const last = this.record.attempts.at(-1);
    if (last) last.endedAt ??= this.job.now;
    this.workers.settle(true);
    this.job.effects.erase(`master/${this.job.id}`);
  }

  private save(): void {
    this.job.effects.save(`master/${this.job.id}`, this.record);
  }

  private endAttempt(container: ContainerRecord, end: ContainerEnd, isNewFault: boolean): void {
    const { job, record, spec } = this;
    const cause = verdictOn(end) === "succeeded" ? "it exited without finishing its job" : causeOf(end);
    const message = `attempt ${record.attempt} of its master ended on ${container.allocation.node}: ${cause}`;
    Object.assign(record.attempts.at(-1) ?? {}, { endedAt: job.now, message });
    record.diagnostics = message;
    job.clearTimer("liveness");
    const next =
      verdictOn(end) === "interrupted"
        ? countInterruption(job, record, interruptionOf(container, end, isNewFault))
        : this.countFailure(container);
    if ("final" in next || record.failedAt.length >= spec.maxAttempts) {
      record.diagnostics = "final" in next ? `${message}; ${next.final}` : message;
      job.halt({ state: "failed", exitCode: exitCodeOf(end), message: record.diagnostics }, "released");
      return;
    }
    if (next.delayMs > 0) record.notBefore = job.now + next.delayMs;
    this.scheduleWake();
    record.attempt++;
    record.attempts = [...record.attempts.slice(1 - ATTEMPTS_KEPT), { attempt: record.attempt, startedAt: job.now }];
    Object.assign(record, { registered: false, progress: 0, host: undefined, port: undefined, trackingUrl: undefined });
    // The fault of a node is told once, not at every try.
    if (!end.nodeFault) job.timeline.add("attempt", `${message}; it starts again${inWords(next.delayMs)}`);
    this.workers.handOver();
    this.stopWorkers(({ launch }) => !spec.keepContainers || !launch, "its master's attempt ended");
  }

  private countFailure({ allocation, grantedAt }: ContainerRecord): { delayMs: number } {
    const { job, record, spec } = this;
    const since = job.now - (spec.failuresValidityMs ?? Number.POSITIVE_INFINITY);
    record.failedAt = [...record.failedAt.filter((at) => at > since), job.now];
    job.avoidance.failed(allocation.node);
    if (record.failedAt.length < spec.maxAttempts) countRestart(job, record);
    // Not by `failedAt`, which a short validity keeps nearly empty.
    record.quickFailures = job.now - grantedAt >= STEADY_MS ? 1 : (record.quickFailures ?? 0) + 1;
    return { delayMs: requeueDelayMs(record.quickFailures) };
  }

  private scheduleWake(): void {
    if (this.record.notBefore === undefined) return;
    this.job.at("retry", this.record.notBefore, () => {
      this.record.notBefore = undefined;
      this.job.demandChanged = true;
      this.save();
    });
  }

  private stopWorkers(isChosen: (worker: ContainerRecord) => boolean, message: string): void {
    const stop: Stop = { reason: "released", graceMs: STOP_GRACE_MS, message };
    for (const container of [...this.job.containers.values()]) {
      if (container.ask && isChosen(container)) this.job.containers.stop(container, stop);
    }
  }

  private awaitExit(finishedAt: number): void {
    const stop: Stop = { reason: "released", graceMs: STOP_GRACE_MS, message: "it had finished, and did not exit" };
    this.job.at("liveness", finishedAt + EXIT_WAIT_MS, () => this.job.containers.stopAll(stop));
  }

  private watch(): void {
    this.heard();
    this.checkLiveness();
  }

  /** Silence counts only while this shard could have heard. */
  private checkLiveness(): void {
    const { job, expiryMs } = this;
    const dueAt = Math.max(this.heardAt, job.effects.hearingSince ?? job.now) + expiryMs;
    const message = `its master was silent for ${formatDuration(expiryMs)}`;
    if (dueAt > job.now) job.at("liveness", dueAt, () => this.checkLiveness());
    else if (this.own) job.containers.stop(this.own, { reason: "expired", graceMs: STOP_GRACE_MS, message });
    else job.halt({ state: "failed", exitCode: 1, message }, "released");
  }
}
