/**
 * Has each container before its first process and after its last: it takes what the container needs of the node, has
 * `HookSequence` run the hooks, and at the end frees it all and reports.
 *
 * Most containers have no hook, and pass through at once in both directions. One that is being prepared can be stopped,
 * resized or paused meanwhile. It leaves in exactly one way: it is launched, or it ends without ever having run.
 */
import type { ContainerId } from "../../model/ids.ts";
import type { Allocation, ContainerEnd, Launch, Stop } from "../../protocol/container.ts";
import { systemClock } from "../../runtime/system-clock.ts";
import type { DeviceAllocator } from "../devices/device-allocator.ts";
import type { Readiness } from "../health/readiness.ts";
import { type HookRecord, HookSequence } from "../hooks/hook-sequence.ts";
import { type TaskHook, withCallbacks } from "../hooks/task-hook.ts";
import { type Blame, type EarlyEnd, endOfFailure, returnedFor, review } from "../preparation/failed-start.ts";
import type { Preparation, Preparer } from "../preparation/preparation.ts";
import type { Scratch } from "../preparation/scratch.ts";
import type { RunnerEvents } from "../reconciler/runner.ts";
import { type AllocationRecord, isLaunched, type Records } from "./records.ts";

/** How long a closing agent waits for the hooks that it has cancelled. */
const CLOSE_MS = 5000;

export interface LifecycleParts {
  host: string;
  /** In the order in which they prepare. */
  hooks: readonly TaskHook[];
  preparer: Preparer;
  records: Records;
  scratch: Scratch;
  devices: DeviceAllocator;
  readiness: Readiness;
  /** Undefined once the agent is closing. */
  events(): RunnerEvents | undefined;
  /**
   * Starts its process. If this throws, the container ends, so it counts as being prepared until this returns. It must
   * not report an event before then: a stop in answer would find the container both being prepared and running.
   */
  launch(preparation: Preparation): void;
}

export class Lifecycle {
  private readonly parts: LifecycleParts;
  private readonly sequence: HookSequence<Preparation, AllocationRecord>;
  private readonly preparations = new Map<ContainerId, Preparation>();
  private readonly hookCalls = new Set<Promise<void>>();

  constructor(parts: LifecycleParts) {
    this.parts = parts;
    this.sequence = new HookSequence<Preparation, AllocationRecord>({
      clock: systemClock,
      hooks: parts.hooks.map((hook) => withCallbacks(hook, this.hookCalls)),
      save: (record, change) => this.save(record, change),
      launch: (preparation) => {
        parts.launch(preparation);
        this.preparations.delete(preparation.allocation.id);
      },
      endOfFailure: (preparation, error) => this.endOfFailure(preparation, error),
      report: (id, phase, progress) => parts.events()?.phase(id, phase, progress),
      completed: (record, end) => this.release(record, end),
    });
  }

  /** Of the containers that are preparing or completing. */
  records(): AllocationRecord[] {
    return this.sequence.records();
  }

  isPreparing(id: ContainerId): boolean {
    return this.preparations.has(id);
  }

  start(allocation: Allocation, launch: Launch): void {
    const { devices, readiness, scratch } = this.parts;
    const gpus = devices.takeGpus(allocation, launch.gangGpus);
    const preparation: Preparation = { allocation, launch, work: "", gpus: gpus ?? [], cached: [] };
    this.preparations.set(allocation.id, preparation);
    const fault = gpus ? readiness.checkBeforeStart() : "a GPU has failed";
    if (fault) {
      this.release(preparation, neverRan(returnedFor(`its node cannot start it: ${fault}`)));
      return;
    }
    try {
      preparation.work = scratch.create();
    } catch (error) {
      this.release(preparation, this.endOfFailure(preparation, error));
      return;
    }
    this.sequence.start(preparation, preparation);
  }

  /** Of a container that is being prepared. */
  change(id: ContainerId, change: Partial<Pick<Preparation, "allocation" | "paused">>): void {
    const preparation = this.preparations.get(id);
    if (preparation) Object.assign(preparation, change);
    if (preparation?.cancelTimeLimit) this.parts.preparer.limitTime(preparation);
  }

