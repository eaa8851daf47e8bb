// On a WebSocket each packet is one frame: a line of JSON, and after it the bytes of its message, if it has any.
// The console uses this too, so it imports nothing of Node's.
import { isPacket, type Packet } from "../../protocol/stream-packets.ts";

export const LARGEST_FRAME_BYTES = 2 ** 20;
/** A gateway pings each client this often. Either end gives the other up after three such times of silence. */
export const PING_MS = 15_000;
export const MOST_SILENT_PINGS = 3;

const NEWLINE = 10;
const encoder = new TextEncoder();
const decoder = new TextDecoder();

export function packetToFrame(packet: Packet): Uint8Array<ArrayBuffer> {
  if (!("message" in packet) || !packet.message.bytes) return encoder.encode(JSON.stringify(packet));
  const { bytes, ...message } = packet.message;
  const line = encoder.encode(`${JSON.stringify({ type: packet.type, message })}\n`);
  const frame = new Uint8Array(line.length + bytes.length);
  frame.set(line);
  frame.set(bytes, line.length);
  return frame;
}

/** Undefined for a frame that is not a well-formed packet. */
export function frameToPacket(frame: Uint8Array): Packet | undefined {
  const lineEnd = frame.indexOf(NEWLINE);
  try {
    const packet: Packet = JSON.parse(decoder.decode(lineEnd < 0 ? frame : frame.subarray(0, lineEnd)));
    if (lineEnd >= 0 && "message" in packet) packet.message.bytes = frame.subarray(lineEnd + 1);
    return isPacket(packet) ? packet : undefined;
  } catch {
    return undefined;
  }
}
