import { randomUUID } from "node:crypto";
import { headers, type Msg, type NatsConnection } from "nats";
import type { Bus, Cancel } from "../ports.ts";

const PIECE_HEADER = "Heddle-Piece";
const HEADER_ALLOWANCE_BYTES = 1024;
/** In the pieces that one subscription holds. It is also the largest frame. */
const MOST_PARTIAL_BYTES = 512 * 2 ** 20;
/** Frames being put together, for each subscription. Beyond it the oldest is dropped, as any frame may be. */
const MOST_PARTIAL_FRAMES = 64;

/** Core NATS. A frame above the server's payload limit travels in numbered pieces, and is lost if any is. */
export class NatsBus implements Bus {
  private readonly connection: NatsConnection;

  constructor(connection: NatsConnection) {
    this.connection = connection;
  }

  publish(subject: string, bytes: Uint8Array): void {
    if (this.connection.isClosed() || this.connection.isDraining()) return;
    const pieceBytes = (this.connection.info?.max_payload ?? 2 ** 20) - HEADER_ALLOWANCE_BYTES;
    if (bytes.length <= pieceBytes) {
      this.connection.publish(subject, bytes);
      return;
    }
    const frame = randomUUID();
    const count = Math.ceil(bytes.length / pieceBytes);
    for (let index = 0; index < count; index++) {
      const header = headers();
      header.set(PIECE_HEADER, `${frame} ${index} ${count}`);
      const piece = bytes.subarray(index * pieceBytes, (index + 1) * pieceBytes);
      this.connection.publish(subject, piece, { headers: header });
    }
  }

  subscribe(pattern: string, deliver: (bytes: Uint8Array, subject: string) => void): Cancel {
    const partial = new Map<string, Uint8Array[]>();
    const subscription = this.connection.subscribe(pattern, {
      callback(error, message) {
        const bytes = error ? undefined : assemble(partial, message);
        try {
          if (bytes) deliver(bytes, message.subject);
        } catch (failure) {
          // The client would swallow it, and a broken invariant must stop the thread.
          queueMicrotask(() => {
            throw failure;
          });
        }
      },
    });
    return () => subscription.unsubscribe();
  }
}

function assemble(partial: Map<string, Uint8Array[]>, message: Msg): Uint8Array | undefined {
  const piece = message.headers?.get(PIECE_HEADER);
  if (!piece) return message.data;
  const [frame, index, count] = piece.split(" ");
  const key = `${message.subject} ${frame}`;
  const pieces = partial.get(key) ?? [];
  partial.delete(key);
  if (Number(index) !== pieces.length) return undefined;
  pieces.push(message.data);
  if (pieces.length === Number(count)) return Buffer.concat(pieces);
  partial.set(key, pieces);
  let held = [...partial.values()].flat().reduce((sum, { length }) => sum + length, 0);
  for (const [oldest, dropped] of partial) {
    if (partial.size <= MOST_PARTIAL_FRAMES && held <= MOST_PARTIAL_BYTES) break;
    partial.delete(oldest);
    for (const { length } of dropped) held -= length;
  }
  return undefined;
}
