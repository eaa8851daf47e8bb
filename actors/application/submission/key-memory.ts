import { type Refusal, refusal } from "../../../src/model/errors.ts";
import type { Submission, SubmissionRecord } from "../../../src/protocol/jobs.ts";
import type { Effects } from "../../../src/runtime/actor.ts";
import { budgetFor, formatBytes, Holdings, heapBytesOf } from "../../shared/heap-budget.ts";

/** Its record, and its entries in the shard's maps. */
const KEY_BYTES = 250;
/** A submission's key that is kept no longer than this is bounded by the rate at which jobs are admitted. */
export const BRIEF_MS = 600_000;

/**
 * Bounds the idempotency keys that a shard keeps. There are three kinds, each with a budget of its own, so that a user
 * who has submitted too much can still cancel:
 *
 * - keys that are kept for a day, long after their jobs have ended (`<user>\0<text>`);
 * - brief keys of bulk cancellations (`<user>\0\0<text>`), which no admission bounds;
 * - job ids that were handed out ahead, as YARN's clients want it (`\0<id>`).
 */
export class KeyMemory {
  private readonly effects: Effects;
  private readonly budget: number;
  private readonly lasting = new Holdings();
  private readonly cancellations = new Holdings();
  private readonly chargedTo = new Map<string, Holdings>();
  /** Each user's reserved ids, oldest first. */
  private readonly idsByUser = new Map<string, Set<string>>();
  private readonly userOfId = new Map<string, string>();

  constructor(effects: Effects) {
    this.effects = effects;
    this.budget = budgetFor("keys", effects) / effects.layout.jobShards.length;
  }

  refuse({ user, key, id, keepKeyMs }: Pick<Submission, "user" | "key" | "id" | "keepKeyMs">): Refusal | undefined {
    if (id !== undefined || keepKeyMs <= BRIEF_MS) return undefined;
    const [own, allowance] = [this.lasting.of(user), this.lasting.allowanceOf(user, this.budget)];
    if (own + bytesOf(`${user}\0${key}`) <= allowance) return undefined;
    const use = `the idempotency keys that ${user} gave in the last day take ${formatBytes(own)} of a manager's memory`;
    const remedy =
      "submit without a key or with Heddle-Key-Brief, or wait; an operator can give the managers a larger heap";
    return refusal("limit", `${use}, and may take ${formatBytes(allowance)}; ${remedy}`);
  }

  refuseCancellation(user: string, key: string): Refusal | undefined {
    const allowance = this.cancellations.allowanceOf(user, this.budget / 4);
    if (this.cancellations.of(user) + bytesOf(key) <= allowance) return undefined;
    const use = `the keys of ${user}'s latest bulk cancellations take all of the ${formatBytes(allowance)} that they may`;
    return refusal("limit", `${use}; cancel the jobs by their ids, or wait up to ten minutes`);
  }

  /**
   * Returns a key to forget early, if any. With too many reserved ids, the user who has the most loses their oldest: a
   * client uses its id within moments.
   */
  add(key: string, { expiresAt, user: idUser = "" }: SubmissionRecord): string | undefined {
    const user = userOf(key);
    if (user === "") return this.addId(key, idUser);
    const isBrief = expiresAt - this.effects.now <= BRIEF_MS;
    const isCancellation = key[user.length + 1] === "\0";
    if ((isBrief && !isCancellation) || this.chargedTo.has(key)) return undefined;
    const holdings = isBrief ? this.cancellations : this.lasting;
    this.chargedTo.set(key, holdings);
    holdings.add(user, bytesOf(key));
    return undefined;
  }

  remove(key: string): void {
    this.chargedTo.get(key)?.add(userOf(key), -bytesOf(key));
    this.chargedTo.delete(key);
    const user = this.userOfId.get(key);
    if (user === undefined) return;
    this.userOfId.delete(key);
    const ids = this.idsByUser.get(user);
    if (ids?.delete(key) && ids.size === 0) this.idsByUser.delete(user);
  }

  private addId(key: string, user: string): string | undefined {
    if (this.userOfId.has(key)) return undefined;
    let most = (this.idsByUser.get(user) ?? new Set<string>()).add(key);
    this.idsByUser.set(user, most);
    this.userOfId.set(key, user);
    if (this.userOfId.size * KEY_BYTES <= this.budget / 2) return undefined;
    for (const ids of this.idsByUser.values())
      if (ids.size >= most.size && !(ids.size === 1 && ids.has(key))) most = ids;
    return most.values().next().value;
  }
}

function userOf(key: string): string {
  return key.slice(0, key.indexOf("\0"));
}

/** The shard and its store each have a copy of the text. */
function bytesOf(key: string): number {
  return KEY_BYTES + 2 * heapBytesOf(key);
}
