/**
 * Reliable, ordered delivery between two peers, over a bus that may drop, repeat or reorder frames.
 *
 * A link carries state, not changes: each message gives the present value of one key. All that is put for a peer between
 * two calls of `seal` becomes one body. Bodies are numbered, resent until they are acknowledged, and delivered whole, once
 * and in order. Only a window of them may be in flight. While it is full, a later message replaces an earlier one with the
 * same key, so a slow or dead peer costs memory for each live key and not for each change.
 *
 * A link lasts as long as the epochs of both its ends. When either restarts or is taken over, the old link is dropped with
 * all that it held, and the first body of the new one is a report of the sender's whole state. A queue of changes would
 * have to be saved to survive that; nothing about a link is saved except the peer's epoch. Frames from a lower epoch are
 * dropped, and answered with a greeting that tells the sender that it is stale.
 *
 * The owner's duty is to save before it sends: `seal` only encodes the bodies, and returns a function to call once the
 * state that they reflect is committed.
 */
import type { LinkFrame } from "../../protocol/frames.ts";
import { kindOf, type Peer } from "../../protocol/layout.ts";
import { packBody, readBody } from "../../protocol/link-body.ts";
import type { Message } from "../../protocol/messages.ts";
import type { LinkKey } from "../actor.ts";
import { type Clock, DEFAULT_THRESHOLDS } from "../ports.ts";
import { BETWEEN_SHARDS, Link, SLOWEST_RESEND_MS, Ticker, WITH_AN_AGENT } from "./link.ts";

/** A larger body that arrives out of order is not kept, and has to come again. */
const LARGEST_EARLY_BYTES = 2 ** 20;

export interface LinkOwner {
  transmit(peer: Peer, frame: LinkFrame): void;
  /** Must save the epoch, if it is to be refused after a restart, and send the peer its whole state. */
  linked(peer: Peer, epoch: number): void;
  /** The first body of a link is the peer's report. */
  deliver(peer: Peer, messages: Message[], isReport: boolean): void;
  /** Asked only on links with an agent: whether this message may wait a tick or two for another to travel with. */
  canWait?(message: Message): boolean;
  /** Something can be sealed. */
  wake(): void;
  /** A peer knows a later epoch of this end, or has given up on this one. */
  outranked(how: "superseded" | "expelled", epoch: number): void;
  malformed(peer: Peer): void;
}

/** One end of all the links of a shard or an agent. */
export class Links {
  private readonly self: Peer;
  private readonly epoch: number;
  /** How many bodies may be in flight to one peer. */
  private readonly window: number;
  private readonly clock: Clock;
  private readonly owner: LinkOwner;
  private readonly savedEpochs: ReadonlyMap<Peer, number>;
  private readonly links = new Map<Peer, Link>();
  private sealable = new Set<Link>();
  private ahead: Map<Link, Message[]> | undefined;
  private readonly betweenShards = new Ticker(BETWEEN_SHARDS);
  private readonly withAgents = new Ticker(WITH_AN_AGENT);

  /** `savedEpochs` holds the highest epoch of each peer that an earlier life of this end has saved. */
  constructor(
    self: Peer,
    epoch: number,
    clock: Clock,
    owner: LinkOwner,
    savedEpochs: ReadonlyMap<Peer, number>,
    window = DEFAULT_THRESHOLDS.linkWindow,
  ) {
    this.window = window;
    this.self = self;
    this.epoch = epoch;
    this.clock = clock;
    this.owner = owner;
    this.savedEpochs = savedEpochs;
  }

  /** Keys that wait to be sent, and bodies that wait to be acknowledged. */
  get backlog(): number {
    let backlog = 0;
    for (const { unsent, inFlight } of this.links.values()) backlog += (unsent?.size ?? 0) + inFlight.length;
    return backlog;
  }

  /** Without a link the message is dropped: the report that opens the link will say it. */
  put(peer: Peer, key: LinkKey, message: Message): void {
    const link = this.links.get(peer);
    if (!link || link.expelled) return;
    link.unsent ??= new Map();
    const { unsent } = link;
    const { size } = unsent;
    // A key that was there moves to the end, so that the peer sees keys in the order of their last change.
    if (unsent.set(key, message).size === size && unsent.delete(key)) unsent.set(key, message);
    if (link.ticker === this.withAgents && this.owner.canWait?.(message)) this.keepTicking(link);
    else if (!link.isUrgent) this.markUrgent(link);
  }

  /** Like `put`, for what `releaseAhead` may let out. Nothing overtakes the report, or passes a full window. */
  putAhead(peer: Peer, key: LinkKey, message: Message): void {
    const link = this.links.get(peer);
    if (!link || link.acknowledged === 0 || link.sealed - link.acknowledged >= this.window) {
      this.put(peer, key, message);
      return;
    }
    this.ahead ??= new Map();
    const messages = this.ahead.get(link);
    if (messages) messages.push(message);
    else this.ahead.set(link, [message]);
  }

  releaseAhead(): void {
    const { ahead } = this;
    this.ahead = undefined;
    for (const [link, messages] of ahead ?? []) {
      link.sealed++;
      this.release(link, packBody(messages));
    }
  }

  /** Learns of a peer's epoch. A higher one than before starts the link anew. */
  meet(peer: Peer, epoch: number): void {
    const known = this.links.get(peer);
    if (known ? epoch <= known.peerEpoch : epoch < (this.savedEpochs.get(peer) ?? 0)) return;
    if (known) this.retire(known);
    const hasAgent = kindOf(peer) === "agent" || kindOf(this.self) === "agent";
    const link = new Link(peer, epoch, hasAgent ? this.withAgents : this.betweenShards);
    this.links.set(peer, link);
    this.markUrgent(link);
    this.owner.linked(peer, epoch);
    this.owner.wake();
  }

