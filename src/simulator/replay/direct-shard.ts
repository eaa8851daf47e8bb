import { compute } from "../../../actors/computations.ts";
import { createActors } from "../../../actors/create-actors.ts";
import type { Finished, HistoryEntry } from "../../protocol/jobs.ts";
import type { Layout, Peer, ShardName } from "../../protocol/layout.ts";
import type { Computation, Computations, Message } from "../../protocol/messages.ts";
import type { Effects, LinkKey, ShardActors } from "../../runtime/actor.ts";
import { type Cancel, DEFAULT_THRESHOLDS, DEFAULT_TIMINGS, type Log, type Timings } from "../../runtime/ports.ts";
import type { VirtualClock } from "../clock/virtual-clock.ts";

const NEVER_MS = Number.POSITIVE_INFINITY;
const NONE: ReadonlyMap<string, HistoryEntry> = new Map();

export interface DirectWorld {
  clock: VirtualClock;
  layout: Layout;
  deliver(from: ShardName, to: Peer, messages: Iterable<Message>): void;
  archived(entry: Finished): void;
}

/**
 * Drives a shard's production actors where nothing can fail: no journal, no links, no heartbeats. A replay then costs
 * only the actors' own work, however long the time between two events.
 */
export class DirectShard implements Effects {
  readonly shard: ShardName;
  readonly layout: Layout;
  readonly timings: Timings = DEFAULT_TIMINGS;
  readonly thresholds = DEFAULT_THRESHOLDS;
  readonly log: Log = { info() {}, warn() {}, error() {} };
  readonly hearingSince = undefined;
  readonly actors: ShardActors;
  private readonly world: DirectWorld;
  private readonly timers = new Map<string, Cancel>();
  private outbox = new Map<Peer, Map<LinkKey, Message>>();
  private turnRequested = false;

  constructor(shard: ShardName, world: DirectWorld) {
    this.shard = shard;
    this.world = world;
    this.layout = world.layout;
    this.actors = createActors(this, new Map());
  }

  get now(): number {
    return this.world.clock.now();
  }

  send(to: Peer, key: LinkKey, message: Message): void {
    let messages = this.outbox.get(to);
    if (!messages) {
      messages = new Map();
      this.outbox.set(to, messages);
    }
    messages.delete(key);
    messages.set(key, message);
  }

  sendAhead(to: Peer, key: LinkKey, message: Message): void {
    this.send(to, key, message);
  }

  expel(): void {}

  save(): void {}

  erase(): void {}

  archive(entry: Finished): void {
    this.world.archived(entry);
  }

  unarchived(): ReadonlyMap<string, HistoryEntry> {
    return NONE;
  }

  setTimer(key: string, atMs: number, action: () => void): void {
    this.clearTimer(key);
    if (atMs === NEVER_MS) return;
    const fire = (): void => {
      this.timers.delete(key);
      action();
      this.requestTurn();
    };
    this.timers.set(key, this.world.clock.after(atMs - this.now, fire));
  }

  clearTimer(key: string): void {
    this.timers.get(key)?.();
    this.timers.delete(key);
  }

  compute<C extends Computation>(
    name: C,
    input: Computations[C]["input"],
    done: (output: Computations[C]["output"]) => void,
  ): void {
    this.world.clock.soon(() => {
      done(compute(name, input));
      this.requestTurn();
    });
  }

  requestTurn(): void {
    if (this.turnRequested) return;
    this.turnRequested = true;
    this.world.clock.soon(() => {
      this.turnRequested = false;
      if (this.actors.settle()) this.requestTurn();
      const { outbox } = this;
      this.outbox = new Map();
      for (const [to, messages] of outbox) this.world.deliver(this.shard, to, messages.values());
    });
  }
}
