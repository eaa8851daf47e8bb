/**
 * The contract between the runtime and the actors. The runtime moves messages, saved values and history entries without
 * looking into them. What it must know of them, the actors tell it through `ActorSystem`.
 */

import type { NodeName } from "../model/ids.ts";
import type { NameTakenFrame } from "../protocol/frames.ts";
import type { Finished, HistoryEntry } from "../protocol/jobs.ts";
import type { Layout, Peer, ShardName } from "../protocol/layout.ts";
import type { Computation, Computations, Handlers, Message, Method } from "../protocol/messages.ts";
import type { ActorMetrics } from "../protocol/metrics.ts";
import type { DamageClues } from "../protocol/shard-records.ts";
import type { Log, Thresholds, Timings } from "./ports.ts";

/** A later message under the same key replaces an earlier one that has not left yet. */
export type LinkKey = string | number;

/**
 * An actor's only way to touch the world. Nothing happens at once: the shard commits all that was saved in a turn,
 * and only then lets out what was sent or replied. Values are encoded when the turn ends, so they may be live objects.
 */
export interface Effects {
  readonly shard: ShardName;
  readonly layout: Layout;
  readonly timings: Timings;
  readonly thresholds: Thresholds;
  readonly log: Log;
  /** As in `World`. */
  readonly heapBytes?: number;
  /** The time of the event being handled. */
  readonly now: number;
  /** Since when the bus has carried this host's own probe without a gap. Undefined while it does not. */
  readonly hearingSince: number | undefined;

  /** What is sent in one turn to one peer arrives together, once and in order, unless the link starts anew. */
  send(to: Peer, key: LinkKey, message: Message): void;
  /** For a question that reflects no saved state. It does not wait for a commit, so it may overtake what does. */
  sendAhead(to: Peer, key: LinkKey, message: Message): void;
  /** Drops all that waits for an agent, and makes it start a new link. */
  expel(agent: Peer): void;
  save(key: string, value: object | number): void;
  erase(key: string): void;
  /** Saves it with this turn, and moves it to the history journal later. */
  archive(finished: Finished): void;
  /** The entries that have not reached the history journal yet, by the keys that the `HistoryBatcher` gave them. */
  unarchived(): ReadonlyMap<string, HistoryEntry>;
  /** Replaces any timer under the same key. Timers are not saved. */
  setTimer(key: string, atMs: number, action: () => void): void;
  clearTimer(key: string): void;
  /** `done` gets undefined if the pool failed. */
  compute<C extends Computation>(
    name: C,
    input: Computations[C]["input"],
    done: (output: Computations[C]["output"] | undefined) => void,
  ): void;
}

/** The actors of one shard, as the runtime drives them. No `await`, I/O, clock or chance behind this interface. */
export interface ShardActors {
  /** A link has started anew: send the peer all that it should know. Its own report will follow. */
  linked(peer: Peer): void;
  /** The peer's whole state for this shard. What it said before and leaves out here no longer holds. */
  reported(peer: Peer, messages: Message[]): void;
  received(peer: Peer, message: Message): void;
  /** Asked before each frame of an agent. Unless it is admitted, the frame is dropped, and a refusal is sent. */
  admit?(agent: Peer, instance: string | undefined): "admitted" | "undecided" | NameTakenFrame;
  /** Any frame from an agent, heartbeats included. */
  heard?(agent: Peer): void;
  /** What the actors add to their shard's metrics. */
  metrics?(): ActorMetrics;
  readonly calls: Partial<Handlers<Method>>;
  /** The end of a turn, for work that many events ask for. Returns true to ask for another turn. */
  settle(): boolean;
}

/** Builds a shard's actors from what they had saved. */
export type CreateActors = (effects: Effects, saved: ReadonlyMap<string, unknown>) => ShardActors;

/** Decides how what a shard archives is gathered into entries of the history. */
export interface HistoryBatcher {
  /** Returns a new entry, or undefined if it has added to one that it returned since the last `seal`. */
  add(finished: Finished): [key: string, entry: HistoryEntry] | undefined;
  /** The entries so far have been encoded, and must not grow any more. */
  seal(): void;
}

/** For a shard whose saved state may be incomplete. Both `after` methods return values to save before its actors start. */
export interface Recovery {
  /** What an unreadable value or record seems to be about. `text` is its key, or its bytes, in which keys are plain text. */
  cluesIn(text: string): DamageClues;
  /** Names such a record in the log. */
  describe(clues: DamageClues): string;
  afterDamage(shard: ShardName, saved: ReadonlyMap<string, unknown>): [key: string, value: unknown][];
  afterRestore(
    shard: ShardName,
    saved: ReadonlyMap<string, unknown>,
    backup: { ageSeconds: number; shardCount: number },
  ): [key: string, value: unknown][];
}

/** All that the runtime is told about the actors that it runs. */
export interface ActorSystem {
  createActors: CreateActors;
  /** A message that fails is dropped before any actor sees it. */
  isValidFromAgent(message: Message, node: NodeName): boolean;
  /** Whether a message to an agent may wait up to a second for another to travel with. */
  canWaitForAgent(message: Message): boolean;
  newHistoryBatcher(thresholds: Thresholds): HistoryBatcher;
  recovery: Recovery;
}

/** The saved values whose key starts with `prefix`, by the rest of the key. */
export function* savedUnder<T>(saved: ReadonlyMap<string, unknown>, prefix: string): Generator<[string, T]> {
  for (const [key, value] of saved) {
    if (key.startsWith(prefix)) yield [key.slice(prefix.length), value as T];
  }
}
