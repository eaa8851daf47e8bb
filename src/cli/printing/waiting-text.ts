import type { Client } from "../../client/client.ts";
import { note, printable } from "../../deploy/io/notes.ts";
import { formatDuration } from "../../model/duration.ts";
import type { JobId } from "../../model/ids.ts";
import type { Reason } from "../../model/reasons.ts";
import { formatResources } from "../../model/resources.ts";
import type { PartitionFreeCapacity } from "../../protocol/scheduler.ts";

/** Clears the terminal's current line, which may show a progress bar. */
const CLEAR_LINE = "\r\x1b[K";
const FIRST_LOOK_MS = 500;
const SLOWEST_LOOK_MS = 10_000;

function estimateOf({ estimatedStart }: Reason): string[] {
  if (estimatedStart === undefined) return [];
  const leftMs = Math.max(1, Math.ceil((estimatedStart - Date.now()) / 1000)) * 1000;
  return [`expected to start within ${formatDuration(leftMs, 2)}`];
}

export function describeReasons(reasons: readonly Reason[]): string {
  const linesOf = (reason: Reason): string[] => [
    `${reason.code}: ${reason.message}`,
    ...[reason.remedy, ...estimateOf(reason)].map((line) => `  ${line}`),
  ];
  return reasons.flatMap(linesOf).map(printable).join("\n");
}

export function describeFreeCapacity(partitions: readonly PartitionFreeCapacity[]): string {
  const lineOf = ({ partition, free, largest }: PartitionFreeCapacity): string => {
    const tasks = largest.filter(({ memory }) => memory).map(formatResources);
    const fitting = tasks.length > 0 ? `the largest task that fits now: ${tasks.join(" or ")}` : "no task fits now";
    return `free${partition && ` in ${partition}`}: ${formatResources(free)}; ${fitting}`;
  };
  return partitions.map(lineOf).map(printable).join("\n");
}

/** Until the job has started, notes its main reason each time that is of a new kind. Returns a way to stop. */
export function noteWaiting(client: Client, id: JobId): () => void {
  let timer: NodeJS.Timeout | undefined;
  let noted = "starting";
  const look = async (delayMs: number): Promise<void> => {
    if ((await client.job(id, 0)).state !== "pending") return;
    const [main] = (await client.why(id)).reasons;
    if (!timer) return;
    if (main && main.code !== noted && main.code !== "starting") {
      noted = main.code;
      if (process.stderr.isTTY) process.stderr.write(CLEAR_LINE);
      note([`job ${id} waits: ${main.message}`, main.remedy, ...estimateOf(main)].join("; "));
    }
    lookAfter(Math.min(2 * delayMs, SLOWEST_LOOK_MS));
  };
  // A cluster that cannot be reached is reported by the wait itself.
  const lookAfter = (delayMs: number): void => {
    timer = setTimeout(() => look(delayMs).catch(() => {}), delayMs).unref();
  };
  lookAfter(FIRST_LOOK_MS);
  return () => {
    clearTimeout(timer);
    timer = undefined;
  };
}
