import type { JobId } from "../../../src/model/ids.ts";
import { type Effects, savedUnder } from "../../../src/runtime/actor.ts";

const PREFIX = "of-job/";

/** The saved parts of each job, by their names. */
export function savedParts(saved: ReadonlyMap<string, unknown>): Map<JobId, Map<string, unknown>> {
  const byJob = new Map<JobId, Map<string, unknown>>();
  for (const [key, value] of savedUnder(saved, PREFIX)) {
    const slash = key.indexOf("/");
    const id = Number(key.slice(0, slash));
    byJob.set(id, (byJob.get(id) ?? new Map()).set(key.slice(slash + 1), value));
  }
  return byJob;
}

/**
 * Small records of one job, each under a key of its own: `of-job/<id>/<name>`. A job's progress is saved whole at every
 * change, so whatever grows with the number of its tasks is kept here instead. A job that goes well has none.
 */
export class Parts {
  private readonly effects: Effects;
  private readonly id: JobId;
  private values: Map<string, unknown> | undefined;

  constructor(effects: Effects, id: JobId, saved?: Map<string, unknown>) {
    this.effects = effects;
    this.id = id;
    this.values = saved;
  }

  get isEmpty(): boolean {
    return !this.values?.size;
  }

  get<T>(name: string): T | undefined {
    return this.values?.get(name) as T | undefined;
  }

  /** Those whose name starts with `prefix`, by the rest of the name. */
  under<T>(prefix: string): [string, T][] {
    return this.values ? [...savedUnder<T>(this.values, prefix)] : [];
  }

  save(name: string, value: object): void {
    this.values ??= new Map();
    this.values.set(name, value);
    this.effects.save(`${PREFIX}${this.id}/${name}`, value);
  }

  erase(name: string): void {
    if (this.values?.delete(name)) this.effects.erase(`${PREFIX}${this.id}/${name}`);
  }

  eraseAll(prefix = ""): void {
    for (const [name] of this.under(prefix)) this.erase(prefix + name);
  }
}
