// What streams put on the wire. src/runtime/streams/ explains the mechanism, and streams.ts lists the kinds of stream.
import { packVersioned, unpackVersioned } from "./codec.ts";
import { isPacket, type Packet } from "./stream-packets.ts";

/** The first packet of a stream from a gateway to an agent. */
export interface Opening {
  type: "open";
  kind: string;
  request: unknown;
}

/** A packet, with the number that its stream has on its connection. */
export type Parcel = [stream: number, packet: Packet | Opening];

/** One step of a connection. Without a sequence it is an acknowledgement or a keep-alive. */
export interface Segment {
  kind: "segment";
  /** The last segment that the sender has received in order. */
  ack: number;
  /** Segments count from 1 in each direction. */
  sequence?: number;
  parcels?: Parcel[];
}

/** The sender has no such connection, or has it no longer. */
export interface Reset {
  kind: "reset";
}

/** A gateway asks for a connection, and the agent answers with the `key` that names it from then on. */
export type Handshake = { kind: "hello"; attempt: number } | { kind: "welcome"; attempt: number };

export type StreamFrame = (Segment | Reset | Handshake) & { gateway: string; key?: string };

export function packStreamFrame(frame: StreamFrame): Uint8Array {
  return packVersioned(frame);
}

/** Undefined for bytes that are not a well-formed frame. */
export function readStreamFrame(bytes: Uint8Array): StreamFrame | undefined {
  try {
    const frame = unpackVersioned<StreamFrame>(bytes);
    return isName(frame.gateway) && (frame.kind === "hello" || isName(frame.key)) && hasItsFields(frame)
      ? frame
      : undefined;
  } catch {
    return undefined;
  }
}

function hasItsFields(frame: StreamFrame): boolean {
  switch (frame.kind) {
    case "hello":
    case "welcome":
      return isCount(frame.attempt);
    case "segment":
      return isCount(frame.ack) && isCount(frame.sequence ?? 0) && (frame.parcels ?? []).every(isParcel);
    default:
      return frame.kind === "reset";
  }
}

function isParcel([stream, packet]: Parcel): boolean {
  return isCount(stream) && (packet.type === "open" ? isName(packet.kind) : isPacket(packet));
}

function isName(value: unknown): boolean {
  return typeof value === "string" && value.length > 0 && value.length <= 128;
}

function isCount(value: number): boolean {
  return Number.isSafeInteger(value) && value >= 0;
}
