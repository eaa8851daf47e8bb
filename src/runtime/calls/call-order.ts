/**
 * Keeps a late or repeated call from undoing a later one.
 *
 * Before a gateway sends a call that overwrites something, it takes a ticket from the shard. For each field that such
 * calls have set, the shard saves the ticket of the latest, and refuses a call with an earlier one. Tickets come from
 * the shard, so they order the calls of different gateways without trusting their clocks, and they are saved with the
 * change, so the order outlives a takeover. Merely dropping the calls that were already answered would not do: a call
 * whose every copy was delayed has never been answered.
 *
 * Subjects and fields are named by the request, which anyone can make up. So a call is saved only once its handler has
 * accepted it. Until its reply it keeps its place in memory alone.
 */
import { isRefusal, type Refusal, refusal } from "../../model/errors.ts";
import { ALL_FIELDS, compareTickets, type Overwrite, type Ticket } from "../../protocol/call-order.ts";
import { type Effects, savedUnder } from "../actor.ts";
import type { ShardStore } from "../journals/shard-store.ts";

const PREFIX = "last-change/";
/** The highest ticket that has been forgotten. No call at or below it is taken. */
const FLOOR_KEY = "last-change-floor";
const EXPIRY_TIMER = "call-order";
/** Far longer than a gateway repeats a call. */
const KEEP_MS = 600_000;

/** A call's place in the order. */
interface Stamp {
  caller: string;
  id: number;
  ticket: Ticket;
}

/** A gateway of release 0.1 sends no ticket, and its call gets one on arrival. */
type OrderedCall = Omit<Stamp, "ticket"> & { ticket?: Ticket };

interface LastChanges {
  at: number;
  byField: [field: string, stamp: Stamp][];
}

interface Unanswered {
  at: number;
  overwrite: Overwrite;
  stamp: Stamp;
}

function isBefore(a: Stamp, b: Stamp): boolean {
  return a.caller === b.caller ? a.id < b.id : compareTickets(a.ticket, b.ticket) < 0;
}

function keyOf({ caller, id }: OrderedCall): string {
  return `${id} ${caller}`;
}

export class CallOrder {
  private readonly store: ShardStore;
  private readonly timers: Pick<Effects, "now" | "setTimer">;
  /** By subject, the least recently changed first. */
  private readonly subjects: Map<string, LastChanges>;
  /** The calls that a handler has yet to accept or refuse, the oldest first. */
  private readonly unanswered = new Map<string, Unanswered>();
  private serial = 0;
  private isExpiryScheduled = false;

  constructor(store: ShardStore, timers: Pick<Effects, "now" | "setTimer">) {
    this.store = store;
    this.timers = timers;
    this.subjects = new Map([...savedUnder<LastChanges>(store.values, PREFIX)].sort(([, a], [, b]) => a.at - b.at));
    this.scheduleExpiry();
  }

  nextTicket(): Ticket {
    return [this.store.epoch, ++this.serial];
  }

  /** Refuses a call that a later one has overtaken. Any other must be followed by `answered`. */
  admit(overwrite: Overwrite, call: OrderedCall): Refusal | undefined {
    const stamp = { caller: call.caller, id: call.id, ticket: call.ticket ?? this.nextTicket() };
    if (this.isOvertaken(overwrite, stamp)) {
      const message = `a later change to ${overwrite.subject} has overtaken this one; repeat it if it is still wanted`;
      return refusal("conflict", message);
    }
    const key = keyOf(call);
    if (!this.unanswered.has(key)) this.unanswered.set(key, { at: this.timers.now, overwrite, stamp });
    this.scheduleExpiry();
    return undefined;
  }

  /** Saves the call as the latest for its fields, unless the result shows that it changed nothing. */
  answered(call: OrderedCall, result: object): void {
    const admitted = this.unanswered.get(keyOf(call));
    this.unanswered.delete(keyOf(call));
    if (!admitted || isRefusal(result) || admitted.overwrite.wasIgnored?.(result)) return;
    this.save(admitted.overwrite, admitted.stamp);
  }

  private get floor(): Ticket {
    return (this.store.values.get(FLOOR_KEY) as Ticket | undefined) ?? [0, 0];
  }

  private isOvertaken({ subject, fields }: Overwrite, stamp: Stamp): boolean {
    if (compareTickets(stamp.ticket, this.floor) <= 0) return true;
    const own = new Set(fields);
    const isShared = (field: string): boolean => field === ALL_FIELDS || own.has(ALL_FIELDS) || own.has(field);
    for (const { overwrite, stamp: other } of this.unanswered.values()) {
      if (overwrite.subject === subject && isBefore(stamp, other) && overwrite.fields.some(isShared)) return true;
    }
    const saved = this.subjects.get(subject)?.byField ?? [];
    return saved.some(([field, last]) => isShared(field) && isBefore(stamp, last));
  }

  private save({ subject, fields }: Overwrite, stamp: Stamp): void {
    const byField = new Map(this.subjects.get(subject)?.byField);
    const own = new Set(fields);
    // A later call may have been answered while this one waited, and then its stamps stay.
    for (const [field, last] of byField) {
      if ((own.has(ALL_FIELDS) || own.has(field)) && !isBefore(stamp, last)) byField.delete(field);
    }
    for (const field of fields) if (!byField.has(field)) byField.set(field, stamp);
    const changes: LastChanges = { at: this.timers.now, byField: [...byField] };
    this.subjects.delete(subject);
    this.subjects.set(subject, changes);
    this.store.save(PREFIX + subject, changes);
  }

  private scheduleExpiry(): void {
    if (this.isExpiryScheduled) return;
    const [oldestSaved] = this.subjects.values();
    const [oldestUnanswered] = this.unanswered.values();
    const times = [oldestSaved, oldestUnanswered].flatMap((oldest) => oldest?.at ?? []);
    if (times.length === 0) return;
    this.isExpiryScheduled = true;
    this.timers.setTimer(EXPIRY_TIMER, Math.min(...times) + KEEP_MS, () => {
      this.isExpiryScheduled = false;
      this.forgetUpTo(this.timers.now - KEEP_MS);
      this.scheduleExpiry();
    });
  }

  private forgetUpTo(time: number): void {
    for (const [key, { at }] of this.unanswered) if (at <= time) this.unanswered.delete(key);
    for (const [subject, { at, byField }] of this.subjects) {
      if (at > time) return;
      for (const [, { ticket }] of byField) {
        if (compareTickets(ticket, this.floor) > 0) this.store.save(FLOOR_KEY, ticket);
      }
      this.subjects.delete(subject);
      this.store.erase(PREFIX + subject);
    }
  }
}
