import { HeddleError, isRefusal, type Refusal, refusal } from "../../model/errors.ts";
import { overwriteOf, type Ticket } from "../../protocol/call-order.ts";
import { packVersioned } from "../../protocol/codec.ts";
import { type Beacon, type CallFrame, type CrashRefusal, type ReplyFrame, readFrame } from "../../protocol/frames.ts";
import { agentPeer, kindOf, nodeOf, type Peer, type ShardName, type Subjects } from "../../protocol/layout.ts";
import type { Method, Request, Result } from "../../protocol/messages.ts";
import type { Bus, Cancel, Clock } from "../ports.ts";

const RESEND_MS = 1000;
const FEW_CALLS = 64;
/** A call is given up when its shard has crashed this often with it in hand. */
const MOST_CRASHES = 3;
/** Longer than a takeover, so that the death of a manager shows only as a delay. */
const DEFAULT_TIMEOUT_MS = 15_000;

export interface CallOptions {
  timeoutMs?: number;
  /** How long the receiver may rightly hold its reply back. */
  waitMs?: number;
}

interface Call {
  target: Peer;
  entry: CallFrame["calls"][number];
  deadline: number;
  waitMs: number;
  done: (result: never) => void;
  cancelTimer: Cancel;
  awaitsTicket: boolean;
  crashes: number;
}

function isCrash(result: unknown): result is CrashRefusal {
  return isRefusal(result) && "crashed" in result;
}

export interface ShardOwner {
  manager: string;
  epoch: number;
  heardAt: number;
}

/** Asks shards and agents. A call is sent again until it is answered, and calls of one turn share a frame. */
export class Caller {
  readonly owners = new Map<ShardName, ShardOwner>();
  /** By host, as of its last beacon. */
  private readonly malformedByHost = new Map<string, number>();
  private readonly name: string;
  private readonly clock: Clock;
  private readonly bus: Bus;
  private readonly subjects: Subjects;
  /** A new owner can reply before its beacon is heard, and from then on the old one must not be believed. */
  private readonly repliedEpochs = new Map<Peer, number>();
  private calls = new Map<number, Call>();
  private outgoing = new Map<Peer, CallFrame["calls"]>();
  /** For each shard that has been asked for a ticket, the calls that came since and need the next. */
  private readonly ticketQueues = new Map<Peer, Call[]>();
  private readonly subscriptions: Cancel[];
  private lastId = 0;

  /** `name` must be different for every start, or an old reply could be taken for a new call's. */
  constructor(name: string, clock: Clock, bus: Bus, subjects: Subjects) {
    this.name = name;
    this.clock = clock;
    this.bus = bus;
    this.subjects = subjects;
    this.subscriptions = [
      bus.subscribe(subjects.replies(name), (bytes) => {
        const frame = readFrame(bytes);
        if (frame?.kind === "replies") this.onReplies(frame.from, frame);
      }),
      bus.subscribe(subjects.agentReplies(name), (bytes, subject) => {
        const frame = readFrame(bytes);
        if (frame?.kind === "replies") this.onReplies(agentPeer(subjects.publisher(subject)), frame);
      }),
      bus.subscribe(subjects.beacons, (bytes) => {
        const frame = readFrame(bytes);
        if (frame?.kind === "beacon") this.onBeacon(frame);
      }),
    ];
  }

  /** How many frames the managers have dropped, as far as this caller has heard. */
  get malformedFrames(): number {
    return [...this.malformedByHost.values()].reduce((sum, count) => sum + count, 0);
  }

  /** Rejects with a HeddleError when refused or unanswered. A shard's crash is no fault of the request, so it is a plain Error. */
  ask<M extends Method>(target: Peer, method: M, request: Request<M>, options?: CallOptions): Promise<Result<M>> {
    return new Promise((resolve, reject) => {
      const done = (result: Result<M> | Refusal): void => {
        if (isCrash(result)) reject(new Error(result.message));
        else if (isRefusal(result)) reject(new HeddleError(result.refused, result.message));
        else resolve(result);
      };
      this.call(target, method, request, done, options);
    });
  }

  call<M extends Method>(
    target: Peer,
    method: M,
    request: Request<M>,
    done: (result: Result<M> | Refusal) => void,
    { timeoutMs = DEFAULT_TIMEOUT_MS, waitMs = 0 }: CallOptions = {},
  ): void {
    const id = ++this.lastId;
    const deadline = this.clock.now() + waitMs + timeoutMs;
    const awaitsTicket = overwriteOf(method, request) !== undefined;
    const call: Call = {
      target,
      entry: [id, method, request],
      deadline,
      waitMs,
      done,
      cancelTimer: () => {},
      awaitsTicket,
      crashes: 0,
    };
    this.calls.set(id, call);
    this.send(call);
    if (!awaitsTicket) return;
    const queue = this.ticketQueues.get(target);
    if (queue) queue.push(call);
    else this.takeTicket(target, [call]);
  }

