/**
 * The asking side of every call: a gateway's to shards and agents, and an agent's to gateways.
 *
 * The bus may lose a frame either way, so a call is sent again under the same id until a reply comes or its deadline
 * passes. The callee may therefore see it more than once, and every method must be safe to repeat. The first reply
 * counts, unless it comes from a shard's deposed owner. A call that could undo a later one first takes a ticket from its
 * shard (call-order.ts). Calls that are made in one turn of the event loop share a frame.
 */
import { HeddleError, isRefusal, type Refusal, refusal } from "../../model/errors.ts";
import type { NodeName } from "../../model/ids.ts";
import { overwriteOf, type Ticket } from "../../protocol/call-order.ts";
import { packVersioned } from "../../protocol/codec.ts";
import { type CallFrame, type CrashRefusal, type ReplyFrame, readFrame } from "../../protocol/frames.ts";
import { agentPeer, type Callee, isGateway, kindOf, nodeOf, type Subjects } from "../../protocol/layout.ts";
import type { Calls, CallTable } from "../../protocol/messages.ts";
import type { Bus, Cancel, Clock } from "../ports.ts";
import { ShardOwners } from "./shard-owners.ts";

const RESEND_MS = 1000;
const FEW_CALLS = 64;
/** A call is given up when its shard has crashed this often with it in hand. */
const MOST_CRASHES = 3;
/** Longer than a takeover, so that the death of a manager shows only as a delay. */
const DEFAULT_TIMEOUT_MS = 15_000;

export interface CallOptions {
  timeoutMs?: number;
  /** How long the callee may rightly hold its reply back. It is added to both other times. */
  waitMs?: number;
  /** How long to wait for a reply before the call is sent again. */
  resendMs?: number;
}

interface Call {
  target: Callee;
  entry: CallFrame["calls"][number];
  deadline: number;
  resendMs: number;
  done: (result: never) => void;
  cancelTimer: Cancel;
  awaitsTicket: boolean;
  crashes: number;
}

function isCrash(result: unknown): result is CrashRefusal {
  return isRefusal(result) && "crashed" in result;
}

/** `Table` lists the methods that it can call. */
export class Caller<Table extends CallTable<Table> = Calls> {
  private readonly name: string;
  private readonly clock: Clock;
  private readonly bus: Bus;
  private readonly subjects: Subjects;
  private readonly node: NodeName | undefined;
  private readonly shardOwners = new ShardOwners();
  private calls = new Map<number, Call>();
  private outgoing = new Map<Callee, CallFrame["calls"]>();
  /** For each shard that has been asked for a ticket, the calls that came since and need the next. */
  private readonly ticketQueues = new Map<Callee, Call[]>();
  private readonly subscriptions: Cancel[];
  private lastId = 0;

  /**
   * `name` must be different for every start, or an old reply could be taken for a new call's. An agent gives its `node`,
   * and then keeps to the subjects that its credentials allow, on which it reaches the gateways.
   */
  constructor(name: string, clock: Clock, bus: Bus, subjects: Subjects, node?: NodeName) {
    this.name = name;
    this.clock = clock;
    this.bus = bus;
    this.subjects = subjects;
    this.node = node;
    this.subscriptions = node === undefined ? this.listenAsGateway() : [this.listenAsAgent(node)];
  }

  /** Which manager holds each shard, as far as this caller has heard. */
  get owners(): ShardOwners["byShard"] {
    return this.shardOwners.byShard;
  }

  /** How many frames the managers have dropped, as far as this caller has heard. */
  get malformedFrames(): number {
    return this.shardOwners.malformedFrames;
  }

  /** Rejects with a HeddleError when refused or unanswered. A shard's crash is no fault of the request, so it is a plain Error. */
  ask<M extends keyof Table & string>(
    target: Callee,
    method: M,
    request: Table[M]["request"],
    options?: CallOptions,
  ): Promise<Table[M]["reply"]> {
    return new Promise((resolve, reject) => {
      const done = (result: Table[M]["reply"] | Refusal): void => {
        if (isCrash(result)) reject(new Error(result.message));
        else if (isRefusal(result)) reject(new HeddleError(result.refused, result.message));
        else resolve(result);
      };
      this.call(target, method, request, done, options);
    });
  }

  /** `done` is called once. A call that nobody answers in time is refused as unavailable. */
  call<M extends keyof Table & string>(
    target: Callee,
    method: M,
    request: Table[M]["request"],
    done: (result: Table[M]["reply"] | Refusal) => void,
    options?: CallOptions,
  ): void {
    this.start(target, method, request, done, options);
  }

  close(): void {
    for (const cancel of this.subscriptions) cancel();
    const stopping = refusal("unavailable", `the ${this.node === undefined ? "gateway" : "agent"} is stopping`);
    for (const call of this.calls.values()) this.finish(call, stopping);
  }

