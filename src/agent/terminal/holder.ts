/**
 * Holds one task's terminal, in a process of its own. The kernel hangs a terminal up when its master side is closed, so
 * an agent that held it would take the task along when it died. containerd's shim exists for the same reason.
 *
 * Clients reach the holder through the agent, one at a time. It outlives its task until a client has had the last of the
 * output, since a short command ends before anyone can attach, or until none has been attached for a while.
 */
import { once } from "node:events";
import { HeddleError } from "../../model/errors.ts";
import type { TerminalSpec } from "../../model/terminal.ts";
import type { FromTerminal, TerminalAttach, ToTerminal } from "../../protocol/terminal.ts";
import { ResumableBytes } from "../../runtime/resumable-bytes.ts";
import type { Stream } from "../../runtime/streams/stream.ts";
import type { PseudoTerminal } from "./pseudo-terminal.ts";

const LONGEST_LINGER_MS = 60_000;

/** Its process's one argument, as JSON. It answers with a line that names the terminal's device. */
export interface HolderSetup {
  /** Relative to its working directory. */
  socket: string;
  spec: TerminalSpec;
  owner?: { uid: number };
}

/** `finish` is from the agent itself, in place of `attach`: the task's processes are gone. */
export type ToHolder = ToTerminal | { kind: "finish" };
type Connection = Stream<ToHolder, FromTerminal>;

export class Holder {
  private readonly terminal: PseudoTerminal;
  private readonly lingerMs: number;
  private readonly bytes = new ResumableBytes();
  private client: string | undefined;
  private attached: Connection | undefined;
  private detachedAt = performance.now();
  private isTaskGone = false;
  private isAllSent = false;
  private isAllDelivered = false;

  constructor(terminal: PseudoTerminal, timeoutMs: number) {
    this.terminal = terminal;
    this.lingerMs = Math.min(timeoutMs, LONGEST_LINGER_MS);
    void this.sendOutput();
  }

  /** Whether its process may exit. */
  get isDone(): boolean {
    const isDeserted = !this.attached && performance.now() - this.detachedAt >= this.lingerMs;
    return this.isAllDelivered || (this.isTaskGone && isDeserted);
  }

  async serve(connection: Connection): Promise<void> {
    const first = await connection.receive();
    if (first?.kind === "finish") {
      this.isTaskGone = true;
      this.terminal.finish();
      return;
    }
    if (first?.kind !== "attach") throw new HeddleError("invalid", "a terminal's stream begins with attach");
    this.attach(connection, first);
    try {
      await this.takeInput(connection);
      await connection.closed;
    } finally {
      if (this.attached === connection) {
        this.attached = undefined;
        this.detachedAt = performance.now();
      }
    }
  }

  private attach(connection: Connection, { client, offset, size }: TerminalAttach): void {
    const isSameClient = client === this.client;
    // A client's own earlier stream has broken somewhere, or this one has come late. Then the client tries again.
    this.attached?.close(
      isSameClient
        ? new HeddleError("unavailable", "the client has attached again")
        : new HeddleError("conflict", "another client has attached to its terminal"),
    );
    if (!isSameClient) this.bytes.startOver();
    this.client = client;
    void connection.send({ kind: "attached", offset: this.bytes.received });
    this.bytes.resume(connection, offset);
    this.attached = connection;
    if (this.isAllSent) void connection.send({ kind: "ended" });
    this.terminal.resize(size);
    connection.onUrgent((message) => this.control(message));
  }

  /** Those that should be urgent are taken in their turn too. */
  private control(message: ToHolder): void {
    if (message.kind === "resize") this.terminal.resize(message.size);
    else if (message.kind === "received") this.bytes.confirm(message.offset);
    else if (message.kind === "leave") this.isAllDelivered = this.isAllSent;
  }

  private async takeInput(connection: Connection): Promise<void> {
    const { input } = this.terminal;
    for await (const message of connection) {
      if (message.kind !== "data") {
        this.control(message);
        continue;
      }
      if (input.writableNeedDrain) await once(input, "drain", { signal: connection.signal });
      if (this.attached !== connection) return;
      input.write(message.bytes);
      this.bytes.countReceived(message.bytes.length);
    }
  }

  private async sendOutput(): Promise<void> {
    for await (const bytes of this.terminal.output) await this.bytes.send(bytes);
    this.isAllSent = true;
    void this.attached?.send({ kind: "ended" });
  }
}
