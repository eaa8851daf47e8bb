/**
 * Runs one shard's actors, and carries out their effects in the order "save, then send".
 *
 * Work goes in turns. Frames, timers and results from the pool are handed to the actors as they come, and what the actors
 * save, send or reply only gathers. When the waiting input has been handled, the turn ends: the actors settle, all that is
 * to leave is encoded (sealed), and the changes are committed to the journal. Only when the commit is stored are the sealed
 * bodies and replies released. So nobody ever hears of a state that a crash could undo, and an owner that has been deposed,
 * whose commit is refused, says nothing of what it did since.
 *
 * One commit is in flight at a time. Input is still handled meanwhile, and all of it goes into the next commit, so the
 * batches grow with the load. Sealing must come before the commit, because the actors go on changing their live objects.
 *
 * If an actor throws, its state may be half changed. The shard is then closed with nothing of that turn saved or sent, and
 * is built again from its journal.
 */
import { messageOf } from "../../model/errors.ts";
import { readFrame } from "../../protocol/frames.ts";
import { observe } from "../../protocol/histogram.ts";
import type { Finished, HistoryEntry } from "../../protocol/jobs.ts";
import { type Layout, NODE_BUCKETS, type Peer, type ShardName } from "../../protocol/layout.ts";
import type { Computation, Computations, Message } from "../../protocol/messages.ts";
import { newShardCounts, type ShardMetrics } from "../../protocol/metrics.ts";
import type { Effects, LinkKey, ShardActors } from "../actor.ts";
import { Archive } from "../journals/archive.ts";
import type { ShardStore } from "../journals/shard-store.ts";
import type { Links } from "../links/links.ts";
import type { Cancel, Log, Thresholds, Timings } from "../ports.ts";
import { ShardCalls } from "./shard-calls.ts";
import type { ShardHome } from "./shard-home.ts";
import { ShardPeers } from "./shard-peers.ts";

/** How much too early a system timer may fire. */
const TIMER_SLACK_MS = 100;

export class Shard implements Effects {
  readonly shard: ShardName;
  readonly layout: Layout;
  readonly timings: Timings;
  readonly thresholds: Thresholds;
  readonly log: Log;
  readonly heapBytes?: number;
  now: number;
  private readonly home: ShardHome;
  private readonly store: ShardStore;
  private readonly links: Links;
  private readonly history: Archive;
  private readonly calls: ShardCalls;
  private readonly actors: ShardActors;
  private readonly peers: ShardPeers;
  private readonly timers = new Map<string, Cancel>();
  private readonly subscriptions: Cancel[] = [];
  private readonly counts = newShardCounts();
  private turnRequested = false;
  private committing = false;
  private closed = false;

  constructor(name: ShardName, home: ShardHome, store: ShardStore) {
    const { world, actorSystem } = home;
    this.shard = name;
    this.home = home;
    this.store = store;
    this.layout = home.layout;
    this.timings = world.timings;
    this.thresholds = world.thresholds;
    this.log = world.log;
    this.heapBytes = world.heapBytes;
    this.now = world.clock.now();
    const requestTurn = (): void => this.requestTurn();
    this.peers = new ShardPeers({ shard: name, home, store, actors: () => this.actors, requestTurn });
    this.links = this.peers.links;
    this.history = new Archive(world, store, actorSystem.newHistoryBatcher(world.thresholds), requestTurn);
    try {
      this.actors = actorSystem.createActors(this, store.values);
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
        if (atMs - this.now < TIMER_SLACK_MS) this.now = Math.max(this.now, atMs);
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
    if (!this.peers.hasShard(peer)) return;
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
      else if (frame?.kind === "link" && this.peers.hasShard(frame.from))
        this.handle(() => this.links.receive(frame.from, frame));
      else this.home.malformed(subject);
    });
    for (let bucket = 0; bucket < NODE_BUCKETS; bucket++) {
      if (this.layout.bucketShard(bucket) !== this.shard) continue;
      listen(subjects.agentLink(bucket), (bytes, subject) => {
        const frame = readFrame(bytes);
        const agent = this.peers.agentOf(subject);
        if (frame?.kind !== "link" || !agent || this.home.isQuarantined(agent)) this.home.malformed(subject);
        else this.handle(() => this.peers.receiveFromAgent(agent, frame), agent);
      });
    }
  }

  private metrics(): ShardMetrics {
    return {
      ...this.counts,
      ...this.actors.metrics?.(),
      messages: this.peers.messageCount,
      calls: this.calls.count,
      mailbox: this.links.backlog,
      savedKeys: this.store.values.size,
      unarchived: this.history.entries.size,
    };
  }

  /** Gives the actors one event. `agent` is who caused it, to be quarantined if it crashes the shard. */
  private handle(event: () => void, agent?: Peer): void {
    if (this.closed) return;
    this.now = this.home.world.clock.now();
    this.guard(event, agent);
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

  private endTurnOrBlameCalls(): void {
    try {
      this.endTurn();
    } catch (error) {
      this.calls.turnCrashed(error);
      throw error;
    }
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
