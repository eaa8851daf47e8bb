import { hash } from "node:crypto";
import { setImmediate as yieldToOthers } from "node:timers/promises";
import type { BulkCancel, BulkCancelResult } from "../../api/jobs.ts";
import { globMatcher } from "../../formats/text/glob.ts";
import type { JobId } from "../../model/ids.ts";
import { isFinished, type Principal } from "../../model/job.ts";
import type { JobSelection, SelectedJob } from "../../protocol/job-queries.ts";
import type { JobView } from "../../protocol/job-views.ts";
import { authorize, isAllowed } from "../auth/authorization.ts";
import type { ClusterAccess } from "../cluster/cluster-access.ts";

/** A shard serves others between two batches, and so does the gateway. */
const BATCH = 250;

export async function cancelJob(cluster: ClusterAccess, id: JobId, asker: Principal): Promise<JobView> {
  const by = await authorize(cluster, asker, { to: "change", job: id });
  const { job } = await cluster.caller.ask(cluster.layout.jobShard(id), "job.cancel", { id, by });
  return job ?? cluster.finishedJob(id);
}

/**
 * Cancels every unfinished job that matches and that the asker may change. No job is cancelled before every shard has
 * saved which of its jobs the key covers, so a repeat, through any gateway, spares what was submitted since.
 */
export async function cancelMatching(
  cluster: ClusterAccess,
  { name, dryRun, waitMs = 0, ...selection }: BulkCancel,
  asker: Principal,
  key: { key: string; keepKeyMs: number } | undefined,
): Promise<BulkCancelResult> {
  const { caller, layout } = cluster;
  const fingerprint = hash("sha256", JSON.stringify([selection, name]), "base64").slice(0, 12);
  const repeat = key && !dryRun ? { ...key, user: asker.user, fingerprint } : undefined;
  const replies = await Promise.all(
    layout.jobShards.map((shard) => caller.ask(shard, "jobs.select", { selection, repeat })),
  );
  const selected = replies.flatMap(({ jobs }) => jobs).sort((a, b) => a.id - b.id);
  const { allowed, refused } = await splitByPermission(cluster, selected, name, asker);
  if (dryRun) return { cancelled: allowed.map(({ id }) => id), stopping: [], refused };

  const cancelled: JobId[] = [];
  const stopping: JobId[] = [];
  // The pending ones go first, or they would start in the capacity that the running ones give up. Among them the newest
  // go first, since a job can wait only for an older one, and may be waiting for its failure.
  const newestFirst = allowed.toReversed();
  for (const state of ["pending", "running"]) {
    const ids = newestFirst.filter((job) => job.state === state).map(({ id }) => id);
    for (let at = 0; at < ids.length; at += BATCH) {
      for (const reply of await cancelBatch(cluster, ids.slice(at, at + BATCH), selection, asker)) {
        cancelled.push(...reply.cancelled);
        stopping.push(...reply.stopping);
      }
    }
  }
  return {
    cancelled: cancelled.sort((a, b) => a - b),
    stopping: await stillStopping(cluster, stopping, waitMs),
    refused,
  };
}

async function splitByPermission(
  cluster: ClusterAccess,
  jobs: SelectedJob[],
  pattern: string | undefined,
  asker: Principal,
): Promise<{ allowed: SelectedJob[]; refused: BulkCancelResult["refused"] }> {
  const matches = globMatcher(pattern ?? "*");
  const allowed: SelectedJob[] = [];
  const refused: BulkCancelResult["refused"] = [];
  const verdicts = new Map<string, boolean>();
  for (const [at, job] of jobs.entries()) {
    if (at % BATCH === 0) await yieldToOthers();
    if (job.name !== pattern && !matches(job.name)) continue;
    const alike = JSON.stringify([job.user, job.queue, job.acls?.modify]);
    if (!verdicts.has(alike)) verdicts.set(alike, await isAllowed(cluster, asker, { to: "change", job }));
    if (verdicts.get(alike)) allowed.push(job);
    else refused.push({ id: job.id, user: job.user });
  }
  return { allowed, refused };
}

function cancelBatch(
  { caller, layout }: ClusterAccess,
  batch: JobId[],
  selection: JobSelection,
  { user }: Principal,
): Promise<{ cancelled: JobId[]; stopping: JobId[] }[]> {
  const calls = layout.jobShards.flatMap((shard) => {
    const ids = batch.filter((id) => layout.jobShard(id) === shard);
    return ids.length > 0 ? [caller.ask(shard, "jobs.cancel", { ids, selection, by: { user } })] : [];
  });
  return Promise.all(calls);
}

async function stillStopping(cluster: ClusterAccess, ids: JobId[], waitMs: number): Promise<JobId[]> {
  const deadline = Date.now() + waitMs;
  const left: JobId[] = [];
  for (let at = 0; at < ids.length; at += BATCH) {
    const leftMs = Math.max(0, deadline - Date.now());
    const jobs = await Promise.all(ids.slice(at, at + BATCH).map((id) => cluster.job(id, leftMs)));
    left.push(...jobs.filter(({ state }) => !isFinished(state)).map(({ id }) => id));
  }
  return left.sort((a, b) => a - b);
}
