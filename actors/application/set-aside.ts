import { messageOf } from "../../src/model/errors.ts";
import type { JobId } from "../../src/model/ids.ts";
import type { JobSpec } from "../../src/model/job.ts";
import type { ContainerRecord, JobRecord, JobView, ProgressRecord } from "../../src/protocol/jobs.ts";
import { CONTAINER_PREFIX } from "../../src/protocol/stored-values.ts";
import type { Effects } from "../../src/runtime/actor.ts";

/** A job that has thrown. Its records may hold anything. */
export interface BrokenJob {
  id: JobId;
  record: Partial<JobRecord> | undefined;
  progress: Partial<ProgressRecord>;
  containers: ContainerRecord[];
}

/**
 * Ends a job as failed without running any of its own code again, and erases it from the shard. Its containers are
 * disowned: each node then asks about those that still run, and is told to stop them.
 */
export function setAside(effects: Effects, job: BrokenJob, error: unknown): void {
  const { id } = job;
  const cause = error instanceof Error ? error.stack : String(error);
  effects.log.error({ shard: effects.shard, job: id, cause }, "a job could not be handled, and was set aside");
  for (const { allocation } of job.containers) {
    const { id: container, node } = allocation;
    effects.erase(CONTAINER_PREFIX + container);
    effects.send("scheduler", container, { kind: "release", id: container });
    effects.send(effects.layout.nodeShard(node), container, { kind: "forget", id: container, node });
  }
  for (const kind of ["job", "progress", "events", "master"]) effects.erase(`${kind}/${id}`);
  const view = viewOf(job, effects.now, messageOf(error));
  // The specification may be what is broken, so it does not travel on to the gateways.
  const spec: JobSpec = { name: view.name, env: {}, groups: [] };
  effects.archive({ kind: "job", job: view, spec });
}

function viewOf({ id, record, progress, containers }: BrokenJob, now: number, cause: string): JobView {
  const message = `it was set aside after an internal error, so submit it again; the manager's log has more: ${cause.slice(0, 300)}`;
  const groups = Array.isArray(progress.groups) ? progress.groups : [];
  const total = (outcome: "succeeded" | "failed" | "cancelled"): number =>
    groups.reduce((sum, group) => sum + (Number(group?.[outcome]) || 0), 0);
  return {
    id,
    name: String(record?.spec?.name ?? "unknown"),
    user: String(record?.user ?? "unknown"),
    queue: String(progress.admission?.queue ?? "unknown"),
    acls: record?.spec?.acls,
    state: "failed",
    tasks: {
      pending: 0,
      running: 0,
      succeeded: total("succeeded"),
      failed: total("failed"),
      cancelled: total("cancelled") + containers.length,
    },
    preemptions: Number(progress.preemptions) || 0,
    submittedAt: Number(record?.submittedAt) || now,
    startedAt: Number(progress.startedAt) || undefined,
    endedAt: now,
    exitCode: 1,
    message,
    events: [{ sequence: 1, at: now, kind: "finished", message: `failed: ${message}` }],
  };
}
