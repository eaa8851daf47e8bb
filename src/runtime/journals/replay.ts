import { crc32 } from "node:zlib";
import { messageOf } from "../../model/errors.ts";
import { stableHash } from "../../model/ids.ts";
import { NewerFormatError, unpack, unpackVersioned } from "../../protocol/codec.ts";
import type { Change, Damage, ShardRecord } from "../../protocol/shard-records.ts";
import { packValue, unpackValue } from "../../protocol/stored-values.ts";
import type { Recovery } from "../actor.ts";
import type { JournalRecord } from "../ports.ts";
import { DAMAGE_PREFIX } from "./damage.ts";

const NOTHING = new Uint8Array();

function checksumOf(key: string, bytes: Uint8Array | null): number {
  return bytes === null ? stableHash(key) : crc32(bytes, stableHash(key));
}

/** Undefined erases. */
export function changeOf(key: string, value: unknown): Change {
  const bytes = value === undefined ? null : packValue(key, value);
  return [key, bytes, checksumOf(key, bytes)];
}

export interface Replayed {
  values: Map<string, unknown>;
  /** What could not be read and is not set aside yet, by the key to keep it under. */
  damage: Map<string, Damage>;
}

/** Folds a shard's journal into its keys and values. What cannot be read is collected, and the rest goes on. */
export class Replay {
  /** The next sequence to read. */
  next = 1;
  records = 0;
  private readonly changes = new Map<string, Change>();
  private damage: Damage[] = [];
  private parts: Uint8Array[] = [];
  private readonly recovery: Recovery;

  constructor(recovery: Recovery) {
    this.recovery = recovery;
  }

  /** Throws for a record of a newer format. */
  add({ sequence, bytes }: JournalRecord): void {
    const missing = this.records > 0 && sequence > this.next ? this.next : undefined;
    this.next = sequence + 1;
    this.records++;
    if (missing !== undefined) this.note({ sequence: missing }, "it is missing from the journal", NOTHING);
    try {
      const record = unpackVersioned<ShardRecord>(bytes);
      if (record.kind === "commit") this.apply(record, missing !== undefined);
      else if (record.kind !== "takeover") throw new Error("it is of no known kind");
    } catch (error) {
      if (error instanceof NewerFormatError) throw error;
      this.note({ sequence }, messageOf(error), bytes);
    }
  }

  result(): Replayed {
    const values = new Map<string, unknown>();
    for (const [key, bytes, checksum] of this.changes.values()) {
      try {
        if (bytes === null || checksum !== checksumOf(key, bytes)) throw new Error("its checksum does not match");
        values.set(key, unpackValue(key, bytes));
      } catch (error) {
        this.note({ key }, messageOf(error), bytes instanceof Uint8Array ? bytes : NOTHING);
      }
    }
    const named = this.damage.map(
      (one) => [`${DAMAGE_PREFIX}${one.key ?? one.sequence}/${crc32(one.bytes)}`, one] as const,
    );
    return { values, damage: new Map(named.filter(([key]) => !values.has(key))) };
  }

  private note(place: Pick<Damage, "sequence" | "key">, cause: string, bytes: Uint8Array): void {
    const clues = this.recovery.cluesIn(place.key ?? Buffer.from(bytes).toString("latin1"));
    this.damage.push({ ...place, ...clues, cause: cause.slice(0, 200), bytes });
  }

  private apply(record: ShardRecord & { kind: "commit" }, afterGap: boolean): void {
    if (afterGap && record.snapshot) {
      // The last owner trimmed while we read, and the erasures that we missed went with it.
      this.changes.clear();
      this.damage = [];
    }
    if (!(record.part < record.parts)) throw new Error("its parts are not numbered");
    if (record.part === 0) this.parts = [];
    this.parts.push(record.bytes);
    if (record.part !== record.parts - 1 || this.parts.length !== record.parts) return;
    for (const change of unpack<Change[]>(Buffer.concat(this.parts))) {
      const [key, bytes, checksum] = change;
      if (typeof key !== "string") throw new Error("a key is not text");
      if (bytes === null && checksum === checksumOf(key, null)) this.changes.delete(key);
      else this.changes.set(key, change);
    }
  }
}
