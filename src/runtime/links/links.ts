import type { LinkFrame } from "../../protocol/frames.ts";
import { kindOf, nodeOf, type Peer } from "../../protocol/layout.ts";
import { packBody, readBody } from "../../protocol/link-body.ts";
import type { Message } from "../../protocol/messages.ts";
import { isFromAgent } from "../../protocol/shapes.ts";
import type { LinkKey } from "../actor.ts";
import { type Clock, DEFAULT_THRESHOLDS } from "../ports.ts";
import { BETWEEN_SHARDS, Link, SLOWEST_RESEND_MS, Watch, WITH_AN_AGENT } from "./link.ts";

/** Bodies in flight to one peer. Beyond it, state is coalesced by key instead of queued. */
const LARGEST_EARLY_BYTES = 2 ** 20;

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

/**
 * One end of reliable, ordered delivery over a lossy bus. A link lasts as long as the epochs of both its ends, and
 * starts with a report of all state, so nothing about it needs to survive a crash.
 */
export class Links {
  private readonly self: Peer;
  private readonly epoch: number;
  private readonly window: number;
  private readonly clock: Clock;
  private readonly owner: LinkOwner;
  private readonly floors: ReadonlyMap<Peer, number>;
  private readonly links = new Map<Peer, Link>();
  private sealable = new Set<Link>();
  private ahead: Map<Link, Message[]> | undefined;
  private readonly betweenShards = new Watch(BETWEEN_SHARDS);
  private readonly withAgents = new Watch(WITH_AN_AGENT);

  /** `floors` holds the highest epoch of each peer that an earlier life of this end has saved. */
  constructor(
    self: Peer,
    epoch: number,
    clock: Clock,
    owner: LinkOwner,
    floors: ReadonlyMap<Peer, number>,
    window = DEFAULT_THRESHOLDS.linkWindow,
  ) {
    this.window = window;
    this.self = self;
    this.epoch = epoch;
    this.clock = clock;
    this.owner = owner;
    this.floors = floors;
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
    // Nothing waits for an agent to forget a container, so that travels with its next order.
    if (message.kind === "forget" && link.watch === this.withAgents) this.watch(link);
    else if (!link.isUrgent) this.hurry(link);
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

  meet(peer: Peer, epoch: number): void {
    const known = this.links.get(peer);
    if (known ? epoch <= known.peerEpoch : epoch < (this.floors.get(peer) ?? 0)) return;
    if (known) this.retire(known);
    const hasAgent = kindOf(peer) === "agent" || kindOf(this.self) === "agent";
    const link = new Link(peer, epoch, hasAgent ? this.withAgents : this.betweenShards);
    this.links.set(peer, link);
    this.hurry(link);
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
    for (const watch of [this.betweenShards, this.withAgents]) watch.cancelTick?.();
    for (const link of this.links.values()) this.retire(link);
  }

  private hurry(link: Link): void {
    link.isUrgent = true;
    this.sealable.add(link);
  }

  private retire(link: Link): void {
    link.expelled = true;
    link.unsent = undefined;
    link.inFlight.length = 0;
    link.early = undefined;
    this.sealable.delete(link);
    link.watch.links.delete(link);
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
    const { watch } = link;
    watch.roundTripMs += (Math.min(this.clock.now() - link.waitingSince, SLOWEST_RESEND_MS) - watch.roundTripMs) / 8;
    this.awaitAcknowledgement(link);
    if (link.isUrgent) {
      this.sealable.add(link);
      this.owner.wake();
    }
  }

  /** A busy peer is given longer, since resending what it has yet to read would only make it busier. */
  private awaitAcknowledgement(link: Link): void {
    const { firstResendMs, roundTripMs } = link.watch;
    link.waitingSince = this.clock.now();
    link.resendMs = Math.min(Math.max(firstResendMs, 3 * roundTripMs), SLOWEST_RESEND_MS);
    link.resendAt = link.waitingSince + link.resendMs;
  }

  private accept(link: Link, sequence: number, body: Uint8Array): void {
    this.watch(link);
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
    let messages = readBody(body);
    if (!messages) {
      this.owner.malformed(link.peer);
      return;
    }
    if (kindOf(link.peer) === "agent") {
      const [all, node] = [messages.length, nodeOf(link.peer)];
      messages = messages.filter((message) => isFromAgent(message, node));
      if (messages.length < all) this.owner.malformed(link.peer);
    }
    link.received++;
    if (link.received - link.confirmed >= this.window / 2) this.transmit(link.peer, link);
    this.owner.deliver(link.peer, messages, link.received === 1);
  }

  private transmit(peer: Peer, link: Link | undefined, sequence?: number, body?: Uint8Array): void {
    if (link) {
      link.confirmed = link.received;
      link.ticksOwed = 0;
    }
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
    const { watch } = link;
    watch.links.add(link);
    watch.cancelTick ??= this.clock.after(watch.tickMs, () => this.tick(watch));
  }

  private tick(watch: Watch): void {
    const now = this.clock.now();
    for (const link of watch.links) {
      if (link.inFlight.length > 0) this.resendIfDue(link, now);
      const isOwing = link.confirmed < link.received || (link.unsent && !link.isUrgent);
      if (isOwing && link.ticksOwed++ >= watch.patience) this.pay(link);
      else if (!isOwing && link.inFlight.length === 0) watch.links.delete(link);
    }
    watch.cancelTick = watch.links.size > 0 ? this.clock.after(watch.tickMs, () => this.tick(watch)) : undefined;
  }

  private pay(link: Link): void {
    if (!link.unsent || link.isUrgent) this.transmit(link.peer, link);
    else {
      this.hurry(link);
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
