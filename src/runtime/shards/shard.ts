import { messageOf, refusal } from "../../model/errors.ts";
import { overwriteOf } from "../../protocol/call-order.ts";
import { packVersioned } from "../../protocol/codec.ts";
import {
  type CallFrame,
  type CrashRefusal,
  type LinkFrame,
  packLinkFrame,
  type ReplyFrame,
  readFrame,
} from "../../protocol/frames.ts";
import { observe } from "../../protocol/histogram.ts";
import type { Finished, HistoryEntry } from "../../protocol/jobs.ts";
import {
  agentPeer,
  kindOf,
  type Layout,
  NODE_BUCKETS,
  type Peer,
  type ShardName,
  type Subjects,
} from "../../protocol/layout.ts";
import type { Computation, Computations, Message, Method } from "../../protocol/messages.ts";
import { newShardCounts, type ShardMetrics } from "../../protocol/metrics.ts";
import type { DamageView } from "../../protocol/shard-records.ts";
import { type CreateActors, type Effects, type LinkKey, type ShardActors, savedUnder } from "../actor.ts";
import { CallOrder } from "../calls/call-order.ts";
import { Archive } from "../journals/archive.ts";
import { damageIn } from "../journals/damage.ts";
import type { ShardStore } from "../journals/shard-store.ts";
import { type LinkOwner, Links } from "../links/links.ts";
import type { Cancel, Log, Thresholds, Timings, World } from "../ports.ts";

const EARLIEST_TIMER_MS = 100;

/** What a shard needs from the host that runs it. */
export interface ShardHome {
  readonly world: World;
  readonly layout: Layout;
  readonly subjects: Subjects;
  hearingSince(): number | undefined;
  malformed(subject: string): void;
  /** An actor has thrown, so the shard's state is in doubt. Nothing of its turn was saved or sent. */
  crashed(shard: ShardName, error: unknown, agent?: Peer): void;
  /** Whether the agent's last frame crashed a shard a short while ago. */
  isShunned(agent: Peer): boolean;
}

/** Drives one shard's actors and carries out their effects, in the order "save, then send". */
export class Shard implements Effects {
  readonly shard: ShardName;
  readonly layout: Layout;
  readonly timings: Timings;
  readonly thresholds?: Thresholds;
  readonly log: Log;
  readonly heapBytes?: number;
  now: number;
  private readonly home: ShardHome;
  private readonly store: ShardStore;
  private readonly links: Links;
  private readonly history: Archive;
  private readonly order: CallOrder;
  private readonly actors: ShardActors;
  private readonly peers: ReadonlySet<Peer>;
  /** By the subjects that they publish to. */
  private readonly agents = new Map<string, Peer>();
  private readonly timers = new Map<string, Cancel>();
  private readonly subscriptions: Cancel[] = [];
  private replies = new Map<string, ReplyFrame["replies"]>();
  /** The calls that have come since the last turn ended. */
  private callsInHand: CallFrame[] = [];
  private readonly damage: DamageView[];
  private readonly counts = newShardCounts();
  private turnRequested = false;
  private committing = false;
  private closed = false;

  constructor(name: ShardName, home: ShardHome, store: ShardStore, createActors: CreateActors) {
    const { world } = home;
    this.shard = name;
    this.home = home;
    this.store = store;
    this.layout = home.layout;
    this.timings = world.timings;
    this.thresholds = world.thresholds;
    this.log = world.log;
    this.heapBytes = world.heapBytes;
    this.now = world.clock.now();
    this.peers = new Set(home.layout.peersOf(name));
    const floors = new Map(savedUnder<number>(store.values, "peer/")) as Map<Peer, number>;
    this.links = new Links(name, store.epoch, world.clock, this.linkOwner(), floors, world.thresholds?.linkWindow);
    this.history = new Archive(world, store, () => this.requestTurn());
    this.order = new CallOrder(store, this);
    this.damage = damageIn(store.values);
    try {
      this.actors = createActors(this, store.values);
    } catch (error) {
      this.close();
      throw error;
    }
    this.subscribe();
    this.requestTurn();
  }

  get epoch(): number {
    return this.store.epoch;
  }

  get hearingSince(): number | undefined {
    return this.home.hearingSince();
  }

  send(to: Peer, key: LinkKey, message: Message): void {
    this.links.put(to, key, message);
  }

  sendAhead(to: Peer, key: LinkKey, message: Message): void {
    this.links.putAhead(to, key, message);
  }

  expel(agent: Peer): void {
    this.links.expel(agent);
  }

  save(key: string, value: object | number): void {
    this.store.save(key, value);
  }

  erase(key: string): void {
    this.store.erase(key);
  }

  archive(finished: Finished): void {
    this.history.add(finished);
  }

  unarchived(): ReadonlyMap<string, HistoryEntry> {
    return this.history.entries;
  }

