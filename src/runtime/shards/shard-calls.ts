/**
 * What a shard adds to the call server. Replies wait for the commit of their turn. Calls that overwrite something are
 * kept in order. And when an actor throws, the callers are told at once, or they would repeat the call to the shard's next
 * owner and crash that too.
 */
import { messageOf, type Refusal, refusal } from "../../model/errors.ts";
import { overwriteOf } from "../../protocol/call-order.ts";
import type { CallFrame, CrashRefusal } from "../../protocol/frames.ts";
import type { ShardName } from "../../protocol/layout.ts";
import type { Handlers } from "../../protocol/messages.ts";
import type { ShardMetrics } from "../../protocol/metrics.ts";
import type { Effects, ShardActors } from "../actor.ts";
import { CallOrder } from "../calls/call-order.ts";
import { CallServer, type Handler, type IncomingCall, type Respond } from "../calls/call-server.ts";
import { damageIn } from "../journals/damage.ts";
import type { ShardStore } from "../journals/shard-store.ts";
import type { ShardHome } from "./shard-home.ts";

export interface ShardCallsParts {
  shard: ShardName;
  home: ShardHome;
  store: ShardStore;
  timers: Pick<Effects, "now" | "setTimer">;
  actorCalls: ShardActors["calls"];
  metrics(): ShardMetrics;
}

export class ShardCalls {
  /** How many calls it has taken. */
  count = 0;
  private readonly shard: ShardName;
  private readonly home: ShardHome;
  private readonly store: ShardStore;
  private readonly order: CallOrder;
  private readonly server: CallServer;
  /** The calls that have come since the last turn ended. */
  private inHand: CallFrame[] = [];

  constructor({ shard, home, store, timers, actorCalls, metrics }: ShardCallsParts) {
    this.shard = shard;
    this.home = home;
    this.store = store;
    this.order = new CallOrder(store, timers);
    const damage = damageIn(store.values);
    const ownCalls: Handlers<"shard.damage" | "shard.metrics" | "shard.ticket"> = {
      "shard.damage": (_, reply) => reply({ damage }),
      "shard.metrics": (_, reply) => reply(metrics()),
      "shard.ticket": (_, reply) => reply({ ticket: this.order.nextTicket() }),
    };
    this.server = new CallServer(home.world.bus, {
      name: shard,
      epoch: () => store.epoch,
      handlers: [ownCalls, actorCalls],
      holdsReplies: true,
      run: (handler, call, reply) => this.run(handler, call, reply),
    });
  }

  receive(frame: CallFrame): void {
    const { trouble } = this.store;
    if (trouble !== undefined) {
      // No reply could leave before the stuck commit.
      this.refuse(frame, refusal("unavailable", `the journal of ${this.shard} takes no writes: ${trouble}`));
      return;
    }
    this.count += frame.calls.length;
    this.inHand.push(frame);
    this.server.receive(frame, this.home.subjects.replies(frame.caller));
  }

  /** Encodes the turn's replies. The shard commits, then calls the result to let them out. */
  seal(): () => void {
    return this.server.seal();
  }

  turnEnded(): void {
    if (this.inHand.length > 0) this.inHand = [];
  }

  /** Any call of the turn may be the cause. Their callers count, and give up on one that is there each time. */
  turnCrashed(error: unknown): void {
    for (const frame of this.inHand) this.refuse(frame, this.crashRefusal("in-turn", error));
  }

  private run(handler: Handler, call: IncomingCall, reply: Respond): void {
    try {
      this.runInOrder(handler, call, reply);
    } catch (error) {
      this.server.refuseAtOnce(call.replyTo, [call.id], this.crashRefusal("in-call", error));
      this.home.malformed(this.home.subjects.inbox(this.shard));
      throw error;
    }
  }

  private runInOrder(handler: Handler, call: IncomingCall, reply: Respond): void {
    const request = call.request as never;
    const overwrite = overwriteOf(call.method, request);
    if (!overwrite) {
      handler(request, reply, call);
      return;
    }
    const overtaken = this.order.admit(overwrite, call);
    const noteAndReply: Respond = (result) => {
      this.order.answered(call, result);
      reply(result);
    };
    if (overtaken) reply(overtaken);
    else handler(request, noteAndReply, call);
  }

  private refuse({ caller, calls }: CallFrame, refused: Refusal): void {
    const ids = calls.map(([id]) => id);
    this.server.refuseAtOnce(this.home.subjects.replies(caller), ids, refused);
  }

  private crashRefusal(crashed: CrashRefusal["crashed"], error: unknown): CrashRefusal {
    const message = `the shard ${this.shard} crashed on this request (${messageOf(error)}); this is a fault in Heddle, and the manager's log has the details`;
    // The code is for gateways of release 0.1, whose clients repeat what is "unavailable".
    return { refused: crashed === "in-call" ? "invalid" : "unavailable", message, crashed };
  }
}
