import type { LinkFrame } from "../protocol/frames.ts";
import { kindOf, nodeOf, type Peer } from "../protocol/layout.ts";
import { packBody, readBody } from "../protocol/link-body.ts";
import type { Message } from "../protocol/messages.ts";
import { isFromAgent } from "../protocol/shapes.ts";
import type { LinkKey } from "./actor.ts";
import type { Cancel, Clock } from "./ports.ts";

/** Bodies in flight to one peer. Beyond it, state is coalesced by key instead of queued. */
const WINDOW = 32;
const LARGEST_EARLY_BYTES = 2 ** 20;
const TICK_MS = 50;
const FIRST_RESEND_MS = 300;
const SLOWEST_RESEND_MS = 2000;

export interface LinkOwner {
  transmit(peer: Peer, frame: LinkFrame): void;
  /** Must save the epoch, if it is to be refused after a restart, and send the peer its whole state. */
  linked(peer: Peer, epoch: number): void;
  /** `whole` marks the peer's report. */
  deliver(peer: Peer, messages: Message[], whole: boolean): void;
  /** Something can be sealed. */
  wake(): void;
  /** A peer knows a later epoch of this end, or has given up on this one. */
  outranked(how: "superseded" | "expelled", epoch: number): void;
  malformed(peer: Peer): void;
}

class Link {
  readonly peer: Peer;
  readonly peerEpoch: number;
  readonly unsent = new Map<LinkKey, Message>();
  /** Released bodies that the peer has not acknowledged, oldest first. */
  readonly inFlight: Uint8Array[] = [];
  /** Bodies that came before their turn, by sequence. With them one resend mends any number of gaps. */
  early: Map<number, Uint8Array> | undefined;
  sealed = 0;
  acknowledged = 0;
  received = 0;
  /** The last `received` that the peer was told. */
  confirmed = 0;
  /** When the oldest body in flight began to wait for its acknowledgement. */
  waitingSince = 0;
  resendAt = 0;
  resendMs = FIRST_RESEND_MS;
  expelled = false;

  constructor(peer: Peer, peerEpoch: number) {
    this.peer = peer;
    this.peerEpoch = peerEpoch;
  }
}

/**
 * One end of reliable, ordered delivery over a lossy bus. A link lasts as long as the epochs of both its ends, and
 * starts with a report of all state, so nothing about it needs to survive a crash.
 */
export class Links {
  private readonly self: Peer;
  private readonly epoch: number;
  private readonly clock: Clock;
  private readonly owner: LinkOwner;
  private readonly floors: ReadonlyMap<Peer, number>;
  private readonly links = new Map<Peer, Link>();
  private readonly sealable = new Set<Link>();
  /** The links that owe or await an acknowledgement. No timer runs while there is none. */
  private readonly unsettled = new Set<Link>();
  private cancelTick: Cancel | undefined;
  /** How long acknowledgements have been taking, over all links. */
  private roundTripMs = 0;

  /** `floors` holds the highest epoch of each peer that an earlier life of this end has saved. */
  constructor(self: Peer, epoch: number, clock: Clock, owner: LinkOwner, floors: ReadonlyMap<Peer, number>) {
    this.self = self;
    this.epoch = epoch;
    this.clock = clock;
    this.owner = owner;
    this.floors = floors;
  }

  /** Keys that wait to be sent, and bodies that wait to be acknowledged. */
  get backlog(): number {
    let backlog = 0;
    for (const { unsent, inFlight } of this.links.values()) backlog += unsent.size + inFlight.length;
    return backlog;
  }

  /** Without a link the message is dropped: the report that opens the link will say it. */
  put(peer: Peer, key: LinkKey, message: Message): void {
    const link = this.links.get(peer);
    if (!link || link.expelled) return;
    // Moved to the end, so that the peer sees keys in the order of their last change.
    link.unsent.delete(key);
    link.unsent.set(key, message);
    if (link.unsent.size === 1) this.sealable.add(link);
  }

  meet(peer: Peer, epoch: number): void {
    const known = this.links.get(peer);
    if (known ? epoch <= known.peerEpoch : epoch < (this.floors.get(peer) ?? 0)) return;
    if (known) this.retire(known);
    const link = new Link(peer, epoch);
    this.links.set(peer, link);
    this.sealable.add(link);
    this.owner.linked(peer, epoch);
    this.owner.wake();
  }

  expel(peer: Peer): void {
    const link = this.links.get(peer);
    if (link) this.retire(link);
  }

  /** Returns whether the frame came from the peer's present epoch. */
  receive(peer: Peer, frame: LinkFrame): boolean {
    if (frame.peerEpoch > this.epoch) {
      this.owner.outranked("superseded", frame.peerEpoch);
      return false;
    }
    this.meet(peer, frame.epoch);
    const link = this.links.get(peer);
    if (link?.peerEpoch !== frame.epoch || link.expelled) {
      this.greet(peer);
      return false;
    }
    if (frame.peerEpoch < this.epoch) this.greet(peer);
    else if (frame.expelled) this.owner.outranked("expelled", this.epoch);
    else {
      this.acknowledge(link, frame.ack);
      if (frame.body) this.accept(link, frame.sequence ?? 0, frame.body);
    }
    return true;
  }

