import { type Refusal, refusal } from "../../src/model/errors.ts";
import type { Submission, SubmissionRecord } from "../../src/protocol/jobs.ts";
import type { Effects } from "../../src/runtime/actor.ts";
import { budgetFor, formatBytes, Holdings, heapBytesOf } from "../shared/heap-budget.ts";

/** Its record, and its entries in the shard's maps. */
const KEY_BYTES = 250;
/** A key that is kept no longer than this is bounded by the rate of submissions. */
const BRIEF_MS = 600_000;

/**
 * Bounds the submission keys that a shard keeps for a day, long after their jobs have ended. A key is a user's name, a
 * zero byte and their text. An id that was handed out ahead, as YARN's clients want it, is a key with no user.
 */
export class KeyMemory {
  private readonly effects: Effects;
  private readonly budget: number;
  private readonly held = new Holdings();
  private readonly counted = new Set<string>();
  /** Oldest first. */
  private readonly ids = new Set<string>();

  constructor(effects: Effects) {
    this.effects = effects;
    this.budget = budgetFor("keys", effects) / effects.layout.jobShards.length;
  }

  refuse({ user, key, id, keepKeyMs }: Pick<Submission, "user" | "key" | "id" | "keepKeyMs">): Refusal | undefined {
    if (id !== undefined || keepKeyMs <= BRIEF_MS) return undefined;
    const [own, allowance] = [this.held.of(user), this.held.allowanceOf(user, this.budget)];
    if (own + bytesOf(`${user}\0${key}`) <= allowance) return undefined;
    const use = `the idempotency keys that ${user} gave in the last day take ${formatBytes(own)} of a manager's memory`;
    const remedy =
      "submit without a key or with Heddle-Key-Brief, or wait; an operator can give the managers a larger heap";
    return refusal("limit", `${use}, and may take ${formatBytes(allowance)}; ${remedy}`);
  }

  /**
   * Returns a key to forget early, if any. Nobody can be charged for an id, so the oldest gives way to the newest: a
   * client uses its id within moments.
   */
  add(key: string, { expiresAt }: SubmissionRecord): string | undefined {
    const user = userOf(key);
    if (user === "") {
      this.ids.add(key);
      return this.ids.size * KEY_BYTES > this.budget / 2 ? this.ids.values().next().value : undefined;
    }
    if (expiresAt - this.effects.now > BRIEF_MS && !this.counted.has(key)) {
      this.counted.add(key);
      this.held.add(user, bytesOf(key));
    }
    return undefined;
  }

  remove(key: string): void {
    this.ids.delete(key);
    if (this.counted.delete(key)) this.held.add(userOf(key), -bytesOf(key));
  }
}

function userOf(key: string): string {
  return key.slice(0, key.indexOf("\0"));
}

/** The shard and its store each have a copy of the text. */
function bytesOf(key: string): number {
  return KEY_BYTES + 2 * heapBytesOf(key);
}
