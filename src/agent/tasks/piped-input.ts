import { closeSync, constants, openSync, writeSync } from "node:fs";
import { setTimeout as delay } from "node:timers/promises";
import type { Request, Result } from "../../protocol/messages.ts";
import { signal } from "../../runtime/processes.ts";
import { attempt } from "../host/system.ts";
import type { Task } from "./task.ts";

/** Below the time after which a call is sent again. */
const PATIENCE_MS = 700;

/** How much of each task's input has gone into its pipe. A new agent takes the client's word for it. */
const progress = new WeakMap<Task, Result<"stdin.write">>();

/** Feeds a task's pipe for a moment. Bytes that it has already taken are skipped, so a call is safe to repeat. */
export async function feedInput(
  task: Task,
  pipe: string,
  { offset, bytes, end }: Request<"stdin.write">,
): Promise<Result<"stdin.write">> {
  const state = progress.get(task) ?? { taken: offset, closed: false };
  progress.set(task, state);
  const wanted = offset + bytes.length;
  const deadline = Date.now() + PATIENCE_MS;
  for (let waitMs = 1; !state.closed && !task.exit && state.taken >= offset && Date.now() < deadline; ) {
    if (task.record.holder === undefined) task.refresh();
    const { holder } = task.record;
    const written =
      holder !== undefined && state.taken < wanted ? write(pipe, bytes.subarray(state.taken - offset)) : 0;
    state.taken += written;
    if (holder !== undefined && state.taken >= wanted) {
      if (end && task.processSet.members().includes(holder)) signal(holder, "SIGKILL");
      state.closed = end;
      break;
    }
    waitMs = written > 0 ? 1 : Math.min(waitMs * 2, 50);
    await delay(waitMs);
  }
  return { taken: state.taken, closed: state.closed || task.exit !== undefined };
}

function write(pipe: string, bytes: Uint8Array): number {
  let written = 0;
  attempt(() => {
    const file = openSync(pipe, constants.O_WRONLY | constants.O_NONBLOCK);
    attempt(() => {
      while (written < bytes.length) written += writeSync(file, bytes, written);
    });
    closeSync(file);
  });
  return written;
}
