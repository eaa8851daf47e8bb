import { type JobId, stableHash } from "../../../src/model/ids.ts";
import type { JobEvent } from "../../../src/protocol/job-views.ts";
import type { Effects } from "../../../src/runtime/actor.ts";
import type { StoreFor } from "./job-store.ts";

const KEPT_FIRST = 10;
const KEPT_LATEST = 50;
const LONGEST_MESSAGE = 500;
const MOST_TOLD_ONCE = 10;

type Store = StoreFor<"told", "startedAt" | "admission">;

/** A job's events. Its submission and start follow from its other records, so a job that goes well saves none. */
export class Timeline {
  readonly events: JobEvent[];
  private readonly effects: Effects;
  private readonly store: Store;
  private readonly key: string;
  private isSaved: boolean;

  constructor(effects: Effects, store: Store, saved?: JobEvent[]) {
    const job = store.record;
    const { startedAt, admission } = store.progress;
    this.store = store;
    this.effects = effects;
    this.key = `events/${job.id}`;
    this.isSaved = saved !== undefined;
    this.events = saved ?? [];
    if (!saved) this.append("submitted", `submitted by ${job.user} to ${admission.queue}`, job.submittedAt);
    if (!saved && startedAt !== undefined) this.started(startedAt);
  }

  started(at: number): void {
    this.append("started", "got its first container", at);
    if (this.isSaved) this.effects.save(this.key, this.events);
  }

  add(kind: JobEvent["kind"], message: string, byJob?: JobId): void {
    const event = this.append(kind, message, this.effects.now);
    if (byJob !== undefined) event.byJob = byJob;
    this.isSaved = true;
    this.effects.save(this.key, this.events);
  }

  /** For what every task of an array might report: each text becomes one event, and only the first few texts do. */
  addOnce(kind: JobEvent["kind"], message: string): void {
    const told = this.store.progress.told?.[kind] ?? [];
    const hash = stableHash(message);
    if (told.length >= MOST_TOLD_ONCE || told.includes(hash)) return;
    this.store.progress.told = { ...this.store.progress.told, [kind]: [...told, hash] };
    this.add(kind, message);
    this.store.save();
  }

  close(message: string): void {
    this.append("finished", message, this.effects.now);
    if (this.isSaved) this.effects.erase(this.key);
  }

  private append(kind: JobEvent["kind"], message: string, at: number): JobEvent {
    const sequence = (this.events.at(-1)?.sequence ?? 0) + 1;
    const event: JobEvent = { sequence, at, kind, message: message.slice(0, LONGEST_MESSAGE) };
    if (this.events.push(event) > KEPT_FIRST + KEPT_LATEST) this.events.splice(KEPT_FIRST, 1);
    return event;
  }
}