  setTimer(key: string, atMs: number, action: () => void): void {
    this.timers.get(key)?.();
    const fire = (): void => {
      this.timers.delete(key);
      this.handle(() => {
        // A system timer can fire a moment early. Any more, and it is the clock that has been set back.
        if (atMs - this.now < EARLIEST_TIMER_MS) this.now = Math.max(this.now, atMs);
        action();
      });
    };
    this.timers.set(key, this.home.world.clock.after(atMs - this.now, fire));
  }

  clearTimer(key: string): void {
    this.timers.get(key)?.();
    this.timers.delete(key);
  }

  compute<C extends Computation>(
    name: C,
    input: Computations[C]["input"],
    done: (output: Computations[C]["output"] | undefined) => void,
  ): void {
    const askedAt = this.now;
    this.home.world.pool.compute(name, input).then(
      (output) =>
        this.handle(() => {
          observe(this.counts.computations, this.now - askedAt);
          done(output);
        }),
      (error) => {
        this.counts.failedComputations++;
        if (!this.closed) this.log.error({ computation: name, cause: messageOf(error) }, "a pool task failed");
        this.handle(() => done(undefined));
      },
    );
  }

  /** A beacon has named a peer's epoch. */
  meet(peer: ShardName, epoch: number): void {
    if (!this.peers.has(peer)) return;
    this.now = this.home.world.clock.now();
    this.guard(() => this.links.meet(peer, epoch));
  }

  close(): void {
    this.closed = true;
    for (const cancel of [...this.subscriptions, ...this.timers.values()]) cancel();
    this.links.close();
    this.history.close();
    this.store.close();
  }

  private subscribe(): void {
    const { world, subjects } = this.home;
    const listen = (pattern: string, deliver: (bytes: Uint8Array, subject: string) => void): void => {
      this.subscriptions.push(world.bus.subscribe(pattern, deliver));
    };
    listen(subjects.inbox(this.shard), (bytes, subject) => {
      const frame = readFrame(bytes);
      if (frame?.kind === "calls") this.handle(() => this.answer(frame));
      else if (frame?.kind === "link" && this.peers.has(frame.from)) this.receive(frame.from, frame);
      else this.home.malformed(subject);
    });
    for (let bucket = 0; bucket < NODE_BUCKETS; bucket++) {
      if (this.layout.bucketShard(bucket) !== this.shard) continue;
      listen(subjects.agentLink(bucket), (bytes, subject) => {
        const frame = readFrame(bytes);
        const agent = this.agentOf(subject);
        const cluster = this.layout.record.createdAt;
        if (frame?.kind !== "link" || !agent || this.home.isShunned(agent)) this.home.malformed(subject);
        else if ((frame.cluster ?? cluster) !== cluster) this.links.greet(agent);
        else this.receive(agent, frame);
      });
    }
  }

  /** Undefined if its node is another shard's. */
  private agentOf(subject: string): Peer | undefined {
    let agent = this.agents.get(subject);
    if (agent) return agent;
    const node = this.home.subjects.publisher(subject);
    if (this.layout.nodeShard(node) !== this.shard) return undefined;
    agent = agentPeer(node);
    this.agents.set(subject, agent);
    return agent;
  }

  private receive(peer: Peer, frame: LinkFrame): void {
    const agent = kindOf(peer) === "agent" ? peer : undefined;
    this.now = this.home.world.clock.now();
    this.requestTurn();
    this.guard(() => {
      if (agent && !this.admits(agent, frame)) return;
      if (this.links.receive(peer, frame) && agent) this.actors.heard?.(agent);
    }, agent);
  }

  private admits(agent: Peer, { instance }: LinkFrame): boolean {
    const verdict = this.actors.admit?.(agent, instance) ?? "admitted";
    if (typeof verdict === "object")
      this.home.world.bus.publish(this.home.subjects.inbox(agent), packVersioned(verdict));
    return verdict === "admitted";
  }

  private linkOwner(): LinkOwner {
    const { world, subjects } = this.home;
    return {
      transmit: (peer, frame) => {
        const cluster = kindOf(peer) === "agent" ? this.layout.record.createdAt : undefined;
        world.bus.publish(subjects.inbox(peer), packLinkFrame(frame, cluster));
      },
      linked: (peer, epoch) => {
        const key = `peer/${peer}`;
        if (kindOf(peer) !== "agent" && this.store.values.get(key) !== epoch) this.store.save(key, epoch);
        this.actors.linked(peer);
      },
      deliver: (peer, messages, whole) => {
        this.counts.messages += messages.length;
        if (whole) this.actors.reported(peer, messages);
        else for (const message of messages) this.actors.received(peer, message);
      },
      wake: () => this.requestTurn(),
      // No peer's word deposes an owner. A write settles it: the journal refuses it if the peer is right.
      outranked: () => this.store.save("challenged-at", this.now),
      malformed: (peer) => this.home.malformed(peer),
    };
  }

