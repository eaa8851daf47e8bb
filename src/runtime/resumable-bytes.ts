/**
 * One end of a terminal's connection, which goes on where it was when a stream breaks and another takes its place.
 *
 * Each end keeps what it has sent until the other sends a receipt. When they meet again, each says how much it has
 * received, and the other sends the rest. So no key is lost or typed twice. The window is small on purpose: it spans
 * all hops, and whatever is in it must still be shown after Ctrl-C has stopped a flood of output.
 */
import { HeddleError } from "../model/errors.ts";
import type { TerminalBytes, TerminalReceipt } from "../protocol/terminal.ts";

const WINDOW_BYTES = 128 * 1024;
const PIECE_BYTES = 32 * 1024;
const RECEIPT_AFTER_BYTES = WINDOW_BYTES / 4;
const JOINED_BYTES = 1024;

interface Peer {
  send(message: TerminalBytes): unknown;
  sendUrgent(message: TerminalReceipt): void;
}

export class ResumableBytes {
  /** How many bytes have come from the other end. */
  received = 0;
  private receivedAtLastReceipt = 0;
  /** Sent, or to be sent, and without a receipt. */
  private readonly kept: Uint8Array[] = [];
  private keptBytes = 0;
  /** The offset of the first kept byte. */
  private confirmed = 0;
  private peer: Peer | undefined;
  private wakeSender: (() => void) | undefined;

  /** Resolves when the window has taken all of it. One call at a time. */
  async send(bytes: Uint8Array): Promise<void> {
    for (let at = 0; at < bytes.length; at += PIECE_BYTES) {
      while (this.keptBytes >= WINDOW_BYTES) await new Promise<void>((wake) => (this.wakeSender = wake));
      const piece = bytes.subarray(at, at + PIECE_BYTES);
      this.keep(piece);
      this.peer?.send({ kind: "data", bytes: piece });
    }
  }

  /** Sends `peer` all from `offset` on, and whatever follows. */
  resume(peer: Peer, offset: number): void {
    if (offset < this.confirmed)
      throw new HeddleError("conflict", `the bytes from offset ${offset} are no longer kept`);
    this.confirm(offset);
    this.peer = peer;
    for (const bytes of this.kept) peer.send({ kind: "data", bytes });
  }

  /** For another peer, who has received nothing yet and has sent nothing. It gets what is still kept. */
  startOver(): void {
    this.received = 0;
    this.receivedAtLastReceipt = 0;
    this.confirmed = 0;
  }

  countReceived(length: number): void {
    this.received += length;
    if (this.received - this.receivedAtLastReceipt < RECEIPT_AFTER_BYTES) return;
    this.receivedAtLastReceipt = this.received;
    this.peer?.sendUrgent({ kind: "received", offset: this.received });
  }

  /** Takes in a receipt. */
  confirm(offset: number): void {
    if (offset > this.confirmed + this.keptBytes) throw new HeddleError("invalid", `offset ${offset} is past the end`);
    for (let first = this.kept[0]; first && this.confirmed < offset; first = this.kept[0]) {
      const length = Math.min(first.length, offset - this.confirmed);
      if (length === first.length) this.kept.shift();
      else this.kept[0] = first.subarray(length);
      this.confirmed += length;
      this.keptBytes -= length;
    }
    this.wakeSender?.();
  }

  /** Small pieces are joined, so that thousands of single keys are neither kept nor sent again one by one. */
  private keep(piece: Uint8Array): void {
    const last = this.kept.at(-1);
    if (last && last.length + piece.length <= JOINED_BYTES)
      this.kept[this.kept.length - 1] = Buffer.concat([last, piece]);
    else this.kept.push(piece);
    this.keptBytes += piece.length;
  }
}
