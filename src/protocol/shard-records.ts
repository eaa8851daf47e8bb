import type { Ticket } from "./call-order.ts";

/** A record of a shard's journal. */
export type ShardRecord =
  /** Its sequence is the new owner's epoch. `attempt` lets that owner recognise it after a time-out. */
  | { kind: "takeover"; attempt: string }
  | {
      kind: "commit";
      epoch: number;
      /** A commit too large for one record is cut into parts, and counts only once all are there. */
      part: number;
      parts: number;
      /** Every live key is written again from here on, so what came before can be trimmed. */
      snapshot?: true;
      /** Together, the parts are the msgpack of `Change[]`. */
      bytes: Uint8Array;
    };

/** Each value is packed alone, so that one that cannot be read does not take the others with it. Null erases. */
export type Change = [key: string, value: Uint8Array | null, checksum: number];

/** What an unreadable record seems to be about. */
export interface DamageClues {
  jobs: number[];
}

/** A record or a value that could not be read. */
export interface DamageView extends DamageClues {
  sequence?: number;
  key?: string;
  cause: string;
}

/** Stored under `set-aside/`, so that what was unreadable outlives the trimming of its journal. */
export interface Damage extends DamageView {
  bytes: Uint8Array;
}

/** Answered for every shard by the runtime. */
export interface ShardCalls {
  "shard.ticket": { request: object; reply: { ticket: Ticket } };
  "shard.damage": { request: object; reply: { damage: DamageView[] } };
}
