import type { JobId } from "../../src/model/ids.ts";
import type { Stop } from "../../src/protocol/container.ts";
import type { Clock } from "../../src/runtime/ports.ts";
import type { Run, Witness } from "../simulation/machine.ts";
import { check } from "./check.ts";

/** Without faults, a change of a limit has reached every node by then. */
const DELIVERY_MS = 20_000;

interface Limits {
  /** The one that the job was submitted with, and then each that was asked for. */
  askedMs: number[];
  /** When the last of them was accepted. Infinite until then. */
  acceptedAt: number;
}

/**
 * Judges when the tasks of a job whose time limit was changed are stopped. While a change may be on its way, any of the
 * job's limits may hold. After that, only the last does.
 */
export class TimeLimitJudge implements Witness {
  /** When the last fault was over. */
  calmAt = Number.POSITIVE_INFINITY;
  private readonly clock: Clock;
  private readonly byJob = new Map<JobId, Limits>();
  /** By the judge's clock, since each machine's is skewed. */
  private readonly starts = new Map<Run, number>();

  constructor(clock: Clock) {
    this.clock = clock;
  }

  /** Each job has one change under way at a time. */
  asked(job: JobId, submittedMs: number, ms: number): void {
    const earlier = this.byJob.get(job)?.askedMs ?? [submittedMs];
    this.byJob.set(job, { askedMs: [...earlier, ms], acceptedAt: Number.POSITIVE_INFINITY });
  }

  accepted(job: JobId): void {
    const limits = this.byJob.get(job);
    if (limits) limits.acceptedAt = this.clock.now();
  }

  started(run: Run): void {
    this.starts.set(run, this.clock.now());
  }

  stopped(run: Run, { reason }: Stop): void {
    const { allocation } = run;
    const limits = this.byJob.get(allocation.job);
    if (!limits || reason !== "time-limit") return;
    const { askedMs, acceptedAt } = limits;
    const now = this.clock.now();
    const ranMs = now - (this.starts.get(run) ?? now);
    const stopped = `container ${allocation.id} was stopped after ${ranMs} ms`;
    check(ranMs >= Math.min(...askedMs), () => `${stopped}, before any of its limits: ${askedMs}`);
    if (now < Math.max(acceptedAt, this.calmAt) + DELIVERY_MS) return;
    const lastMs = askedMs.at(-1);
    check(ranMs === lastMs, () => `${stopped}, but its limit is ${lastMs} ms`);
    check(allocation.timeLimitMs === lastMs, () => `${stopped}, but was granted for ${allocation.timeLimitMs} ms`);
  }
}
