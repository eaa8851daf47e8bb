import type { Computation, Computations } from "../protocol/messages.ts";

/**
 * The part of a promise that the runtime uses. It never chains or awaits, so a simulation can settle these on its
 * virtual clock.
 */
export interface Pending<T> {
  then(done: (value: T) => void, failed: (error: unknown) => void): unknown;
}

export type Cancel = () => void;

export interface Clock {
  now(): number;
  after(ms: number, action: () => void): Cancel;
  /** After the input that is already waiting, so that it all forms one turn. */
  soon(action: () => void): void;
}

/** Carries frames of any size, and may drop, repeat or delay them. `*` in a pattern matches one token. */
export interface Bus {
  publish(subject: string, bytes: Uint8Array): void;
  subscribe(pattern: string, deliver: (bytes: Uint8Array, subject: string) => void): Cancel;
}

export interface JournalRecord {
  sequence: number;
  bytes: Uint8Array;
}

/** The most that one journal record may hold, below the 1 MiB of a NATS message. */
export const LARGEST_RECORD_BYTES = 900_000;

/** Named, durable, append-only logs. After a failure the caller cannot know whether an append was stored. */
export interface Journals {
  /** 0 for an empty journal. */
  last(name: string): Pending<number>;
  /** The new record's sequence, or undefined if `expectedLast` is given and is not the last. */
  append(name: string, bytes: Uint8Array, expectedLast?: number): Pending<number | undefined>;
  /** The records that remain from `from` on, in order: at most `limit`, and none only if there are none. */
  read(name: string, from: number, limit: number): Pending<JournalRecord[]>;
  /** Drops the records below `before`, which must not be above the last. */
  trim(name: string, before: number): Pending<void>;
}

export interface BlobInfo {
  name: string;
  size: number;
  storedAt: number;
}

/** Files by name, for what is too large for a journal. */
export interface Blobs {
  put(name: string, content: AsyncIterable<Uint8Array> | Iterable<Uint8Array>): Promise<BlobInfo>;
  get(name: string): Promise<AsyncIterable<Uint8Array> | undefined>;
  list(prefix: string): Promise<BlobInfo[]>;
  delete(name: string): Promise<void>;
  /** Deletes the blobs under `prefix` that were stored before this time, without going through the younger ones. */
  expire(prefix: string, before: number): Promise<void>;
  /** Rejects with the cause while no blob can be stored. */
  check(): Promise<void>;
}

/** Runs heavy work off the calling thread. */
export interface Pool {
  compute<C extends Computation>(name: C, input: Computations[C]["input"]): Pending<Computations[C]["output"]>;
}

export interface Log {
  info(details: object, message: string): void;
  warn(details: object, message: string): void;
  error(details: object, message: string): void;
}

export interface Timings {
  beaconMs: number;
  /** How long a shard's owner must be silent before another host takes it. */
  takeoverMs: number;
  heartbeatMs: number;
  /** How long a node must be silent before its tasks run again elsewhere. */
  nodeLossMs: number;
}

export const DEFAULT_TIMINGS: Timings = { beaconMs: 500, takeoverMs: 3000, heartbeatMs: 1000, nodeLossMs: 120_000 };

/** The sizes at which work is cut up. A simulation lowers them, so that a small cluster reaches them. */
export interface Thresholds {
  /** A snapshot starts after this many records, and one more for every four saved keys. */
  snapshotAfterRecords: number;
  snapshotKeysPerCommit: number;
  /** A larger commit is cut into several records. */
  recordBytes: number;
  /** The records that a replay asks for at once. */
  replayBatch: number;
  /** The bodies that a link may have in flight. */
  linkWindow: number;
  /** The containers in one entry of the history. */
  historyBatch: number;
  grantsPerTurn: number;
}

export const DEFAULT_THRESHOLDS: Thresholds = {
  snapshotAfterRecords: 1000,
  snapshotKeysPerCommit: 1000,
  recordBytes: LARGEST_RECORD_BYTES - 1000,
  replayBatch: 2048,
  linkWindow: 32,
  historyBatch: 128,
  grantsPerTurn: 2000,
};

/** All that a shard host touches outside itself. Real and simulated clusters differ only in this. */
export interface World {
  clock: Clock;
  bus: Bus;
  journals: Journals;
  pool: Pool;
  log: Log;
  timings: Timings;
  thresholds: Thresholds;
  /** What this thread's heap may grow to. A simulated host has no such limit. */
  heapBytes?: number;
}
