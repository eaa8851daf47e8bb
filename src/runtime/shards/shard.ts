import { messageOf } from "../../model/errors.ts";
import { packVersioned } from "../../protocol/codec.ts";
import { type LinkFrame, packLinkFrame, readFrame } from "../../protocol/frames.ts";
import { observe } from "../../protocol/histogram.ts";
import type { Finished, HistoryEntry } from "../../protocol/jobs.ts";
import { agentPeer, kindOf, type Layout, NODE_BUCKETS, type Peer, type ShardName } from "../../protocol/layout.ts";
import type { Computation, Computations, Message } from "../../protocol/messages.ts";
import { newShardCounts, type ShardMetrics } from "../../protocol/metrics.ts";
import { type CreateActors, type Effects, type LinkKey, type ShardActors, savedUnder } from "../actor.ts";
import { Archive } from "../journals/archive.ts";
import type { ShardStore } from "../journals/shard-store.ts";
import { type LinkOwner, Links } from "../links/links.ts";
import type { Cancel, Log, Thresholds, Timings } from "../ports.ts";
import { ShardCalls } from "./shard-calls.ts";
import type { ShardHome } from "./shard-home.ts";

const EARLIEST_TIMER_MS = 100;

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
  private readonly calls: ShardCalls;
  private readonly actors: ShardActors;
  private readonly peers: ReadonlySet<Peer>;
  /** By the subjects that they publish to. */
  private readonly agents = new Map<string, Peer>();
  private readonly timers = new Map<string, Cancel>();
  private readonly subscriptions: Cancel[] = [];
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
    try {
      this.actors = createActors(this, store.values);
    } catch (error) {
      this.close();
      throw error;
    }
    this.calls = new ShardCalls({
      shard: name,
      home,
      store,
      timers: this,
      actorCalls: this.actors.calls,
      metrics: () => this.metrics(),
    });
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
      if (frame?.kind === "calls") this.handle(() => this.calls.receive(frame));
      else if (frame?.kind === "link" && this.peers.has(frame.from)) this.receive(frame.from, frame);
      else this.home.malformed(subject);
    });
    for (let bucket = 0; bucket < NODE_BUCKETS; bucket++) {
      if (this.layout.bucketShard(bucket) !== this.shard) continue;
      listen(subjects.agentLink(bucket), (bytes, subject) => {
        const frame = readFrame(bytes);
        const agent = this.agentOf(subject);
        const cluster = this.layout.record.createdAt;
        if (frame?.kind !== "link" || !agent || this.home.isQuarantined(agent)) this.home.malformed(subject);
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

  private endTurnOrBlameCalls(): void {
    try {
      this.endTurn();
    } catch (error) {
      this.calls.turnCrashed(error);
      throw error;
    }
  }

  private metrics(): ShardMetrics {
    const sizes = {
      mailbox: this.links.backlog,
      savedKeys: this.store.values.size,
      unarchived: this.history.entries.size,
    };
    return { ...this.counts, calls: this.calls.count, ...sizes, startDelays: this.actors.startDelays };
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
    this.calls.turnEnded();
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
    const releaseReplies = this.calls.seal();
    return () => {
      releaseLinks();
      releaseReplies();
      releaseHistory();
    };
  }
}
