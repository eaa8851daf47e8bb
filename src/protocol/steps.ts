// What a step is asked for with, and the messages of the stream that joins it to its caller.
import type { ContainerId } from "../model/ids.ts";
import type { TerminalSize } from "../model/terminal.ts";
import type { LogStream } from "./container.ts";

export interface StepTerminal {
  size: TerminalSize;
  /** The value of TERM. */
  term: string;
}

export interface StepRequest {
  container: ContainerId;
  /** Its caller chooses it. A container starts at most one step with an id. */
  id: string;
  command: string[];
  terminal?: StepTerminal;
}

export interface StepExit {
  /** As a shell gives it: 128 and the number of a signal that killed it. */
  exitCode: number;
  /** The cause, where its end was Heddle's doing. */
  message?: string;
}

/** A signal and a size are sent as urgent messages. The stream's end is the end of the input. */
export type ToStep =
  { kind: "stdin"; bytes: Uint8Array } | { kind: "signal"; name: string } | { kind: "resize"; size: TerminalSize };

export type FromStep = { kind: "started" } | { kind: LogStream; bytes: Uint8Array } | ({ kind: "exit" } & StepExit);
