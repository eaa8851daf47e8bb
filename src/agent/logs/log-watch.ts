// Tells a gateway when a task has written. A file is watched only while a gateway has read all of it, so a silent task
// costs nothing, and neither does a busy one whose reader is slow.
import { type FSWatcher, watch } from "node:fs";
import { setTimeout as delay } from "node:timers/promises";
import type { ContainerId, JobId } from "../../model/ids.ts";
import type { LogOffsets } from "../../protocol/task-io.ts";
import type { StreamHandler } from "../../runtime/streams/stream-server.ts";
import { attempt } from "../host/system.ts";
import type { Logs } from "./logs.ts";

/** So that a task which writes without a pause is read in pieces, and not line by line. */
const BETWEEN_NOTICES_MS = 15;
/** For a file that cannot be watched: the task has yet to create it, or the kernel has no watches left. */
const LOOK_AGAIN_MS = { first: 5, slowest: 500 };

export function logWatcher(logs: Logs): StreamHandler<"logs.watch"> {
  return async ({ job, container }, stream) => {
    for await (const offsets of stream) {
      await stream.send({ kind: "grown", ...(await growth(logs, job, container, offsets, stream.signal)) });
      await delay(BETWEEN_NOTICES_MS);
    }
  };
}

/** The sizes, once one is beyond its offset or `signal` has aborted. */
async function growth(
  logs: Logs,
  job: JobId,
  id: ContainerId,
  offsets: LogOffsets,
  signal: AbortSignal,
): Promise<LogOffsets> {
  for (let againMs = LOOK_AGAIN_MS.first; ; againMs = Math.min(2 * againMs, LOOK_AGAIN_MS.slowest)) {
    let wake = (): void => {};
    const changed = new Promise<void>((resolve) => (wake = resolve));
    // The watches come before the look, so that no write falls between the two.
    const watchers: FSWatcher[] = [];
    const areWatched = logs
      .liveFiles(job, id)
      .map((path) => attempt(() => watchers.push(watch(path, { persistent: false }, wake).on("error", wake))));
    const timer = areWatched.includes(false) ? setTimeout(wake, againMs) : undefined;
    const stopListening = logs.onMove(id, wake);
    signal.addEventListener("abort", wake);
    try {
      const sizes = logs.sizes(job, id);
      if (signal.aborted || sizes.stdout > offsets.stdout || sizes.stderr > offsets.stderr) return sizes;
      await changed;
    } finally {
      for (const watcher of watchers) watcher.close();
      clearTimeout(timer);
      stopListening();
      signal.removeEventListener("abort", wake);
    }
  }
}
