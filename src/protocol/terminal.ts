// What a client and a task's terminal say to each other. The gateway and the agent only pass it on. A terminal's holder
// outlives an upgrade of its agent, so these messages change only by additions.
import type { TerminalSize } from "../model/terminal.ts";

/** Keys in one direction, output in the other. */
export interface TerminalBytes {
  kind: "data";
  bytes: Uint8Array;
}

/** Urgent. So many bytes have arrived in all, and their sender need not keep them. */
export interface TerminalReceipt {
  kind: "received";
  offset: number;
}

/** The first message of each stream. It takes the terminal from any other client. */
export interface TerminalAttach {
  kind: "attach";
  /** The same for each attach of one client. Offsets count from that client's first. */
  client: string;
  /** How much output it has received. */
  offset: number;
  size: TerminalSize;
}

export type ToTerminal =
  | TerminalAttach
  | TerminalBytes
  | TerminalReceipt
  /** Urgent. */
  | { kind: "resize"; size: TerminalSize }
  /** Urgent. The answer to `ended`: the terminal need not be kept any longer. */
  | { kind: "leave" };

export type FromTerminal =
  /** The first message. `offset` is how much input the terminal has received. */
  | { kind: "attached"; offset: number }
  | TerminalBytes
  | TerminalReceipt
  /** The task is gone, and all of its output was sent. */
  | { kind: "ended" };
