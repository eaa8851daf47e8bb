/**
 * One end of a stream: messages in both directions, in order, with flow control. It is the same in a client, a gateway
 * and an agent. Only its `Wire` differs, which is a WebSocket or a share of a connection on the bus.
 *
 * The reader tells the writer how many messages it has taken, and the writer waits while a window's worth is not. So a
 * slow reader costs each hop one window. The wire itself is never paused: that would also hold up pings, urgent
 * messages, and the other streams that share it.
 */
import { HeddleError, invariant, messageOf } from "../../model/errors.ts";
import {
  LARGEST_MESSAGE_BYTES,
  LARGEST_URGENT_BYTES,
  type Packet,
  type StreamMessage,
  sizeOf,
  WINDOW_BYTES,
} from "../../protocol/stream-packets.ts";

/** A hop holds a window, the message that filled it, and one that waits. At a close, two hops send all that at once. */
export const MOST_UNREAD_BYTES = 2 * (WINDOW_BYTES + 2 * LARGEST_MESSAGE_BYTES);
const REPORT_AFTER_BYTES = WINDOW_BYTES / 4;
const MOST_EARLY_URGENT = 64;
const SMALL_BYTES = 16 * 1024;

/** Carries packets whole and in order, or breaks. */
export interface Wire {
  send(packet: Packet): void;
  /** Called once, when the stream is over. */
  release(): void;
}

export class Stream<In extends StreamMessage = StreamMessage, Out extends StreamMessage = StreamMessage> {
  /** Resolves when either end has closed it, with the error if there was one. Messages may still be unread. */
  readonly closed: Promise<HeddleError | undefined>;
  private readonly wire: Wire;
  private readonly aborter = new AbortController();
  private error: HeddleError | undefined;

  private readonly unsent: { packet: Packet; size: number; settle?(isSent: boolean): void }[] = [];
  /** The sizes of the messages that were sent and are not yet taken. */
  private readonly untaken: number[] = [];
  private untakenBytes = 0;
  private windowBytes = WINDOW_BYTES;
  private hasEnded = false;

  private readonly unread: { message: In; size: number }[] = [];
  private unreadBytes = 0;
  private unreported = { count: 0, bytes: 0 };
  private peerHasEnded = false;
  private readonly readers: (() => void)[] = [];
  private readonly earlyUrgent: In[] = [];
  private urgentHandler: ((message: In) => void) | undefined;

  constructor(wire: Wire) {
    this.wire = wire;
    this.closed = new Promise((resolve) => this.signal.addEventListener("abort", () => resolve(this.error)));
  }

  /** Aborts when the stream closes. */
  get signal(): AbortSignal {
    return this.aborter.signal;
  }

  get isClosed(): boolean {
    return this.signal.aborted;
  }

  /** Resolves with true once the message is on its way, or false if it never will be. Its bytes must not change. */
  send(message: Out): Promise<boolean> {
    const size = sizeOf(message);
    invariant(size <= LARGEST_MESSAGE_BYTES, "a stream's message is within the limit");
    if (this.isClosed || this.hasEnded) return Promise.resolve(false);
    return new Promise((settle) => {
      this.unsent.push({ packet: { type: "message", message }, size, settle });
      this.transmit();
    });
  }

  /** For a small message that must not wait behind unread bytes, such as a signal. It may follow `end`. */
  sendUrgent(message: Out): void {
    invariant(sizeOf(message) <= LARGEST_URGENT_BYTES, "an urgent message is small");
    if (!this.isClosed) this.wire.send({ type: "urgent", message });
  }

  /** Those that came before this call are handed over at once. If `handler` throws, the stream closes with that error. */
  onUrgent(handler: (message: In) => void): void {
    this.urgentHandler = handler;
    for (const message of this.earlyUrgent.splice(0)) this.handleUrgent(message);
  }

  /** This end sends no more, and still receives. */
  end(): void {
    if (this.isClosed || this.hasEnded) return;
    this.hasEnded = true;
    this.unsent.push({ packet: { type: "end" }, size: 0 });
    this.transmit();
  }

  /** For a writer that is about to close: from now on nothing waits for the reader. */
  stopWaiting(): void {
    this.windowBytes = Number.POSITIVE_INFINITY;
    this.transmit();
  }

