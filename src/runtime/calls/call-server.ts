/**
 * The answering side of every call, on a shard, an agent or a gateway. It finds each call's handler, and sends the reply
 * to the caller's subject. It remembers nothing of a call once that is answered: a repeat runs the handler again.
 */
import { messageOf, type Refusal, refusal } from "../../model/errors.ts";
import type { NodeName } from "../../model/ids.ts";
import type { Ticket } from "../../protocol/call-order.ts";
import { packVersioned } from "../../protocol/codec.ts";
import type { CallFrame, ReplyFrame } from "../../protocol/frames.ts";
import { type Callee, isGateway, kindOf, nodeOf } from "../../protocol/layout.ts";
import type { Bus } from "../ports.ts";

export interface IncomingCall {
  caller: string;
  id: number;
  method: string;
  request: unknown;
  ticket: Ticket | undefined;
  /** The subject on which the caller listens. */
  replyTo: string;
  /** The node whose agent calls, as its subject proves. Undefined if a gateway calls. */
  node: NodeName | undefined;
}

export type Respond = (result: object) => void;
/** It may reply later, or never, and then the call comes again. */
export type Handler = (request: never, reply: Respond, call: IncomingCall) => void;

export interface Service {
  /** What its callers address it as. */
  name: Callee;
  /** A shard's or an agent's present epoch. A gateway has none. */
  epoch?(): number;
  /** Tables of handlers by method. The first that has the method counts. */
  handlers: Partial<Record<string, Handler>>[];
  /** Replies wait for `seal`, since they must not leave before the state that they reflect is saved. */
  holdsReplies?: boolean;
  /** Runs a call's handler. Without it the handler is run plainly, and an exception becomes a refusal. */
  run?(handler: Handler, call: IncomingCall, reply: Respond): void;
}

export class CallServer {
  private readonly bus: Bus;
  private readonly service: Service;
  /** By the caller's subject. */
  private held = new Map<string, ReplyFrame["replies"]>();

  constructor(bus: Bus, service: Service) {
    this.bus = bus;
    this.service = service;
  }

  receive({ caller, calls }: CallFrame, replyTo: string, node?: NodeName): void {
    for (const [id, method, request, ticket] of calls) {
      this.dispatch({ caller, id, method, request, ticket, replyTo, node }, (result) => {
        if (this.service.holdsReplies) this.hold(replyTo, id, result);
        else this.bus.publish(replyTo, this.pack([[id, result]]));
      });
    }
  }

  /** Answers one call through `reply`, whatever form it came in. */
  dispatch(call: IncomingCall, reply: Respond): void {
    const { name, handlers } = this.service;
    const handler = handlers.find((table) => Object.hasOwn(table, call.method))?.[call.method];
    if (!handler) reply(unknownMethod(name, call.method));
    else if (this.service.run) this.service.run(handler, call, reply);
    else {
      try {
        handler(call.request as never, reply, call);
      } catch (error) {
        reply(refusal("invalid", `${describe(name)} could not answer: ${messageOf(error)}`));
      }
    }
  }

  /** Does not wait for `seal`, so the refusal must reflect no unsaved state. */
  refuseAtOnce(replyTo: string, ids: number[], refused: Refusal): void {
    this.bus.publish(replyTo, this.pack(ids.map((id) => [id, refused])));
  }

  /** Encodes the held replies. The service saves its state, then calls the result to let them out. */
  seal(): () => void {
    const frames = Array.from(this.held, ([replyTo, replies]) => [replyTo, this.pack(replies)] as const);
    if (frames.length > 0) this.held = new Map();
    return () => {
      for (const [replyTo, bytes] of frames) this.bus.publish(replyTo, bytes);
    };
  }

  private hold(replyTo: string, id: number, result: object): void {
    const replies = this.held.get(replyTo);
    if (replies) replies.push([id, result]);
    else this.held.set(replyTo, [[id, result]]);
  }

  private pack(replies: ReplyFrame["replies"]): Uint8Array {
    const frame: ReplyFrame = { kind: "replies", from: this.service.name, epoch: this.service.epoch?.() ?? 0, replies };
    return packVersioned(frame);
  }
}

function describe(callee: Callee): string {
  if (isGateway(callee)) return "the gateway";
  return kindOf(callee) === "agent" ? `the agent of ${nodeOf(callee)}` : callee;
}

function unknownMethod(callee: Callee, method: string): Refusal {
  const isShard = !isGateway(callee) && kindOf(callee) !== "agent";
  const hint = isShard ? "; is the manager older than the gateway?" : "";
  return refusal("invalid", `${describe(callee)} has no method ${method}${hint}`);
}
