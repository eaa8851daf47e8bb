/**
 * The containers between the order to start and their first process.
 *
 * Most pass through at once. One that needs an account, input files, ports or a pipe is prepared asynchronously, and
 * can be stopped, resized or run out of time meanwhile. Each leaves in exactly one way: it is launched, or it is
 * abandoned, which frees all that it took and reports an end. Nothing here is on disk, so after a crash of the agent
 * the container is simply ordered again.
 */
import type { ContainerId } from "../../model/ids.ts";
import type { Allocation, Launch, Stop } from "../../protocol/container.ts";
import type { Cancel } from "../../runtime/ports.ts";
import { systemClock } from "../../runtime/system-clock.ts";
import type { DeviceAllocator } from "../devices/device-allocator.ts";
import type { Readiness } from "../health/readiness.ts";
import type { RunnerEvents } from "../reconciler/runner.ts";
import { enforceTimeLimit } from "../reconciler/time-limit.ts";
import { type Blame, type EarlyEnd, endOfFailure, returnedFor, review } from "./failed-start.ts";
import type { Preparation, Preparer } from "./preparation.ts";
import type { Scratch } from "./scratch.ts";

export interface PendingStartsParts {
  host: string;
  preparer: Preparer;
  scratch: Scratch;
  devices: DeviceAllocator;
  readiness: Readiness;
  /** Undefined once the agent is closing. */
  events(): RunnerEvents | undefined;
  /** Where the pipe of a piped input is made. */
  pipeOf(id: ContainerId): string;
  removePipe(id: ContainerId): void;
  /**
   * Starts its process. If this throws, the container is abandoned, so it counts as pending until this returns. It must
   * not report an event before then: a stop in answer would find the container both pending and running.
   */
  launch(preparation: Preparation): void;
}

export class PendingStarts {
  private readonly parts: PendingStartsParts;
  private readonly pending = new Map<ContainerId, Preparation>();

  constructor(parts: PendingStartsParts) {
    this.parts = parts;
  }

  all(): Preparation[] {
    return [...this.pending.values()];
  }

  has(id: ContainerId): boolean {
    return this.pending.has(id);
  }

  start(allocation: Allocation, launch: Launch): void {
    const { devices, readiness, preparer, scratch } = this.parts;
    const gpus = devices.takeGpus(allocation);
    const preparation: Preparation = { allocation, launch, work: "", gpus: gpus ?? [], cached: [] };
    this.pending.set(allocation.id, preparation);
    const fault = gpus ? readiness.checkBeforeStart() : "a GPU has failed";
    if (fault) {
      this.abandon(preparation, returnedFor(`its node cannot start it: ${fault}`));
      return;
    }
    try {
      preparation.work = scratch.create();
      if (preparer.isNeeded(launch)) this.prepare(preparation).catch((error) => this.fail(preparation, error));
      else this.launch(preparation);
    } catch (error) {
      this.fail(preparation, error);
    }
  }

  change(id: ContainerId, change: Partial<Pick<Preparation, "allocation" | "paused">>): void {
    const preparation = this.pending.get(id);
    if (preparation) Object.assign(preparation, change);
  }

  stop(id: ContainerId, { reason, message }: Stop): void {
    const preparation = this.pending.get(id);
    if (preparation) this.abandon(preparation, { reason, message });
  }

  /** Abandons them all, and settles when their fetchers are gone. */
  async close(): Promise<void> {
    const preparations = this.all();
    for (const preparation of preparations) this.abandon(preparation, { reason: "returned" });
    await Promise.all(preparations.map(({ fetcher }) => fetcher?.close()));
  }

  private async prepare(preparation: Preparation): Promise<void> {
    const abort = new AbortController();
    preparation.abort = abort;
    const cancelTimeLimit = preparation.launch.files?.length ? this.startClock(preparation) : undefined;
    try {
      await this.parts.preparer.prepare(preparation, this.parts.pipeOf(preparation.allocation.id), abort.signal);
    } finally {
      cancelTimeLimit?.();
      preparation.abort = undefined;
      if (abort.signal.aborted) this.removeFiles(preparation);
    }
    if (!abort.signal.aborted) this.launch(preparation);
  }

  /** Once the task has a process, the reconciler takes over its time limit, and counts from the same moment. */
  private startClock(preparation: Preparation): Cancel | undefined {
    const { timeLimit } = preparation.launch;
    preparation.startedAt = Date.now();
    if (!timeLimit) return undefined;
    return enforceTimeLimit(systemClock, preparation.startedAt, timeLimit, {
      signal() {},
      stop: ({ reason, message }) =>
        this.abandon(preparation, { reason, message: `${message} while its inputs were fetched and unpacked` }),
    });
  }

  private launch(preparation: Preparation): void {
    this.parts.launch(preparation);
    this.pending.delete(preparation.allocation.id);
  }

  private fail(preparation: Preparation, error: unknown): void {
    const { end, blame } = endOfFailure(error, preparation.allocation);
    this.abandon(preparation, end, blame);
  }

  /** The end is reported once its fetcher is gone. */
  private abandon(preparation: Preparation, early: EarlyEnd, blame?: Blame): void {
    const { host, devices, readiness, events } = this.parts;
    const { allocation, fetcher, startedAt } = preparation;
    if (!this.pending.delete(allocation.id)) return;
    // A preparation that is under way removes its files itself, once it has stopped writing them.
    if (preparation.abort) preparation.abort.abort();
    else this.removeFiles(preparation);
    devices.release(allocation.id);
    setImmediate(async () => {
      await fetcher?.close();
      const end = blame ? await review(early, blame, allocation, readiness) : early;
      // So that the time that it has spent on its inputs counts as its use.
      const hasUsedNode = startedAt !== undefined && end.reason !== "returned";
      if (hasUsedNode) events()?.started(allocation.id, startedAt, { host });
      const logBytes = { stdout: 0, stderr: 0 };
      events()?.ended(allocation.id, { ...end, at: Date.now(), logBytes, use: fetcher?.use, commandNeverRan: true });
    });
  }

  private removeFiles({ allocation, work, cached }: Preparation): void {
    this.parts.removePipe(allocation.id);
    if (work) this.parts.scratch.release(work);
    if (cached.length > 0) this.parts.preparer.inputs.trim();
  }
}
