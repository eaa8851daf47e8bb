import { randomUUID } from "node:crypto";
import { isRefusal } from "../../model/errors.ts";
import type { JobId } from "../../model/ids.ts";
import { type Revision, UNKNOWN_REVISION } from "../../protocol/job-watch.ts";
import type { Peer } from "../../protocol/layout.ts";
import type { ClusterAccess } from "../cluster/cluster-access.ts";

/** Also about how late a change is noticed when the bus has lost the reply. */
const HOLD_MS = 5000;
const AFTER_REFUSAL_MS = 500;

interface Waiter {
  id: JobId;
  revision: Revision;
  wake(revision: Revision): void;
}

interface ShardWatch {
  waiters: Set<Waiter>;
  isCallPlanned: boolean;
  lastCall: number;
}

/** Learns of changes to jobs, with one held call to each job shard however many jobs and clients there are. */
export class JobChanges {
  private readonly cluster: ClusterAccess;
  private readonly watcher = randomUUID();
  private readonly shards = new Map<Peer, ShardWatch>();

  constructor(cluster: ClusterAccess) {
    this.cluster = cluster;
  }

  /**
   * Resolves with the job's revision once that is not `revision`, or when `signal` aborts. To miss no change, look at the
   * job after each result, and then ask with that result.
   */
  after(id: JobId, revision: Revision, signal: AbortSignal): Promise<Revision> {
    if (signal.aborted) return Promise.resolve(revision);
    const shard = this.cluster.layout.jobShard(id);
    const watch = this.shards.get(shard) ?? { waiters: new Set(), isCallPlanned: false, lastCall: 0 };
    this.shards.set(shard, watch);
    return new Promise((resolve) => {
      const abort = (): void => wake(revision);
      const wake = (present: Revision): void => {
        watch.waiters.delete(waiter);
        signal.removeEventListener("abort", abort);
        resolve(present);
      };
      const waiter = { id, revision, wake };
      signal.addEventListener("abort", abort);
      watch.waiters.add(waiter);
      this.planCall(shard, watch);
    });
  }

  private planCall(shard: Peer, watch: ShardWatch): void {
    if (watch.isCallPlanned) return;
    watch.isCallPlanned = true;
    setImmediate(() => {
      watch.isCallPlanned = false;
      if (watch.waiters.size > 0) this.call(shard, watch);
    });
  }

  private call(shard: Peer, watch: ShardWatch): void {
    const number = ++watch.lastCall;
    const asking = [...watch.waiters];
    const jobs = asking.map(({ id, revision }): [JobId, Revision] => [id, revision]);
    const request = { watcher: this.watcher, jobs, waitMs: HOLD_MS };
    this.cluster.caller.call(
      shard,
      "jobs.watch",
      request,
      (reply) => {
        if (isRefusal(reply)) {
          // No manager answers, or one of release 0.1 does. Their own looks will tell the waiters which.
          const wakeAll = (): void => {
            for (const { wake } of asking) wake(UNKNOWN_REVISION);
          };
          setTimeout(wakeAll, AFTER_REFUSAL_MS).unref();
          return;
        }
        const changed = new Map(reply.changed);
        for (const { id, revision, wake } of asking) {
          const present = changed.get(id) ?? revision;
          if (present !== revision) wake(present);
        }
        if (number === watch.lastCall) this.planCall(shard, watch);
      },
      { waitMs: HOLD_MS },
    );
  }
}
