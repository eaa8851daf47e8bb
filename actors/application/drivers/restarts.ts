/**
 * When a run that did not finish is followed by another, and how soon. Independent tasks, gangs and masters all ask
 * here, so that docs/restarts.md holds for each of them.
 */

import type { TaskGroupSpec } from "../../../src/model/job.ts";
import type { ContainerEnd } from "../../../src/protocol/container.ts";
import type { ContainerRecord, Interruption, RunCounts } from "../../../src/protocol/jobs.ts";
import type { DriverContext } from "./driver.ts";

/** A run that lasts this long starts the back-off anew. */
export const STEADY_MS = 60_000;
/** A task can kill its supervisor or crash its node, so it may be lost only this often. */
const MOST_LOSSES = 5;
/** A service runs without end, so it is forgiven its losses after a run of this length. */
const SERVICE_STEADY_MS = 3_600_000;
const FIRST_DELAY_MS = 1000;
const LONGEST_RETRY_DELAY_MS = 300_000;
const LONGEST_REQUEUE_DELAY_MS = 30_000;

/** The wait after the `failures`th failure in a row. */
export function retryDelayMs({ retryDelayMs: firstMs = FIRST_DELAY_MS }: TaskGroupSpec, failures: number): number {
  return doubled(firstMs, failures, Math.max(firstMs, LONGEST_RETRY_DELAY_MS));
}

/** The wait after the `interruptions`th interruption in a row. The first costs none. */
export function requeueDelayMs(interruptions: number): number {
  return interruptions > 1 ? doubled(FIRST_DELAY_MS, interruptions - 1, LONGEST_REQUEUE_DELAY_MS) : 0;
}

function doubled(firstMs: number, count: number, longestMs: number): number {
  return Math.min(firstMs * 2 ** Math.min(count - 1, 30), longestMs);
}

/** Nobody knows how far a lost container got: its node may have died before it could report the start. */
export function mayHaveStarted({ startedAt }: ContainerRecord, { reason, commandNeverRan }: ContainerEnd): boolean {
  return reason === "lost" || (startedAt !== undefined && reason !== "returned" && !commandNeverRan);
}

/** `isNewFault` says that the end names a fault of a node that the job did not avoid yet. */
export function interruptionOf(container: ContainerRecord, end: ContainerEnd, isNewFault: boolean): Interruption {
  const hadStarted = mayHaveStarted(container, end);
  const ranMs = hadStarted ? end.at - container.grantedAt : 0;
  if (end.reason === "lost" || end.reason === "abandoned") return { kind: "loss", hadStarted, ranMs };
  return { kind: end.reason === "released" || isNewFault ? "move" : "eviction", hadStarted, ranMs };
}

/** Adds an interruption to `counts`. Returns the wait before the next run, or why there is none. */
export function countInterruption(
  job: Pick<DriverContext, "record" | "progress">,
  counts: RunCounts,
  { kind, hadStarted, ranMs }: Interruption,
  isService = false,
): { delayMs: number } | { final: string } {
  if (hadStarted && job.record.spec.requeue === false)
    return { final: "it does not run again, since its job forbids requeueing" };
  if (kind === "loss") {
    counts.losses = isService && ranMs >= SERVICE_STEADY_MS ? 1 : (counts.losses ?? 0) + 1;
    if (counts.losses >= MOST_LOSSES) {
      const suspicion = "it may be what kills its supervisor or its node";
      return { final: `it was lost ${MOST_LOSSES} times, which is the limit, and does not run again: ${suspicion}` };
    }
  }
  if (kind === "eviction") counts.evictions = ranMs >= STEADY_MS ? 1 : (counts.evictions ?? 0) + 1;
  if (hadStarted) countRestart(job, counts);
  const inARow = { loss: counts.losses, eviction: counts.evictions, move: 0 }[kind];
  return { delayMs: requeueDelayMs(inARow ?? 0) };
}

/** Adds a restart to `counts`, and to the job's total. */
export function countRestart({ progress }: Pick<DriverContext, "progress">, counts: RunCounts): void {
  counts.restarts = (counts.restarts ?? 0) + 1;
  progress.restarts = (progress.restarts ?? 0) + 1;
}
