import type { Peer } from "../../protocol/layout.ts";
import type { Message } from "../../protocol/messages.ts";
import type { LinkKey } from "../actor.ts";
import type { Cancel } from "../ports.ts";

export const SLOWEST_RESEND_MS = 2000;

/** The links of one pace that owe or await something. No timer runs while there is none. */
export class Watch {
  readonly links = new Set<Link>();
  readonly tickMs: number;
  /** How many ticks an acknowledgement waits for a body to travel with. */
  readonly patience: number;
  readonly firstResendMs: number;
  cancelTick: Cancel | undefined;
  /** How long acknowledgements have been taking. */
  roundTripMs = 0;

  constructor({ tickMs, patience, firstResendMs }: Pick<Watch, "tickMs" | "patience" | "firstResendMs">) {
    this.tickMs = tickMs;
    this.patience = patience;
    this.firstResendMs = firstResendMs;
  }
}

export const BETWEEN_SHARDS = { tickMs: 50, patience: 0, firstResendMs: 300 };
/** There are thousands of these, with little to say each. Frames that only acknowledged would be most of their traffic. */
export const WITH_AN_AGENT = { tickMs: 500, patience: 1, firstResendMs: SLOWEST_RESEND_MS };

/** What one end knows of its link to one peer. */
export class Link {
  readonly peer: Peer;
  readonly peerEpoch: number;
  readonly watch: Watch;
  unsent: Map<LinkKey, Message> | undefined;
  /** Released bodies that the peer has not acknowledged, oldest first. */
  readonly inFlight: Uint8Array[] = [];
  /** Bodies that came before their turn, by sequence. With them one resend mends any number of gaps. */
  early: Map<number, Uint8Array> | undefined;
  /** Some of `unsent` cannot wait for a tick. */
  isUrgent = true;
  /** Ticks since it began to owe the peer a frame. */
  ticksOwed = 0;
  sealed = 0;
  acknowledged = 0;
  received = 0;
  /** The last `received` that the peer was told. */
  confirmed = 0;
  /** When the oldest body in flight began to wait for its acknowledgement. */
  waitingSince = 0;
  resendAt = 0;
  resendMs = 0;
  expelled = false;

  constructor(peer: Peer, peerEpoch: number, watch: Watch) {
    this.peer = peer;
    this.watch = watch;
    this.peerEpoch = peerEpoch;
  }
}
