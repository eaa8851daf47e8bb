import { admits } from "../../src/formats/queue-file/acl.ts";
import { isRefusal, type Refusal, refusal } from "../../src/model/errors.ts";
import type { Principal } from "../../src/model/job.ts";
import { leafName, type QueueConfig, type QueueSpec } from "../../src/model/queue-config.ts";
import type { Reservation, ReservationId } from "../../src/model/reservation.ts";
import type { ReservationView } from "../../src/protocol/reservations.ts";
import { type Effects, savedUnder } from "../../src/runtime/actor.ts";
import { slotsFrom, spanOf, stateOf } from "../../src/scheduling/reservations/occurrences.ts";

const PREFIX = "reservation/";
const LAST_ID_KEY = "last-reservation";
/** One that is over stays listed this long. */
const KEEP_MS = 86_400_000;

export interface ReservationRecord extends Reservation {
  /** The idempotency keys of the call that made it, and of the last that changed it. */
  keys: { created: string; updated?: string };
}

/** The saved reservations, and who may do what with them. */
export class ReservationBook {
  readonly byId = new Map<ReservationId, ReservationRecord>();
  lastId: ReservationId;
  private readonly effects: Effects;
  private readonly config: () => QueueConfig;

  constructor(effects: Effects, saved: ReadonlyMap<string, unknown>, config: () => QueueConfig) {
    this.effects = effects;
    this.config = config;
    this.lastId = (saved.get(LAST_ID_KEY) as number | undefined) ?? 0;
    const records = [...savedUnder<ReservationRecord>(saved, PREFIX)].map(([, record]) => record);
    for (const record of records.sort((a, b) => a.id - b.id)) this.byId.set(record.id, record);
  }

  /** Those that book capacity now or later, or that would if they had not been dropped. */
  get unfinished(): ReservationRecord[] {
    return [...this.byId.values()].filter((record) => this.overSince(record) === undefined);
  }

  newId(): ReservationId {
    this.effects.save(LAST_ID_KEY, ++this.lastId);
    return this.lastId;
  }

  save(record: ReservationRecord): ReservationView {
    this.byId.set(record.id, record);
    this.effects.save(PREFIX + record.id, record);
    return this.view(record);
  }

  forgetOld(): void {
    const { now } = this.effects;
    for (const record of this.byId.values()) {
      if (now - (this.overSince(record) ?? now) < KEEP_MS) continue;
      this.byId.delete(record.id);
      this.effects.erase(PREFIX + record.id);
    }
  }

  view({ keys: _, ...reservation }: ReservationRecord): ReservationView {
    const { now } = this.effects;
    const { slots, request } = reservation;
    const [next] = slotsFrom({ request, slots: [{ stage: 0, resources: {}, ...spanOf(slots) }] }, now);
    return { ...reservation, state: stateOf(reservation, now), ...spanOf(next ? [next] : slots) };
  }

  /** By id, or else by name. Of several with that name, an unfinished one comes first, and then the newest. */
  find(name: string): ReservationRecord | Refusal {
    const named = (records: ReservationRecord[]): ReservationRecord | undefined =>
      records.findLast(({ request }) => request.name === name);
    const found = /^\d+$/.test(name)
      ? this.byId.get(Number(name))
      : (named(this.unfinished) ?? named([...this.byId.values()]));
    return found ?? refusal("not-found", `there is no reservation ${name}; heddle reservations lists them`);
  }

  /** The reservation, if it is the asker's own or they administer it. */
  findToChange(name: string, by: Principal): ReservationRecord | Refusal {
    const record = this.find(name);
    if (isRefusal(record) || record.user === by.user || this.administers(record.queue, by)) return record;
    return refusal(
      "forbidden",
      `reservation ${record.id} belongs to ${record.user}; only they or an administrator may change it`,
    );
  }

  maySee({ user, queue }: Reservation, by: Principal): boolean {
    const acl = this.specOf(queue)?.reservable?.listAcl;
    return (
      !acl ||
      !this.config().aclsEnabled ||
      user === by.user ||
      admits(acl, by.user, by.groups) ||
      this.administers(queue, by)
    );
  }

  /** Whoever could not submit a job to the queue cannot book it either. */
  mayBook({ path, reservable }: QueueSpec, by: Principal): boolean {
    const { aclsEnabled, queues } = this.config();
    if (!aclsEnabled || this.administers(path, by)) return true;
    const above = queues.filter((queue) => `${path}.`.startsWith(`${queue.path}.`));
    const maySubmit = above.some((queue) =>
      [queue.submitAcl, queue.administerAcl].some((acl) => admits(acl, by.user, by.groups)),
    );
    return maySubmit && (!reservable?.submitAcl || admits(reservable.submitAcl, by.user, by.groups));
  }

  specOf(path: string): QueueSpec | undefined {
    return this.config().queues.find((queue) => queue.path === path);
  }

  /** Without a name, the only reservable queue. */
  reservableQueue(name: string | undefined): QueueSpec | Refusal {
    const reservable = this.config().queues.filter((queue) => queue.reservable);
    const [match, another] = reservable.filter(({ path }) => name === undefined || isCalled(path, name));
    const paths = reservable.map(({ path }) => path).join(", ");
    if (another) return refusal("invalid", `name one of the reservable queues by its path: ${paths}`);
    const remedy = paths ? `the reservable queues are ${paths}` : "set reservable: true on a leaf in the queue file";
    return (
      match ??
      refusal("invalid", `${name === undefined ? "no queue is" : `no queue called ${name} is`} reservable; ${remedy}`)
    );
  }

  private administers(queue: string, by: Principal): boolean {
    const acl = this.specOf(queue)?.reservable?.administerAcl;
    return by.role === "administrator" || (acl !== undefined && admits(acl, by.user, by.groups));
  }

  /** When it was deleted or ended. A dropped one may be restored until its deadline, and a recurring one never ends. */
  private overSince({ withdrawn, request, slots }: Reservation): number | undefined {
    if (withdrawn?.how === "deleted") return withdrawn.at;
    const endAt = Math.max(spanOf(slots).endAt, (withdrawn && request.deadlineAt) ?? 0);
    return request.periodMs === undefined && endAt <= this.effects.now ? endAt : undefined;
  }
}

export function isCalled(path: string, name: string): boolean {
  return path === name || path === `root.${name}` || leafName(path) === name;
}
