// Writes a stream of input into a task's pipe, and says after each write how much has gone in. A client that sends again
// from there, to this agent or the next, repeats nothing.
import { constants, existsSync, openSync } from "node:fs";
import { Socket } from "node:net";
import { setTimeout as delay } from "node:timers/promises";
import { HeddleError } from "../../model/errors.ts";
import type { ContainerId } from "../../model/ids.ts";
import type { InputPiece } from "../../protocol/task-io.ts";
import type { StreamHandler, StreamToGateway } from "../../runtime/streams/stream-server.ts";
import { attempt } from "../host/system.ts";
import { endInput, type InputProgress, progressOf, writeWhatFits } from "./piped-input.ts";
import type { ProcessRunner } from "./process-runner.ts";
import type { Task } from "./task.ts";

/** A task says that its pipe is open only in its record, moments after its start. */
const SLOWEST_LOOK_MS = 100;

export function inputFeeder(runner: ProcessRunner): StreamHandler<"stdin"> {
  return async ({ container }, stream) => {
    const task = await startedTask(runner, container, stream.signal);
    if (!task) return;
    const pipe = runner.records.path(container, ".stdin");
    for await (const piece of stream) {
      const progress = progressOf(task, piece.offset);
      if (!(await write(task, pipe, progress, piece, stream))) return;
      if (!piece.end) continue;
      endInput(task, runner.processesOf(container), progress);
      return;
    }
  };
}

/** The task, once its pipe is open. Undefined if it has ended. */
async function startedTask(runner: ProcessRunner, id: ContainerId, signal: AbortSignal): Promise<Task | undefined> {
  for (let waitMs = 1; !signal.aborted; waitMs = Math.min(2 * waitMs, SLOWEST_LOOK_MS)) {
    const task = runner.task(id);
    if (task ? task.exit : !runner.isPreparing(id)) return undefined;
    if (task && !existsSync(runner.records.path(id, ".stdin"))) {
      throw new HeddleError("conflict", "its task takes no input, since its job was submitted without pipeStdin");
    }
    if (task?.record.holder === undefined) task?.refresh();
    if (task?.record.holder !== undefined) return task;
    await delay(waitMs);
  }
  return undefined;
}

/** Returns whether the task takes more. */
async function write(
  task: Task,
  pipe: string,
  progress: InputProgress,
  { offset, bytes }: InputPiece,
  stream: StreamToGateway<"stdin">,
): Promise<boolean> {
  if (progress.taken < offset) throw new HeddleError("conflict", "another client feeds its task too");
  for (;;) {
    // A write that a broken stream began counts first.
    while (progress.waiting) await progress.waiting;
    if (progress.closed || task.exit || stream.isClosed) return false;
    progress.taken += writeWhatFits(pipe, bytes.subarray(progress.taken - offset));
    const next = bytes.subarray(progress.taken - offset).subarray(0, 1);
    if (next.length > 0) progress.waiting = writeOnceItFits(pipe, next, progress);
    await stream.send({ kind: "taken", offset: progress.taken });
    if (next.length === 0) return true;
  }
}

/**
 * Node can wait for space in a pipe only by writing to it, and does not say how much of a write has gone in. With one
 * byte that is all or nothing.
 */
async function writeOnceItFits(pipe: string, byte: Uint8Array, progress: InputProgress): Promise<void> {
  const isWritten = await new Promise<boolean>((resolve) => {
    const isOpen = attempt(() => {
      const socket = new Socket({ fd: openSync(pipe, constants.O_WRONLY | constants.O_NONBLOCK), readable: false });
      socket.unref().on("error", () => {});
      socket.write(byte, (error) => {
        socket.destroy();
        resolve(!error);
      });
    });
    if (!isOpen) resolve(false);
  });
  if (isWritten) progress.taken++;
  else progress.closed = true;
  progress.waiting = undefined;
}