  /** Ends both directions. The peer still gets all that was sent, and then the error, if there is one. */
  close(cause?: unknown): void {
    this.unread.length = 0;
    if (this.isClosed) return;
    this.stopWaiting();
    const error = cause === undefined || cause instanceof HeddleError ? cause : unforeseen(cause);
    this.wire.send({ type: "close", error: error && { code: error.code, message: error.message } });
    this.finish(error);
  }

  /** The next message, or undefined after the last. If the stream failed before its end, it then rejects instead. */
  async receive(): Promise<In | undefined> {
    for (;;) {
      const next = this.unread.shift();
      if (next) {
        this.noteTaken(next.size);
        return next.message;
      }
      if (this.peerHasEnded) return undefined;
      if (this.error) throw this.error;
      if (this.isClosed) return undefined;
      await new Promise<void>((wake) => this.readers.push(wake));
    }
  }

  /** Leaving the loop early leaves the stream open. */
  async *[Symbol.asyncIterator](): AsyncGenerator<In, void> {
    for (let message = await this.receive(); message; message = await this.receive()) yield message;
  }

  /** For the wire: a packet has come from the peer. */
  deliver(packet: Packet): void {
    if (this.isClosed) return;
    switch (packet.type) {
      case "message":
        this.keep(packet.message as In);
        break;
      case "urgent":
        this.handleUrgent(packet.message as In);
        break;
      case "taken":
        for (const size of this.untaken.splice(0, packet.count)) this.untakenBytes -= size;
        this.transmit();
        break;
      case "end":
        this.peerHasEnded = true;
        this.wakeReaders();
        break;
      case "close":
        this.finish(packet.error ? new HeddleError(packet.error.code, packet.error.message) : undefined);
    }
  }

  /** For the wire: it has broken. */
  broken(cause: string): void {
    if (!this.isClosed) this.finish(new HeddleError("unavailable", cause));
  }

  private transmit(): void {
    for (let next = this.unsent[0]; next; next = this.unsent[0]) {
      const { packet, size, settle } = next;
      if (packet.type === "message") {
        if (this.untakenBytes >= this.windowBytes) return;
        this.untaken.push(size);
        this.untakenBytes += size;
      }
      this.unsent.shift();
      this.wire.send(packet);
      settle?.(true);
    }
  }

  private keep(message: In): void {
    // The bytes are a view of a whole frame, which a few of them should not keep in memory.
    if (message.bytes && message.bytes.length < SMALL_BYTES) message.bytes = new Uint8Array(message.bytes);
    const size = sizeOf(message);
    this.unread.push({ message, size });
    this.unreadBytes += size;
    if (this.unreadBytes <= MOST_UNREAD_BYTES) this.wakeReaders();
    else this.close(new HeddleError("limit", "the stream's writer did not wait for its messages to be taken"));
  }

  private handleUrgent(message: In): void {
    try {
      if (this.urgentHandler) this.urgentHandler(message);
      else if (this.earlyUrgent.push(message) > MOST_EARLY_URGENT) this.earlyUrgent.shift();
    } catch (error) {
      this.close(error);
    }
  }

  private noteTaken(size: number): void {
    this.unreadBytes -= size;
    this.unreported.count++;
    this.unreported.bytes += size;
    if (this.unreported.bytes < REPORT_AFTER_BYTES || this.isClosed) return;
    const { count } = this.unreported;
    this.unreported = { count: 0, bytes: 0 };
    this.wire.send({ type: "taken", count });
  }

  private wakeReaders(): void {
    for (const wake of this.readers.splice(0)) wake();
  }

  private finish(error: HeddleError | undefined): void {
    if (this.isClosed) return;
    this.error = error;
    for (const { settle } of this.unsent.splice(0)) settle?.(false);
    this.aborter.abort(error);
    this.wire.release();
    this.wakeReaders();
  }
}

/** Not `unavailable`, which would tell the peer to try again. */
function unforeseen(cause: unknown): HeddleError {
  return new HeddleError("invalid", `the stream failed: ${messageOf(cause)}`);
}

/** Lets `serve` use the stream, and closes it afterwards, with the error if it throws. */
export async function serveStream<S extends Pick<Stream, "close">>(
  stream: S,
  serve: (stream: S) => Promise<unknown>,
): Promise<void> {
  try {
    await serve(stream);
    stream.close();
  } catch (error) {
    stream.close(error);
  }
}