  close(): void {
    for (const cancel of this.subscriptions) cancel();
    for (const call of this.calls.values()) this.finish(call, refusal("unavailable", "the gateway is stopping"));
  }

  /** One at a time for each shard, so that tickets rise in the order of the calls. See call-order.ts. */
  private takeTicket(target: Peer, calls: Call[]): void {
    const next: Call[] = [];
    this.ticketQueues.set(target, next);
    this.call(target, "shard.ticket", {}, (answer) => {
      for (const call of calls) if (this.isOpen(call)) this.sendWithTicket(call, answer);
      const waiting = next.filter((call) => this.isOpen(call));
      if (waiting.length > 0) this.takeTicket(target, waiting);
      else this.ticketQueues.delete(target);
    });
  }

  private sendWithTicket(call: Call, answer: { ticket: Ticket } | Refusal): void {
    if (isRefusal(answer) && answer.refused === "unavailable") {
      this.finish(call, answer);
      return;
    }
    // A manager of release 0.1 has no such method, and takes the call without.
    if (!isRefusal(answer)) call.entry[3] = answer.ticket;
    call.awaitsTicket = false;
    this.send(call);
  }

  private isOpen(call: Call): boolean {
    return this.calls.has(call.entry[0]);
  }

  private send(call: Call): void {
    call.cancelTimer();
    const leftMs = call.deadline - this.clock.now();
    if (leftMs <= 0) {
      this.finish(call, refusal("unavailable", silenceOf(call.target)));
      return;
    }
    call.cancelTimer = this.clock.after(Math.min(call.waitMs + RESEND_MS, leftMs), () => this.send(call));
    if (call.awaitsTicket) return;
    if (this.outgoing.size === 0) this.clock.soon(() => this.flush());
    const entries = this.outgoing.get(call.target);
    if (entries) entries.push(call.entry);
    else this.outgoing.set(call.target, [call.entry]);
  }

  private flush(): void {
    for (const [target, calls] of this.outgoing) {
      const frame: CallFrame = { kind: "calls", caller: this.name, calls };
      this.bus.publish(this.subjects.inbox(target), packVersioned(frame));
    }
    this.outgoing = new Map();
    // V8 keeps a long-lived map's deleted entries until a full collection, and each call holds its whole request.
    if (this.calls.size <= FEW_CALLS) this.calls = new Map(this.calls);
  }

  private onReplies(from: Peer, { epoch, replies }: ReplyFrame): void {
    if (epoch < Math.max(this.owners.get(from as ShardName)?.epoch ?? 0, this.repliedEpochs.get(from) ?? 0)) return;
    if (kindOf(from) !== "agent") this.repliedEpochs.set(from, epoch);
    for (const [id, result] of replies) {
      const call = this.calls.get(id);
      if (call?.target !== from) continue;
      if (isCrash(result) && result.crashed === "in-turn" && ++call.crashes < MOST_CRASHES) this.resendApart(call);
      else this.finish(call, result);
    }
  }

  /** At a moment of its own, so that an innocent call does not share a turn with the guilty one again. */
  private resendApart(call: Call): void {
    call.cancelTimer();
    call.cancelTimer = this.clock.after(RESEND_MS + ((call.entry[0] * 137) % RESEND_MS), () => this.send(call));
  }

  private onBeacon({ host, manager, owned, malformed }: Beacon): void {
    if (malformed) this.malformedByHost.set(host, malformed);
    for (const [shard, epoch] of owned) {
      const known = this.owners.get(shard)?.epoch ?? 0;
      if (epoch < known) continue;
      this.owners.set(shard, { manager, epoch, heardAt: this.clock.now() });
      if (epoch === known) continue;
      for (const call of this.calls.values()) if (call.target === shard && call.crashes === 0) this.send(call);
    }
  }

  private finish(call: Call, result: unknown): void {
    call.cancelTimer();
    this.calls.delete(call.entry[0]);
    call.done(result as never);
  }
}

function silenceOf(target: Peer): string {
  return kindOf(target) === "agent"
    ? `the agent of node ${nodeOf(target)} does not answer`
    : `no manager answers for the shard ${target}; check that a heddle manager is running`;
}