  private listenAsGateway(): Cancel[] {
    const { bus, subjects, name } = this;
    return [
      bus.subscribe(subjects.replies(name), (bytes) => {
        const frame = readFrame(bytes);
        if (frame?.kind === "replies" && this.shardOwners.isCurrent(frame)) this.onReplies(frame, frame.from);
      }),
      bus.subscribe(subjects.agentReplies(name), (bytes, subject) => {
        const frame = readFrame(bytes);
        if (frame?.kind === "replies") this.onReplies(frame, agentPeer(subjects.publisher(subject)));
      }),
      bus.subscribe(subjects.beacons, (bytes) => {
        const frame = readFrame(bytes);
        if (frame?.kind !== "beacon") return;
        for (const shard of this.shardOwners.heard(frame, this.clock.now())) this.resendTo(shard);
      }),
    ];
  }

  private listenAsAgent(node: NodeName): Cancel {
    return this.bus.subscribe(this.subjects.gatewayReplies(this.name, node), (bytes) => {
      const frame = readFrame(bytes);
      if (frame?.kind === "replies") this.onReplies(frame, frame.from);
    });
  }

  private start(
    target: Callee,
    method: string,
    request: unknown,
    done: Call["done"],
    { timeoutMs = DEFAULT_TIMEOUT_MS, waitMs = 0, resendMs = RESEND_MS }: CallOptions = {},
  ): void {
    const id = ++this.lastId;
    const call: Call = {
      target,
      entry: [id, method, request],
      deadline: this.clock.now() + waitMs + timeoutMs,
      resendMs: waitMs + resendMs,
      done,
      cancelTimer: () => {},
      awaitsTicket: overwriteOf(method, request) !== undefined,
      crashes: 0,
    };
    this.calls.set(id, call);
    this.send(call);
    if (!call.awaitsTicket) return;
    const queue = this.ticketQueues.get(target);
    if (queue) queue.push(call);
    else this.takeTicket(target, [call]);
  }

  /** One at a time for each shard, so that tickets rise in the order of the calls. */
  private takeTicket(target: Callee, calls: Call[]): void {
    const next: Call[] = [];
    this.ticketQueues.set(target, next);
    this.start(target, "shard.ticket", {}, (answer: { ticket: Ticket } | Refusal) => {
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
      this.giveUp(call);
      return;
    }
    call.cancelTimer =
      call.resendMs < leftMs
        ? this.clock.after(call.resendMs, () => this.send(call))
        : this.clock.after(leftMs, () => this.giveUp(call));
    if (call.awaitsTicket) return;
    if (this.outgoing.size === 0) this.clock.soon(() => this.flush());
    const entries = this.outgoing.get(call.target);
    if (entries) entries.push(call.entry);
    else this.outgoing.set(call.target, [call.entry]);
  }

  private flush(): void {
    for (const [target, calls] of this.outgoing) {
      const frame: CallFrame = { kind: "calls", caller: this.name, calls };
      const subject = isGateway(target) ? this.subjects.gatewayCalls(target, this.node) : this.subjects.inbox(target);
      this.bus.publish(subject, packVersioned(frame));
    }
    this.outgoing = new Map();
    // V8 keeps a long-lived map's deleted entries until a full collection, and each call holds its whole request.
    if (this.calls.size <= FEW_CALLS) this.calls = new Map(this.calls);
  }

  private onReplies({ replies }: ReplyFrame, from: Callee): void {
    for (const [id, result] of replies) {
      const call = this.calls.get(id);
      // Otherwise an agent could answer for another, or for a shard.
      if (call?.target !== from) continue;
      if (isCrash(result) && result.crashed === "in-turn" && ++call.crashes < MOST_CRASHES) this.resendApart(call);
      else this.finish(call, result);
    }
  }

  /** The shard has a new owner, who has seen none of its open calls. */
  private resendTo(shard: Callee): void {
    for (const call of this.calls.values()) if (call.target === shard && call.crashes === 0) this.send(call);
  }

  /** At a moment of its own, so that an innocent call does not share a turn with the guilty one again. */
  private resendApart(call: Call): void {
    call.cancelTimer();
    call.cancelTimer = this.clock.after(RESEND_MS + ((call.entry[0] * 137) % RESEND_MS), () => this.send(call));
  }

  private giveUp(call: Call): void {
    this.finish(call, refusal("unavailable", silenceOf(call.target)));
  }

  private finish(call: Call, result: unknown): void {
    call.cancelTimer();
    this.calls.delete(call.entry[0]);
    call.done(result as never);
  }
}

function silenceOf(target: Callee): string {
  if (isGateway(target)) return "no gateway answered";
  return kindOf(target) === "agent"
    ? `the agent of node ${nodeOf(target)} does not answer`
    : `no manager answers for the shard ${target}; check that a heddle manager is running`;
}