  /** Drops all that waits for the peer, which needs a new epoch to be heard again. */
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
    let link = this.links.get(peer);
    if (link?.peerEpoch !== frame.epoch) {
      this.meet(peer, frame.epoch);
      link = this.links.get(peer);
    }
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
      if (link.sealed - link.acknowledged >= this.window) continue;
      bodies.push([link, packBody(link.unsent?.values() ?? [])]);
      link.unsent = undefined;
      link.isUrgent = false;
      link.sealed++;
    }
    if (this.sealable.size > 0) this.sealable = new Set();
    return () => {
      for (const [link, body] of bodies) this.release(link, body);
    };
  }

  close(): void {
    for (const ticker of [this.betweenShards, this.withAgents]) ticker.cancelTick?.();
    for (const link of this.links.values()) this.retire(link);
  }

  private markUrgent(link: Link): void {
    link.isUrgent = true;
    this.sealable.add(link);
  }

  private retire(link: Link): void {
    link.expelled = true;
    link.unsent = undefined;
    link.inFlight.length = 0;
    link.early = undefined;
    this.sealable.delete(link);
    link.ticker.active.delete(link);
  }

  private release(link: Link, body: Uint8Array): void {
    if (link.expelled) return;
    if (link.inFlight.length === 0) this.awaitAcknowledgement(link);
    link.inFlight.push(body);
    this.transmit(link.peer, link, link.acknowledged + link.inFlight.length, body);
    this.keepTicking(link);
  }

  private acknowledge(link: Link, ack: number): void {
    const count = Math.min(ack - link.acknowledged, link.inFlight.length);
    if (count <= 0) return;
    link.inFlight.splice(0, count);
    link.acknowledged += count;
    const { ticker } = link;
    ticker.roundTripMs += (Math.min(this.clock.now() - link.waitingSince, SLOWEST_RESEND_MS) - ticker.roundTripMs) / 8;
    this.awaitAcknowledgement(link);
    if (link.isUrgent) {
      this.sealable.add(link);
      this.owner.wake();
    }
  }

  /** A busy peer is given longer, since resending what it has yet to read would only make it busier. */
  private awaitAcknowledgement(link: Link): void {
    const { pace, roundTripMs } = link.ticker;
    link.waitingSince = this.clock.now();
    link.resendMs = Math.min(Math.max(pace.firstResendMs, 3 * roundTripMs), SLOWEST_RESEND_MS);
    link.resendAt = link.waitingSince + link.resendMs;
  }

  private accept(link: Link, sequence: number, body: Uint8Array): void {
    this.keepTicking(link);
    if (sequence <= link.received) {
      // A repeat means that an acknowledgement was lost.
      link.confirmed = Math.min(link.confirmed, link.received - 1);
    } else if (sequence > link.received + 1) {
      if (sequence > link.received + this.window || body.length > LARGEST_EARLY_BYTES) return;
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
    const messages = readBody(body);
    if (!messages) {
      this.owner.malformed(link.peer);
      return;
    }
    link.received++;
    if (link.received - link.confirmed >= this.window / 2) this.transmit(link.peer, link);
    this.owner.deliver(link.peer, messages, link.received === 1);
  }

  private transmit(peer: Peer, link: Link | undefined, sequence?: number, body?: Uint8Array): void {
    if (link) {
      link.confirmed = link.received;
      link.ticksDelayed = 0;
    }
    this.owner.transmit(peer, {
      kind: "link",
      from: this.self,
      epoch: this.epoch,
      peerEpoch: link?.peerEpoch ?? this.savedEpochs.get(peer) ?? 0,
      ack: link?.received ?? 0,
      sequence,
      body,
      expelled: link?.expelled || undefined,
    });
  }

  private keepTicking(link: Link): void {
    const { ticker } = link;
    ticker.active.add(link);
    ticker.cancelTick ??= this.clock.after(ticker.pace.tickMs, () => this.tick(ticker));
  }

  private tick(ticker: Ticker): void {
    const now = this.clock.now();
    for (const link of ticker.active) {
      if (link.inFlight.length > 0) this.resendIfDue(link, now);
      const hasDelayed = link.confirmed < link.received || (link.unsent && !link.isUrgent);
      if (hasDelayed && link.ticksDelayed++ >= ticker.pace.ackDelayTicks) this.sendDelayed(link);
      else if (!hasDelayed && link.inFlight.length === 0) ticker.active.delete(link);
    }
    ticker.cancelTick =
      ticker.active.size > 0 ? this.clock.after(ticker.pace.tickMs, () => this.tick(ticker)) : undefined;
  }

  /** A message that has waited takes the acknowledgement with it. Otherwise that goes alone. */
  private sendDelayed(link: Link): void {
    if (!link.unsent || link.isUrgent) this.transmit(link.peer, link);
    else {
      this.markUrgent(link);
      this.owner.wake();
    }
  }

  private resendIfDue(link: Link, now: number): void {
    // Further off than any wait, the clock has been set back.
    if (now < link.resendAt && link.resendAt - now <= SLOWEST_RESEND_MS) return;
    link.resendMs = Math.min(link.resendMs * 2, SLOWEST_RESEND_MS);
    link.resendAt = now + link.resendMs;
    for (const [at, body] of link.inFlight.entries()) this.transmit(link.peer, link, link.acknowledged + at + 1, body);
  }
}