  private answer(frame: CallFrame): void {
    const { caller, calls } = frame;
    const { trouble } = this.store;
    if (trouble !== undefined) {
      // No reply could leave before the stuck commit. This one reflects no state, so it need not wait.
      const refused = refusal("unavailable", `the journal of ${this.shard} takes no writes: ${trouble}`);
      this.publishReplies(caller, this.packReplies(calls.map(([id]) => [id, refused])));
      return;
    }
    this.counts.calls += calls.length;
    this.callsInHand.push(frame);
    for (const [id, method, request, ticket] of calls) {
      const reply = (result: unknown): void => {
        const waiting = this.replies.get(caller);
        if (waiting) waiting.push([id, result]);
        else this.replies.set(caller, [[id, result]]);
      };
      const { calls: handlers } = this.actors;
      const handler = Object.hasOwn(handlers, method) ? handlers[method as Method] : undefined;
      if (method === "shard.damage") reply({ damage: this.damage });
      else if (method === "shard.metrics") reply(this.metrics());
      else if (method === "shard.ticket") reply({ ticket: this.order.nextTicket() });
      else if (!handler)
        reply(refusal("invalid", `${this.shard} has no method ${method}; is the manager older than the gateway?`));
      else {
        this.run(caller, id, () => {
          const overwrite = overwriteOf(method, request);
          if (!overwrite) return handler(request as never, reply);
          const call = { caller, id, ticket };
          const overtaken = this.order.admit(overwrite, call);
          if (overtaken) return reply(overtaken);
          handler(request as never, (result: object) => {
            this.order.answered(call, result);
            reply(result);
          });
        });
      }
    }
  }

  /** A call that crashes the shard is answered at once, or its caller would repeat it to the next owner. */
  private run(caller: string, id: number, call: () => void): void {
    try {
      call();
    } catch (error) {
      this.publishReplies(caller, this.packReplies([[id, this.crashRefusal("in-call", error)]]));
      this.home.malformed(this.home.subjects.inbox(this.shard));
      throw error;
    }
  }

  /** Any call of the turn may be the cause. Their callers count, and give up on one that is there each time. */
  private endTurnOrBlameCalls(): void {
    try {
      this.endTurn();
    } catch (error) {
      const refused = this.crashRefusal("in-turn", error);
      for (const { caller, calls } of this.callsInHand)
        this.publishReplies(caller, this.packReplies(calls.map(([id]) => [id, refused])));
      throw error;
    }
  }

  private crashRefusal(crashed: CrashRefusal["crashed"], error: unknown): CrashRefusal {
    const message = `the shard ${this.shard} crashed on this request (${messageOf(error)}); this is a fault in Heddle, and the manager's log has the details`;
    // The code is for gateways of release 0.1, whose clients repeat what is "unavailable".
    return { refused: crashed === "in-call" ? "invalid" : "unavailable", message, crashed };
  }

  private metrics(): ShardMetrics {
    const sizes = {
      mailbox: this.links.backlog,
      savedKeys: this.store.values.size,
      unarchived: this.history.entries.size,
    };
    return { ...this.counts, ...sizes, startDelays: this.actors.startDelays };
  }

  private packReplies(replies: ReplyFrame["replies"]): Uint8Array {
    return packVersioned({ kind: "replies", from: this.shard, epoch: this.epoch, replies } satisfies ReplyFrame);
  }

  private publishReplies(caller: string, bytes: Uint8Array): void {
    this.home.world.bus.publish(this.home.subjects.replies(caller), bytes);
  }

  private handle(event: () => void): void {
    if (this.closed) return;
    this.now = this.home.world.clock.now();
    this.guard(event);
    this.requestTurn();
  }

  private guard(work: () => void, agent?: Peer): void {
    if (this.closed) return;
    try {
      work();
    } catch (error) {
      this.home.crashed(this.shard, error, agent);
    }
  }

  private requestTurn(): void {
    if (this.turnRequested) return;
    this.turnRequested = true;
    this.home.world.clock.soon(() => this.guard(() => this.endTurnOrBlameCalls()));
  }

  /** While a commit is in flight, turns pile up behind it and go out as one group. */
  private endTurn(): void {
    this.turnRequested = false;
    this.links.releaseAhead();
    if (this.committing) return;
    this.now = this.home.world.clock.now();
    if (this.actors.settle()) this.requestTurn();
    const release = this.seal();
    if (this.store.hasChanges) this.commit(release);
    else release();
    if (this.callsInHand.length > 0) this.callsInHand = [];
  }

  private commit(release: () => void): void {
    this.committing = true;
    const begunAt = this.now;
    this.store.commit(() => {
      observe(this.counts.commits, this.home.world.clock.now() - begunAt);
      this.committing = false;
      release();
      this.requestTurn();
    });
  }

  private seal(): () => void {
    const releaseLinks = this.links.seal();
    const releaseHistory = this.history.seal();
    const replies = Array.from(this.replies, ([caller, waiting]) => [caller, this.packReplies(waiting)] as const);
    if (replies.length > 0) this.replies = new Map();
    return () => {
      releaseLinks();
      for (const [caller, bytes] of replies) this.publishReplies(caller, bytes);
      releaseHistory();
    };
  }
}
