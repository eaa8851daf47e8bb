import { formatDuration } from "../../src/model/duration.ts";
import { type Refusal, refusal } from "../../src/model/errors.ts";
import type { Reason } from "../../src/model/reasons.ts";
import { type ContainerEnd, verdictOn } from "../../src/protocol/container.ts";
import type { ContainerRecord } from "../../src/protocol/jobs.ts";
import type { Grant, Reclaim } from "../../src/protocol/scheduler.ts";
import { causeOf, type Driver, type Instructions, STOP_GRACE_MS } from "./driver.ts";
import { Grouped } from "./grouped.ts";
import { backOffMs, type TaskGroup } from "./task-group.ts";

/** A service that has run this long starts its back-off anew. */
export const STEADY_MS = 60_000;

/** Tasks that start, fail and run again each by itself. */
export class Tasks extends Grouped implements Driver {
  get isSpent(): boolean {
    const isHalted = this.job.progress.halt !== undefined;
    return this.groups.every((group) => group.isSpent && (isHalted || !group.spec.service));
  }

  override resume(): void {
    super.resume();
    this.scheduleWake();
  }

  accept({ allocation, ask }: Grant): boolean {
    const group = this.groups[ask];
    const task = group?.takeTask();
    if (!group || task === undefined) return false;
    const container: ContainerRecord = { allocation, group: ask, task, grantedAt: this.job.now };
    if (group.failuresOf(task) > 0) container.attempt = group.failuresOf(task) + 1;
    this.job.containers.keep(container);
    this.job.containers.save(container);
    this.job.start();
    this.job.save();
    return true;
  }

  instructions(container: ContainerRecord): Instructions {
    return this.job.launches.of(container);
  }

  reclaimed(container: ContainerRecord, { graceMs, message }: Reclaim): void {
    this.job.containers.stop(container, { reason: "preempted", graceMs, message });
  }

  ended(container: ContainerRecord, end: ContainerEnd): void {
    const { job } = this;
    const group = this.groups[container.group];
    if (!group) return;
    group.running--;
    if (group.spec.throttle !== undefined) job.demandChanged = true;
    const verdict = verdictOn(end);
    if (verdict === "succeeded") job.avoidance.succeeded(container.allocation.node);
    if (verdict === "succeeded" && !group.spec.service) group.record(container.task, verdict);
    else if (job.progress.halt && (end.reason !== "exited" || group.spec.service)) {
      group.record(container.task, "cancelled");
    } else if (verdict === "interrupted" || container.task >= group.count) this.requeue(group, container, end);
    else this.retryOrFail(group, container, end);
  }

  settle(): void {}

  /** Checks them all before it changes any. */
  refuseCounts(counts: Record<string, number>): Refusal | undefined {
    for (const name of Object.keys(counts)) {
      const group = this.groups.find(({ spec }) => spec.name === name);
      const known = this.groups.map(({ spec }) => spec.name).join(", ");
      if (!group) return refusal("invalid", `job ${this.job.id} has no group ${name}; it has ${known}`);
      if (group.spec.indices) return refusal("invalid", `${name} is an array, whose tasks are fixed by its indices`);
    }
    return undefined;
  }

  scale(counts: Record<string, number>): void {
    const { job } = this;
    for (const [name, count] of Object.entries(counts)) {
      const group = this.groups.find(({ spec }) => spec.name === name);
      if (!group || group.count === count) continue;
      const message = `the count of ${name} went from ${group.count} to ${count}`;
      job.timeline.add("changed", message);
      group.scale(count);
      for (const container of job.containers.values()) {
        if (this.groups[container.group] !== group || container.task < count) continue;
        job.containers.stop(container, { reason: "released", graceMs: STOP_GRACE_MS, message });
      }
    }
  }

  waiting(): Reason[] {
    const reasons: Reason[] = [];
    for (const { spec, progress, wakeAt, waiting, wanted, running } of this.groups) {
      if (wanted < waiting && wanted === 0) {
        const message = `${running} tasks of ${spec.name} run, and its array allows ${spec.throttle} at once`;
        reasons.push({ code: "throttled", message, remedy: "wait, or submit it with a larger number after %" });
      }
      if (wakeAt !== undefined) {
        const wait = formatDuration(wakeAt - this.job.now, 2);
        const message = `${progress.delayed?.length} of the tasks of ${spec.name} will run again, the first in ${wait}`;
        reasons.push({ code: "delayed", message, remedy: "wait, or set a shorter retryDelay", estimatedStart: wakeAt });
      }
    }
    return reasons;
  }

  private requeue(group: TaskGroup, container: ContainerRecord, end: ContainerEnd): void {
    const { job } = this;
    group.requeue(container.task);
    job.demandChanged = true;
    if (container.task >= group.count) return;
    const where = `${this.nameOf(container)} on ${container.allocation.node}`;
    if (end.reason === "preempted" || end.reason === "displaced") {
      job.progress.preemptions++;
      job.timeline.add("preempted", `${where}: ${causeOf(end)}`, container.reclaimed?.beneficiary.job);
    } else job.timeline.add("requeued", `${where}: ${causeOf(end)}`);
  }

  private retryOrFail(group: TaskGroup, container: ContainerRecord, end: ContainerEnd): void {
    const { job } = this;
    const { service, retries = 0 } = group.spec;
    const wasSteady = service && end.at - container.grantedAt >= STEADY_MS;
    const failures = wasSteady ? 1 : group.failuresOf(container.task) + 1;
    const failure = this.failureOf(container, end);
    const hasFailed = verdictOn(end) === "failed";
    if (!job.progress.halt && (service || failures <= retries)) {
      const delayMs = backOffMs(group.spec, failures);
      const what = hasFailed ? failure.message : `${this.nameOf(container)} exited`;
      const next = service ? "it starts again" : `retry ${failures} of ${retries}`;
      job.timeline.add("retry", `${what}; ${next} in ${formatDuration(delayMs)}`);
      job.progress.retries = (job.progress.retries ?? 0) + 1;
      group.retry(container.task, failures, job.now + delayMs);
      this.scheduleWake();
    } else {
      group.record(container.task, "failed");
      job.progress.failure ??= failure;
      // The only task's failure is told by the job's end.
      if (!this.isSpent || job.containers.size > 0 || job.progress.failure !== failure) {
        job.timeline.add("failed", failure.message);
      }
    }
    if (hasFailed && !this.isSpent) job.avoidance.failed(container.allocation.node);
  }

  private scheduleWake(): void {
    const times = this.groups.flatMap(({ wakeAt }) => wakeAt ?? []);
    if (times.length === 0) return;
    this.job.at("retry", Math.min(...times), () => {
      for (const group of this.groups) group.wake(this.job.now);
      this.job.demandChanged = true;
      this.job.save();
      this.scheduleWake();
    });
  }
}
