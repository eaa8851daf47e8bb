import type { Damage, DamageView } from "../../protocol/shard-records.ts";
import { savedUnder } from "../actor.ts";

export const DAMAGE_PREFIX = "set-aside/";
/** The counters from which the application actors and the scheduler give ids. */
const JOB_SERIAL_KEY = "next-serial";
const CONTAINER_ID_KEY = "container-id-limit";

/** The jobs that keys name. In a record that cannot be decoded, the keys are still plain text. */
export function jobsNamedIn(text: string): number[] {
  return [...new Set(Array.from(text.matchAll(/(?:job|progress)\/(\d{1,10})/g), ([, id]) => Number(id)))];
}

export function damageIn(values: ReadonlyMap<string, unknown>): DamageView[] {
  return Array.from(savedUnder<Damage>(values, DAMAGE_PREFIX), ([, { bytes: _, ...view }]) => view);
}

/**
 * The change that keeps a shard from giving an id again, when the latest of its state may be missing. Users and agents
 * may know ids that the journal does not.
 */
export function idsSkipped(
  shard: string,
  values: ReadonlyMap<string, unknown>,
  skip: { jobs: number; containers: number },
): [key: string, value: number][] {
  const raised = (key: string, by: number): [string, number][] => [[key, Number(values.get(key) ?? 0) + by]];
  if (shard === "scheduler") return raised(CONTAINER_ID_KEY, skip.containers);
  return shard.startsWith("jobs-") ? raised(JOB_SERIAL_KEY, skip.jobs) : [];
}
