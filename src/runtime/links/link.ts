import type { Peer } from "../../protocol/layout.ts";
import type { Message } from "../../protocol/messages.ts";
import type { LinkKey } from "../actor.ts";
import type { Cancel } from "../ports.ts";

export const SLOWEST_RESEND_MS = 2000;

export interface Pace {
  tickMs: number;
  /** How many ticks an acknowledgement waits for a body to travel with. */
  ackDelayTicks: number;
  firstResendMs: number;
}

export const BETWEEN_SHARDS: Pace = { tickMs: 50, ackDelayTicks: 0, firstResendMs: 300 };
/** There are thousands of these, with little to say each. Frames that only acknowledged would be most of their traffic. */
export const WITH_AN_AGENT: Pace = { tickMs: 500, ackDelayTicks: 1, firstResendMs: SLOWEST_RESEND_MS };

/** One timer for all links of a pace, which sends their late acknowledgements and their resends. */
export class Ticker {
  readonly pace: Pace;
  /** The links that have something to send or to get acknowledged. No timer runs while there is none. */
  readonly active = new Set<Link>();
  cancelTick: Cancel | undefined;
  /** How long acknowledgements have been taking, as a moving average. */
  roundTripMs = 0;

  constructor(pace: Pace) {
    this.pace = pace;
  }
}

/** What one end knows of its link to one peer. */
export class Link {
  readonly peer: Peer;
  readonly peerEpoch: number;
  readonly ticker: Ticker;
  /** The latest message under each key that is in no body yet. */
  unsent: Map<LinkKey, Message> | undefined;
  /** Released bodies that the peer has not acknowledged, oldest first. */
  readonly inFlight: Uint8Array[] = [];
  /** Bodies that arrived out of order, by sequence. Keeping them lets one resend fill any number of gaps. */
  early: Map<number, Uint8Array> | undefined;
  /** Some of `unsent` cannot wait for a tick. */
  isUrgent = true;
  /** For how many ticks an acknowledgement, or a message that can wait, has been held back. */
  ticksDelayed = 0;
  /** How many bodies this end has made, and how many of them the peer has acknowledged. */
  sealed = 0;
  acknowledged = 0;
  /** How many of the peer's bodies have been delivered. */
  received = 0;
  /** The last `received` that the peer was told. */
  confirmed = 0;
  /** When the oldest body in flight began to wait for its acknowledgement. */
  waitingSince = 0;
  resendAt = 0;
  resendMs = 0;
  /** This end has given the link up, and takes nothing more from this epoch of the peer. */
  expelled = false;

  constructor(peer: Peer, peerEpoch: number, ticker: Ticker) {
    this.peer = peer;
    this.ticker = ticker;
    this.peerEpoch = peerEpoch;
  }
}
