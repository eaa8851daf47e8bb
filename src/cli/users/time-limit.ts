// What `heddle time-limit` checks before it asks. A limit that is shorter than was meant stops a running task at once.
import { InvalidArgumentError } from "commander";
import type { Client } from "../../client/client.ts";
import { parseChangedTimeLimitMs } from "../../formats/values/duration.ts";
import { formatDuration } from "../../model/duration.ts";
import { HeddleError } from "../../model/errors.ts";
import type { JobId } from "../../model/ids.ts";
import type { JobView } from "../../protocol/jobs.ts";
import { parsedBy } from "../parsing/options.ts";

/** A bare number is seconds elsewhere in Heddle, and minutes in Slurm. */
export function limitWithUnit(text: string): number {
  if (/^[+-]/.test(text))
    throw new InvalidArgumentError("Give the whole new limit, which counts from each task's start.");
  // No unit would make 0 a limit.
  if (/^[\d.]+$/.test(text.trim()) && Number(text) !== 0)
    throw new InvalidArgumentError("Give it a unit, as in 90m or 6h.");
  return parsedBy(parseChangedTimeLimitMs)(text);
}

export async function setTimeLimit(
  client: Client,
  id: JobId,
  limitMs: number,
  { group, force }: { group?: string; force?: true },
): Promise<JobView> {
  if (!force) await refuseIfPassed(client, id, limitMs, group);
  return client.setTimeLimit(id, `${limitMs}ms`, group);
}

async function refuseIfPassed(client: Client, id: JobId, limitMs: number, only: string | undefined): Promise<void> {
  const job = await client.job(id);
  const now = Date.now();
  if (job.state !== "running" || now - (job.startedAt ?? now) < limitMs) return;
  for await (const { task, group, startedAt = now, end } of client.containers(id)) {
    if (end || group !== (only ?? group) || now - startedAt < limitMs) continue;
    const ran = `task ${task} of job ${id} has run for ${formatDuration(Math.ceil((now - startedAt) / 1000) * 1000, 2)}`;
    const effect = `a limit of ${formatDuration(limitMs)} would stop it now`;
    throw new HeddleError("conflict", `${ran}, so ${effect}; give the whole time from its start, or add --force`);
  }
}
