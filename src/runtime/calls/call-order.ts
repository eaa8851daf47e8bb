/**
 * Keeps a late or repeated call from undoing a later one.
 *
 * Before a gateway sends a call that overwrites something, it takes a ticket from the shard. For each field that such
 * calls have set, the shard saves the ticket of the latest, and refuses a call with an earlier one. Tickets come from
 * the shard, so they order the calls of different gateways without trusting their clocks, and they are saved with the
 * change, so the order outlives a takeover. Merely dropping the calls that were already answered would not do: a call
 * whose every copy was delayed has never been answered.
 */
import { type Refusal, refusal } from "../../model/errors.ts";
import { ALL_FIELDS, compareTickets, type Overwrite, type Ticket } from "../../protocol/call-order.ts";
import { savedUnder } from "../actor.ts";
import type { ShardStore } from "../journals/shard-store.ts";

const PREFIX = "last-change/";
/** The highest ticket that has been forgotten. No call at or below it is taken. */
const FLOOR_KEY = "last-change-floor";
/** Far longer than a gateway repeats a call. */
const KEEP_MS = 600_000;

interface Stamp {
  caller: string;
  id: number;
  ticket: Ticket;
}

interface LastChanges {
  at: number;
  byField: [field: string, stamp: Stamp][];
}

function isBefore(a: Stamp, b: Stamp): boolean {
  return a.caller === b.caller ? a.id < b.id : compareTickets(a.ticket, b.ticket) < 0;
}

export class CallOrder {
  private readonly store: ShardStore;
  /** By subject, the least recently changed first. */
  private readonly subjects: Map<string, LastChanges>;
  private serial = 0;

  constructor(store: ShardStore) {
    this.store = store;
    this.subjects = new Map([...savedUnder<LastChanges>(store.values, PREFIX)].sort(([, a], [, b]) => a.at - b.at));
  }

  nextTicket(): Ticket {
    return [this.store.epoch, ++this.serial];
  }

  /** Notes the call as the latest, or refuses it. A gateway of release 0.1 sends no ticket, and gets one on arrival. */
  admit(
    { subject, fields }: Overwrite,
    call: Omit<Stamp, "ticket"> & { ticket?: Ticket },
    now: number,
  ): Refusal | undefined {
    const stamp = { ...call, ticket: call.ticket ?? this.nextTicket() };
    const overwritten = new Set(fields);
    const isOverwritten = (field: string): boolean => overwritten.has(field) || overwritten.has(ALL_FIELDS);
    const earlier = this.subjects.get(subject)?.byField ?? [];
    const isOvertaken = earlier.some(
      ([field, last]) => (field === ALL_FIELDS || isOverwritten(field)) && isBefore(stamp, last),
    );
    if (isOvertaken || compareTickets(stamp.ticket, this.floor) <= 0) {
      return refusal(
        "conflict",
        `a later change to ${subject} has overtaken this one; repeat it if it is still wanted`,
      );
    }
    const changes: LastChanges = { at: now, byField: earlier.filter(([field]) => !isOverwritten(field)) };
    for (const field of fields) changes.byField.push([field, stamp]);
    this.subjects.delete(subject);
    this.subjects.set(subject, changes);
    this.store.save(PREFIX + subject, changes);
    this.forgetBefore(now - KEEP_MS);
    return undefined;
  }

  private get floor(): Ticket {
    return (this.store.values.get(FLOOR_KEY) as Ticket | undefined) ?? [0, 0];
  }

  private forgetBefore(time: number): void {
    for (const [subject, { at, byField }] of this.subjects) {
      if (at >= time) return;
      for (const [, { ticket }] of byField)
        if (compareTickets(ticket, this.floor) > 0) this.store.save(FLOOR_KEY, ticket);
      this.subjects.delete(subject);
      this.store.erase(PREFIX + subject);
    }
  }
}
