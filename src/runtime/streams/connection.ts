/**
 * One end of the connection between a gateway and an agent, which all streams between the two share.
 *
 * The bus may drop, repeat or delay a frame. So what the streams send in one turn of the event loop is cut into numbered
 * segments, each of which is sent again until it is acknowledged. The receiver keeps those that come early, and hands
 * them on in order. The bytes in flight are bounded, since NATS drops a subscriber that falls too far behind.
 *
 * Each end speaks at least once a beat, so a silent stream costs nothing of its own. Silence is counted in beats and not
 * in time: a process that was frozen must not blame its peer.
 */
import type { Opening, Parcel, Segment } from "../../protocol/stream-frames.ts";
import { sizeOf } from "../../protocol/stream-packets.ts";
import type { Cancel, Clock } from "../ports.ts";
import { Stream } from "./stream.ts";

const SEGMENT_BYTES = 256 * 1024;
const IN_FLIGHT = { bytes: 2 * 2 ** 20, segments: 256 };
/** An acknowledgement waits this long for a segment to travel with, unless much has come. */
const ACK_DELAY = { ms: 20, bytes: IN_FLIGHT.bytes / 4, segments: IN_FLIGHT.segments / 4 };
const RESEND_MS = { first: 300, longest: 2000 };
const BEAT_MS = 2000;
const MOST_SILENT_BEATS = 8;

export interface ConnectionOwner {
  transmit(segment: Segment): void;
  /** The peer has opened a stream. Only an agent's end takes that. */
  opened?(stream: Stream, opening: Opening): void;
  /** Once a beat while it has no stream, and nothing left to send. */
  idle?(beats: number): void;
  /** The peer has not been heard for too long. */
  silent(): void;
}

export class Connection {
  private readonly clock: Clock;
  private readonly owner: ConnectionOwner;
  private readonly streams = new Map<number, Stream>();
  private lastStream = 0;
  private state: "waiting" | "open" | "closed" = "waiting";

  private readonly unsent: Parcel[] = [];
  private readonly inFlight: { sequence: number; parcels: Parcel[]; bytes: number }[] = [];
  private inFlightBytes = 0;
  private lastSent = 0;
  private isFlushRequested = false;
  private cancelResend: Cancel | undefined;

  private lastReceived = 0;
  private readonly early = new Map<number, Parcel[]>();
  private unacknowledged = { bytes: 0, segments: 0 };
  private cancelAck: Cancel | undefined;

  private silentBeats = 0;
  private idleBeats = 0;
  private cancelBeat: Cancel | undefined;

  constructor(clock: Clock, owner: ConnectionOwner) {
    this.clock = clock;
    this.owner = owner;
  }

  /** Until then streams can be opened, and what they send waits. */
  start(): void {
    this.state = "open";
    this.cancelBeat = this.clock.after(BEAT_MS, () => this.beat());
    this.requestFlush();
  }

  open(kind: string, request: unknown): Stream {
    const id = ++this.lastStream;
    this.enqueue([id, { type: "open", kind, request }]);
    return this.addStream(id);
  }

  receive({ ack, sequence, parcels = [] }: Segment): void {
    if (this.state !== "open") return;
    this.silentBeats = 0;
    this.acknowledged(ack);
    if (sequence === undefined) return;
    const ahead = sequence - this.lastReceived;
    if (ahead > 0 && ahead <= IN_FLIGHT.segments) this.early.set(sequence, parcels);
    for (let next = this.early.get(this.lastReceived + 1); next; next = this.early.get(this.lastReceived + 1)) {
      this.early.delete(++this.lastReceived);
      for (const parcel of next) this.deliver(parcel);
    }
    this.oweAck(parcels);
  }

  /** Breaks its streams with this cause. */
  close(cause: string): void {
    this.state = "closed";
    for (const cancel of [this.cancelBeat, this.cancelAck, this.cancelResend]) cancel?.();
    this.early.clear();
    for (const stream of this.streams.values()) stream.broken(cause);
  }

  private addStream(id: number): Stream {
    const stream = new Stream({ send: (packet) => this.enqueue([id, packet]), release: () => this.streams.delete(id) });
    this.streams.set(id, stream);
    this.idleBeats = 0;
    return stream;
  }

  private deliver([id, packet]: Parcel): void {
    if (packet.type !== "open") this.streams.get(id)?.deliver(packet);
    else if (this.state === "open") this.owner.opened?.(this.addStream(id), packet);
  }

  private enqueue(parcel: Parcel): void {
    this.unsent.push(parcel);
    this.requestFlush();
  }

  private requestFlush(): void {
    if (this.isFlushRequested || this.unsent.length === 0) return;
    this.isFlushRequested = true;
    this.clock.soon(() => {
      this.isFlushRequested = false;
      this.flush();
    });
  }

  private flush(): void {
    if (this.state !== "open") return;
    while (
      this.unsent.length > 0 &&
      this.inFlightBytes < IN_FLIGHT.bytes &&
      this.inFlight.length < IN_FLIGHT.segments
    ) {
      let bytes = 0;
      let count = 0;
      while (count < this.unsent.length && bytes < SEGMENT_BYTES) bytes += sizeOf(this.unsent[count++]);
      const segment = { sequence: ++this.lastSent, parcels: this.unsent.splice(0, count), bytes };
      this.inFlight.push(segment);
      this.inFlightBytes += bytes;
      this.transmit(segment);
    }
    if (!this.cancelResend) this.planResend(RESEND_MS.first);
  }

  private transmit({ sequence, parcels }: Pick<Segment, "sequence" | "parcels"> = {}): void {
    this.cancelAck?.();
    this.cancelAck = undefined;
    this.unacknowledged = { bytes: 0, segments: 0 };
    this.owner.transmit({ kind: "segment", ack: this.lastReceived, sequence, parcels });
  }

  private oweAck(parcels: Parcel[]): void {
    if (this.state !== "open") return;
    const owed = this.unacknowledged;
    owed.bytes += sizeOf(parcels);
    owed.segments++;
    if (owed.bytes >= ACK_DELAY.bytes || owed.segments >= ACK_DELAY.segments) this.transmit();
    else this.cancelAck ??= this.clock.after(ACK_DELAY.ms, () => this.transmit());
  }

  private acknowledged(ack: number): void {
    const count = this.inFlight.findLastIndex(({ sequence }) => sequence <= ack) + 1;
    if (count === 0) return;
    for (const { bytes } of this.inFlight.splice(0, count)) this.inFlightBytes -= bytes;
    this.planResend(RESEND_MS.first);
    this.requestFlush();
  }

  private planResend(delayMs: number): void {
    this.cancelResend?.();
    this.cancelResend = undefined;
    if (this.inFlight.length === 0) return;
    this.cancelResend = this.clock.after(delayMs, () => {
      for (const segment of this.inFlight) this.transmit(segment);
      this.planResend(Math.min(2 * delayMs, RESEND_MS.longest));
    });
  }

  private beat(): void {
    if (++this.silentBeats > MOST_SILENT_BEATS) {
      this.owner.silent();
      return;
    }
    this.cancelBeat = this.clock.after(BEAT_MS, () => this.beat());
    this.transmit();
    if (this.streams.size + this.unsent.length + this.inFlight.length === 0) this.owner.idle?.(++this.idleBeats);
  }
}
