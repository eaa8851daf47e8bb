import { closeSync, constants, openSync, writeSync } from "node:fs";
import { setTimeout as delay } from "node:timers/promises";
import type { Request, Result } from "../../protocol/messages.ts";
import { signal } from "../../runtime/processes.ts";
import { attempt } from "../host/system.ts";
import type { Task } from "./task.ts";

/** Below the time after which a call is sent again. */
const PATIENCE_MS = 700;

export interface InputProgress {
  /** How much of the input has gone into the pipe. */
  taken: number;
  closed: boolean;
  /** A write that waits for space in the pipe. */
  waiting?: Promise<void>;
}

const progresses = new WeakMap<Task, InputProgress>();

/** A new agent takes the client's word, `offset`, for how much the task has. */
export function progressOf(task: Task, offset: number): InputProgress {
  const progress = progresses.get(task) ?? { taken: offset, closed: false };
  progresses.set(task, progress);
  return progress;
}

/** Lets the task read to the end of its input. `members` are its processes. */
export function endInput({ record: { holder } }: Task, members: number[], progress: InputProgress): void {
  if (holder !== undefined && members.includes(holder)) signal(holder, "SIGKILL");
  progress.closed = true;
}

/**
 * Feeds a task's pipe for a moment, for clients that do not stream. Bytes that it has already taken are skipped, so a call
 * is safe to repeat.
 */
export async function feedInput(
  task: Task,
  pipe: string,
  { offset, bytes, end }: Request<"stdin.write">,
): Promise<Result<"stdin.write">> {
  const state = progressOf(task, offset);
  const wanted = offset + bytes.length;
  const deadline = Date.now() + PATIENCE_MS;
  for (let waitMs = 1; !state.closed && !task.exit && state.taken >= offset && Date.now() < deadline; ) {
    if (task.record.holder === undefined) task.refresh();
    const { holder } = task.record;
    const mayWrite = holder !== undefined && state.taken < wanted && !state.waiting;
    const written = mayWrite ? writeWhatFits(pipe, bytes.subarray(state.taken - offset)) : 0;
    state.taken += written;
    if (holder !== undefined && state.taken >= wanted) {
      if (end) endInput(task, task.processSet.members(), state);
      break;
    }
    waitMs = written > 0 ? 1 : Math.min(waitMs * 2, 50);
    await delay(waitMs);
  }
  return { taken: state.taken, closed: state.closed || task.exit !== undefined };
}

export function writeWhatFits(pipe: string, bytes: Uint8Array): number {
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
