import type { JobId } from "../../src/model/ids.ts";
import type { Dependency } from "../../src/model/job.ts";
import type { Outcome } from "../../src/protocol/jobs.ts";
import type { Peer } from "../../src/protocol/layout.ts";
import { type Effects, savedUnder } from "../../src/runtime/actor.ts";
import type { Application } from "./job/application.ts";
import type { Handle } from "./state/job-timers.ts";

const JOBS_A_PAGE = 1024;

/**
 * Tells waiting jobs how others have ended, across shards. A shard keeps one bit for each job that it ever had, set if
 * the job succeeded. So it can answer at any time, after any crash and without the history, and nothing need be
 * registered before a job ends.
 */
export class Dependencies {
  private readonly effects: Effects;
  private readonly live: ReadonlyMap<JobId, Application>;
  private readonly handle: Handle;
  private readonly pages = new Map<number, Uint8Array>();
  /** This shard's jobs, by the job that they wait for. */
  private readonly waiting = new Map<JobId, Set<JobId>>();
  /** The shards that have asked about a live job here. */
  private readonly askers = new Map<JobId, Set<Peer>>();

  constructor(effects: Effects, saved: ReadonlyMap<string, unknown>, live: Dependencies["live"], handle: Handle) {
    this.effects = effects;
    this.live = live;
    this.handle = handle;
    for (const [page, bits] of savedUnder<Uint8Array>(saved, "succeeded/")) {
      this.pages.set(Number(page), Uint8Array.from(bits));
    }
  }

  watch({ id, progress }: Application): void {
    for (const { job } of progress.awaited ?? []) {
      this.waiting.set(job, (this.waiting.get(job) ?? new Set()).add(id));
      const shard = this.effects.layout.jobShard(job);
      if (shard === this.effects.shard) this.asked(shard, job);
      else this.effects.send(shard, `await/${job}`, { kind: "await", job });
    }
  }

  report(shard: Peer): void {
    for (const job of this.waiting.keys()) {
      if (this.effects.layout.jobShard(job) === shard) this.effects.send(shard, `await/${job}`, { kind: "await", job });
    }
  }

  asked(shard: Peer, job: JobId): void {
    if (this.live.has(job)) this.askers.set(job, (this.askers.get(job) ?? new Set()).add(shard));
    else {
      const [page, byte, bit] = this.placeOf(job);
      const outcome: Outcome = { kind: "outcome", job, succeeded: ((this.pages.get(page)?.[byte] ?? 0) & bit) !== 0 };
      if (shard === this.effects.shard) this.heard(outcome);
      else this.effects.send(shard, `outcome/${job}`, outcome);
    }
  }

  heard(outcome: Outcome): void {
    for (const id of this.waiting.get(outcome.job) ?? []) this.handle(id, () => this.live.get(id)?.learn(outcome));
    this.waiting.delete(outcome.job);
  }

  /** Call it once the job has left the live ones. */
  ended(id: JobId, after: Dependency[] | undefined, succeeded: boolean): void {
    if (succeeded) {
      const [page, byte, bit] = this.placeOf(id);
      const bits = this.pages.get(page) ?? new Uint8Array(JOBS_A_PAGE / 8);
      bits[byte] = (bits[byte] ?? 0) | bit;
      this.pages.set(page, bits);
      this.effects.save(`succeeded/${page}`, bits);
    }
    for (const { job } of after ?? []) {
      const others = this.waiting.get(job);
      if (others?.delete(id) && others.size === 0) this.waiting.delete(job);
    }
    for (const shard of this.askers.get(id) ?? []) this.asked(shard, id);
    this.askers.delete(id);
  }

  private placeOf(job: JobId): [page: number, byte: number, bit: number] {
    const serial = Math.floor((job - 1) / this.effects.layout.jobShards.length);
    return [Math.floor(serial / JOBS_A_PAGE), (serial % JOBS_A_PAGE) >> 3, 1 << (serial & 7)];
  }
}
