// The streams by which a gateway learns of a task's output, and feeds its input.
import type { ContainerId, JobId } from "../model/ids.ts";
import type { LogStream } from "./container.ts";

/** A number of bytes for each of a container's two streams. */
export type LogOffsets = Record<LogStream, number>;

export interface InputPiece {
  kind: "input";
  offset: number;
  bytes: Uint8Array;
  /** The input ends with these bytes. */
  end: boolean;
}

/** So much of the input has gone into the task's pipe. */
export interface InputTaken {
  kind: "taken";
  offset: number;
}

export interface TaskIoStreams {
  /** Each `await` is answered once, when the container has written beyond those offsets. */
  "logs.watch": {
    request: { job: JobId; container: ContainerId };
    toAgent: { kind: "await" } & LogOffsets;
    fromAgent: { kind: "grown" } & LogOffsets;
  };
  /** Bytes that the task has already are skipped. The agent closes it when the task takes no more. */
  stdin: { request: { container: ContainerId }; toAgent: InputPiece; fromAgent: InputTaken };
}