  /** Ends a container that is being prepared, and does nothing to any other. */
  stop(id: ContainerId, { reason, message }: Stop): void {
    this.sequence.stop(id, neverRan({ reason, message }));
  }

  /** Writes down the end of a task whose processes are gone. Follow it with `complete`. */
  recordEnd(record: AllocationRecord, end: ContainerEnd): void {
    this.sequence.recordEnd(record, end);
  }

  complete(record: AllocationRecord, end: ContainerEnd): void {
    this.sequence.complete(record, end);
  }

  /** Takes up a container that an earlier agent left preparing or completing. */
  recover(record: AllocationRecord): void {
    this.sequence.recover(record);
  }

  /** Cancels the hooks that run. A container that is on record keeps its files, for the next agent. */
  async close(): Promise<void> {
    this.sequence.close();
    await Promise.race([Promise.all(this.hookCalls), new Promise((resolve) => setTimeout(resolve, CLOSE_MS).unref())]);
    for (const preparation of this.preparations.values()) if (!preparation.phase) this.removeFiles(preparation);
    this.preparations.clear();
  }

  private save(record: AllocationRecord, change: Partial<HookRecord>): void {
    const { allocation, work, gpus, account, phase } = record;
    if (phase || isLaunched(record)) this.parts.records.append(allocation.id, change);
    else this.parts.records.create({ allocation, work, gpus, account, ...change });
    Object.assign(record, change);
  }

  private endOfFailure(preparation: Preparation, error: unknown): ContainerEnd {
    const { end, blame } = endOfFailure(error, preparation.allocation);
    preparation.blame = blame;
    return neverRan(end);
  }

  private release(record: AllocationRecord, end: ContainerEnd): void {
    const { devices, readiness, events } = this.parts;
    const { id, job } = record.allocation;
    const preparation = this.preparations.get(id);
    this.removeFiles(record);
    devices.release(id);
    if (preparation) {
      this.preparations.delete(id);
      // Later, since the order to start or to stop may still be under way.
      setImmediate(() => this.reportUnlaunched(preparation, end));
    } else if (!isLaunched(record)) events()?.ended(id, end);
    else if (end.nodeFault) void this.reportReviewed(record, end, "suspected");
    else {
      readiness.hasRun(job);
      events()?.ended(id, end);
    }
  }

  private reportUnlaunched(preparation: Preparation, early: ContainerEnd): void {
    const { allocation, fetcher, startedAt, blame } = preparation;
    const end = { ...early, use: fetcher?.use };
    // So that the time that it has spent on its inputs counts as its use.
    if (startedAt !== undefined && end.reason !== "returned") {
      this.parts.events()?.started(allocation.id, startedAt, { host: this.parts.host });
    }
    if (blame) void this.reportReviewed(preparation, end, blame);
    else this.parts.events()?.ended(allocation.id, end);
  }

  private async reportReviewed(record: AllocationRecord, end: ContainerEnd, blame: Blame): Promise<void> {
    const { records, readiness, events } = this.parts;
    const reviewed = await review(end, blame, record.allocation, readiness);
    if (record.end) records.amend(record, { end: reviewed });
    events()?.ended(record.allocation.id, reviewed);
  }

  private removeFiles(record: AllocationRecord): void {
    const { records, scratch, preparer } = this.parts;
    const { allocation, work, account, phase, cached } = record;
    if (!isLaunched(record)) records.removeExtras(allocation.id);
    // An earlier release did not record whose the directory is, and a hook may have changed it.
    const isOwn = isLaunched(record) && record.launch !== undefined && !account && !phase;
    if (work) scratch.release(work, isOwn);
    if (cached?.length) preparer.inputs.trim();
  }
}

function neverRan(end: EarlyEnd): ContainerEnd {
  return { ...end, at: Date.now(), logBytes: { stdout: 0, stderr: 0 }, commandNeverRan: true };
}
