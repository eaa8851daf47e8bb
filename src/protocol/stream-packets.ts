// What the two ends of a stream say to each other, over a WebSocket and over the bus alike.
import type { ErrorCode } from "../model/errors.ts";

/** Its other fields are JSON values. */
export interface StreamMessage {
  kind: string;
  bytes?: Uint8Array;
}

export type Packet =
  | { type: "message"; message: StreamMessage }
  /** It overtakes the messages that wait for the reader. */
  | { type: "urgent"; message: StreamMessage }
  /** The reader has taken this many more messages, so the writer may send more. */
  | { type: "taken"; count: number }
  /** No more messages follow in this direction. */
  | { type: "end" }
  /** The stream is over in both directions. */
  | { type: "close"; error?: { code: ErrorCode; message: string } };

/** A writer waits while the reader has yet to take this much. */
export const WINDOW_BYTES = 2 ** 20;
export const LARGEST_MESSAGE_BYTES = 600_000;
export const LARGEST_URGENT_BYTES = 1024;
/** What any value counts for, so that a window of tiny messages is bounded too. */
const OVERHEAD_BYTES = 16;

/** About the memory that a message takes. */
export function sizeOf(value: unknown): number {
  if (value === undefined) return 0;
  if (typeof value === "string" || value instanceof Uint8Array) return OVERHEAD_BYTES + value.length;
  if (typeof value !== "object" || value === null) return OVERHEAD_BYTES;
  let size = OVERHEAD_BYTES;
  for (const inner of Object.values(value)) size += sizeOf(inner);
  return size;
}

export function isPacket(packet: Packet): boolean {
  switch (packet.type) {
    case "message":
    case "urgent": {
      const { kind, bytes } = packet.message ?? {};
      const largest = packet.type === "urgent" ? LARGEST_URGENT_BYTES : LARGEST_MESSAGE_BYTES;
      const hasShape = typeof kind === "string" && (bytes === undefined || bytes instanceof Uint8Array);
      return hasShape && sizeOf(packet.message) <= largest;
    }
    case "taken":
      return Number.isSafeInteger(packet.count) && packet.count > 0;
    case "close":
      return !packet.error || (typeof packet.error.code === "string" && typeof packet.error.message === "string");
    default:
      return packet.type === "end";
  }
}
