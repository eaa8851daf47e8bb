// What users leave with a manager lives on its heap until it ends, and a full heap kills the thread with all its shards.
// So each kind of such state gets a fixed part of the heap, and each user a part of that. Any one thread may come to
// hold every shard, so the parts are those of a single heap.
import type { Effects } from "../../src/runtime/actor.ts";

/** The rest is for nodes, running containers, messages on their way and the collector's own needs. */
const HEAP_PARTS = { jobs: 0.7, masters: 0.05, keys: 0.05 };
/** Of what the others leave. Whoever comes next then finds some too, however many came before. */
const USER_PART = 0.8;
/** The end of a budget is given out only in small pieces, so that it serves many users who want little. */
const RESERVE = { part: 0.05, users: 25 };

const STRING_BYTES = 24;
const OBJECT_BYTES = 32;
const FIELD_BYTES = 40;
/** An object with many fields is a hash table that may be two thirds empty, and no other object shares its names. */
const MANY_FIELDS = { from: 256, bytes: 80 };
const ITEM_BYTES = 8;
/** One such character makes V8 keep the whole string with two bytes for each. */
const WIDE_CHARACTER = /[\u0100-\uffff]/;

/** For the whole cluster. */
export function budgetFor(kind: keyof typeof HEAP_PARTS, { heapBytes = Infinity }: Effects): number {
  return heapBytes * HEAP_PARTS[kind];
}

/** How much of a budget one user may hold, given what all the others hold. */
export function userAllowance(budget: number, heldByOthers: number): number {
  const ofMain = USER_PART * (budget * (1 - RESERVE.part) - heldByOthers);
  const ofReserve = Math.min((budget * RESERVE.part) / RESERVE.users, budget - heldByOthers);
  return Math.max(0, ofMain, ofReserve);
}

/** Bytes by user. */
export class Holdings {
  total = 0;
  private readonly byUser = new Map<string, number>();

  of(user: string): number {
    return this.byUser.get(user) ?? 0;
  }

  /** A negative amount subtracts. */
  add(user: string, bytes: number): void {
    const held = this.of(user) + bytes;
    if (held > 0) this.byUser.set(user, held);
    else this.byUser.delete(user);
    this.total += bytes;
  }

  allowanceOf(user: string, budget: number): number {
    return userAllowance(budget, this.total - this.of(user));
  }
}

/** Roughly what plain data takes on the heap. Its length as JSON will not do: many tiny fields take ten times that. */
export function heapBytesOf(value: unknown): number {
  if (typeof value === "string") return STRING_BYTES + textBytes(value);
  if (typeof value !== "object" || value === null) return 0;
  if (ArrayBuffer.isView(value)) return OBJECT_BYTES + value.byteLength;
  let bytes = OBJECT_BYTES;
  if (Array.isArray(value)) {
    for (const item of value) bytes += ITEM_BYTES + heapBytesOf(item);
    return bytes;
  }
  let fields = 0;
  for (const name in value) {
    const field: unknown = (value as Record<string, unknown>)[name];
    if (field === undefined) continue;
    bytes += (++fields > MANY_FIELDS.from ? MANY_FIELDS.bytes : FIELD_BYTES) + textBytes(name) + heapBytesOf(field);
  }
  return bytes;
}

function textBytes(text: string): number {
  return WIDE_CHARACTER.test(text) ? 2 * text.length : text.length;
}

export function formatBytes(bytes: number): string {
  return bytes < 2 ** 20 ? `${Math.ceil(bytes / 1024)} KiB` : `${Number((bytes / 2 ** 20).toFixed(1))} MiB`;
}