  /** Sends both epochs and nothing else. It opens a link, tells a stale peer so, and serves as a heartbeat. */
  greet(peer: Peer): void {
    this.transmit(peer, this.links.get(peer));
  }

  /** Encodes what waits. The caller commits its state, then calls the result to let the bodies out. */
  seal(): () => void {
    const bodies: [Link, Uint8Array][] = [];
    for (const link of this.sealable) {
      if (link.sealed - link.acknowledged >= WINDOW) continue;
      bodies.push([link, packBody(link.unsent.values())]);
      link.unsent.clear();
      link.sealed++;
    }
    this.sealable.clear();
    return () => {
      for (const [link, body] of bodies) this.release(link, body);
    };
  }

  close(): void {
    this.cancelTick?.();
    for (const link of this.links.values()) this.retire(link);
  }

  private retire(link: Link): void {
    link.expelled = true;
    link.unsent.clear();
    link.inFlight.length = 0;
    link.early = undefined;
    this.sealable.delete(link);
    this.unsettled.delete(link);
  }

  private release(link: Link, body: Uint8Array): void {
    if (link.expelled) return;
    if (link.inFlight.length === 0) this.awaitAcknowledgement(link);
    link.inFlight.push(body);
    this.transmit(link.peer, link, link.acknowledged + link.inFlight.length, body);
    this.watch(link);
  }

  private acknowledge(link: Link, ack: number): void {
    const count = Math.min(ack - link.acknowledged, link.inFlight.length);
    if (count <= 0) return;
    link.inFlight.splice(0, count);
    link.acknowledged += count;
    this.roundTripMs += (Math.min(this.clock.now() - link.waitingSince, SLOWEST_RESEND_MS) - this.roundTripMs) / 8;
    this.awaitAcknowledgement(link);
    if (link.unsent.size > 0) {
      this.sealable.add(link);
      this.owner.wake();
    }
  }

  /** A busy peer is given longer, since resending what it has yet to read would only make it busier. */
  private awaitAcknowledgement(link: Link): void {
    link.waitingSince = this.clock.now();
    link.resendMs = Math.min(Math.max(FIRST_RESEND_MS, 3 * this.roundTripMs), SLOWEST_RESEND_MS);
    link.resendAt = link.waitingSince + link.resendMs;
  }

  private accept(link: Link, sequence: number, body: Uint8Array): void {
    this.watch(link);
    if (sequence <= link.received) {
      // A repeat means that an acknowledgement was lost.
      link.confirmed = Math.min(link.confirmed, link.received - 1);
    } else if (sequence > link.received + 1) {
      if (sequence > link.received + WINDOW || body.length > LARGEST_EARLY_BYTES) return;
      link.early ??= new Map();
      // A copy, since a view would keep all of the buffer behind it.
      link.early.set(sequence, new Uint8Array(body));
    } else {
      for (let next: Uint8Array | undefined = body; next && !link.expelled; ) {
        link.early?.delete(link.received + 1);
        this.deliverNext(link, next);
        next = link.early?.get(link.received + 1);
      }
    }
  }

  private deliverNext(link: Link, body: Uint8Array): void {
    let messages = readBody(body);
    if (!messages) {
      this.owner.malformed(link.peer);
      return;
    }
    if (kindOf(link.peer) === "agent") {
      const all = messages.length;
      messages = messages.filter((message) => isFromAgent(message, nodeOf(link.peer)));
      if (messages.length < all) this.owner.malformed(link.peer);
    }
    link.received++;
    if (link.received - link.confirmed >= WINDOW / 2) this.transmit(link.peer, link);
    this.owner.deliver(link.peer, messages, link.received === 1);
  }

  private transmit(peer: Peer, link: Link | undefined, sequence?: number, body?: Uint8Array): void {
    if (link) link.confirmed = link.received;
    this.owner.transmit(peer, {
      kind: "link",
      from: this.self,
      epoch: this.epoch,
      peerEpoch: link?.peerEpoch ?? this.floors.get(peer) ?? 0,
      ack: link?.received ?? 0,
      sequence,
      body,
      expelled: link?.expelled || undefined,
    });
  }

  private watch(link: Link): void {
    this.unsettled.add(link);
    this.cancelTick ??= this.clock.after(TICK_MS, () => this.tick());
  }

  private tick(): void {
    const now = this.clock.now();
    for (const link of this.unsettled) {
      // Further off than any wait, the clock has been set back.
      const isDue = now >= link.resendAt || link.resendAt - now > SLOWEST_RESEND_MS;
      if (link.inFlight.length > 0 && isDue) {
        link.resendMs = Math.min(link.resendMs * 2, SLOWEST_RESEND_MS);
        link.resendAt = now + link.resendMs;
        for (const [at, body] of link.inFlight.entries()) {
          this.transmit(link.peer, link, link.acknowledged + at + 1, body);
        }
      }
      if (link.confirmed < link.received) this.transmit(link.peer, link);
      if (link.inFlight.length === 0) this.unsettled.delete(link);
    }
    this.cancelTick = this.unsettled.size > 0 ? this.clock.after(TICK_MS, () => this.tick()) : undefined;
  }
}
