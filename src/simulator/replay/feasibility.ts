import { isRefusal } from "../../model/errors.ts";
import type { JobId } from "../../model/ids.ts";
import type { TraceJob } from "../../model/trace.ts";
import { DirectCluster, type Setup } from "./direct-cluster.ts";

/** A job whose tasks take no time, alone on the cluster, has ended by then or will never start. */
const SETTLE_MS = 1000;

/**
 * Tries each kind of job alone on an empty copy of the cluster. One that cannot start even there would wait for ever,
 * hold a place under its queue's limits, and count as demand in every figure.
 */
export class FeasibilityCheck {
  private readonly cluster: DirectCluster;
  private readonly obstacles = new Map<string, string | undefined>();

  constructor(setup: Setup) {
    this.cluster = new DirectCluster(setup, { durationMs: () => 0, started() {}, ended() {}, archived() {} });
  }

  /**
   * The code of the reason for which the job can never start, if there is one. If its queue refuses it, there is none
   * here: the real submission reports that.
   */
  obstacleTo({ user, userGroup, gang, groups }: TraceJob, queue: string | undefined): string | undefined {
    const shapes = groups.map(({ count, resources, partition }) => {
      return { count: gang ? count : 1, resources, partition, durationsMs: [] };
    });
    const job = { user, userGroup, gang, groups: shapes, submitMs: 0 };
    const kind = JSON.stringify([job, queue]);
    if (!this.obstacles.has(kind)) this.obstacles.set(kind, this.run(job, queue));
    return this.obstacles.get(kind);
  }

  private run(job: TraceJob, queue: string | undefined): string | undefined {
    const { cluster } = this;
    let id: JobId | undefined;
    cluster.submit(job, queue, (answer) => {
      if (!isRefusal(answer)) id = answer.id;
    });
    cluster.clock.run(SETTLE_MS);
    const obstacle = id === undefined ? undefined : cluster.whyWaiting(id);
    if (id !== undefined && obstacle !== undefined) {
      cluster.call("jobs-0", "job.cancel", { id, by: { user: job.user, groups: [], role: "user" } }, () => {});
      cluster.clock.run(SETTLE_MS);
    }
    return obstacle;
  }
}
