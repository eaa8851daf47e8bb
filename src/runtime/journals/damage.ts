import type { Damage, DamageView } from "../../protocol/shard-records.ts";
import { savedUnder } from "../actor.ts";

export const DAMAGE_PREFIX = "set-aside/";

/** What has been set aside among a shard's values, without the unreadable bytes themselves. */
export function damageIn(values: ReadonlyMap<string, unknown>): DamageView[] {
  return Array.from(savedUnder<Damage>(values, DAMAGE_PREFIX), ([, { bytes: _, ...view }]) => view);
}
