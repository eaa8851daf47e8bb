/**
 * Admits reservations, replans them when a queue's guarantee changes, and tells the scheduler what they set aside now.
 *
 * A reservable queue's *plan* is its guarantee over time, with the *slots* that reservations have booked in it. Finding
 * slots is heavy, so the pool does it, on a copy of the plan. Two searches at once could book the same capacity, so
 * every change (create, update, delete, replan) waits in one list, and begins when the one before it is saved. The
 * list is not stored: after a failover the caller repeats its call, and the call's key tells a repeat from a new one.
 *
 * The scheduler knows nothing of plans. After each change, and whenever a slot begins or ends, it is sent the *shares*:
 * what each reservation is guaranteed at present, which it treats as a leaf below the reservable queue.
 */
import { resolveEntitlements } from "../../src/formats/queue-file/entitlements.ts";
import { isRefusal, type Refusal, refusal } from "../../src/model/errors.ts";
import { DEFAULT_RESERVATION_LIMITS, type QueueConfig } from "../../src/model/queue-config.ts";
import { faultOf, type ReservationId, type ReservationRequest, type Slot } from "../../src/model/reservation.ts";
import type { Resources } from "../../src/model/resources.ts";
import type { QueueCounts } from "../../src/protocol/control.ts";
import type { Handlers, Reply, Request, Result } from "../../src/protocol/messages.ts";
import type { Plan } from "../../src/protocol/reservation-planning.ts";
import type { ReservationCalls, ReservationView, Share } from "../../src/protocol/reservations.ts";
import type { Effects } from "../../src/runtime/actor.ts";
import { sharesAt, withShares } from "../../src/scheduling/reservations/shares.ts";
import { isCalled, ReservationBook } from "./reservation-book.ts";
import { PlannedCapacity } from "./reservation-capacity.ts";
import { type AdmittedJob, reservedLeafCounts } from "./reservation-counts.ts";

const MOST_RESERVATIONS = 5000;
const MOST_WAITING_CALLS = 1000;
/** Nodes come and go in bursts, which share one replanning. */
const REPLAN_DELAY_MS = 2000;

/** One change to a plan. It calls `done` when the next may begin. */
type PlanChange = (done: () => void) => void;

export class Reservations {
  private readonly effects: Effects;
  private readonly config: () => QueueConfig;
  private readonly book: ReservationBook;
  private readonly waitingChanges: PlanChange[] = [];
  private isChanging = false;
  private readonly capacity: PlannedCapacity;
  private shares: Share[] = [];
  /** The configuration for which a replanning was last requested. Cleared to request another. */
  private configSeen: QueueConfig | undefined;
  private replanAt = Number.POSITIVE_INFINITY;
  /** The shares as last sent, in JSON, so that only a change is sent. */
  private published = "";

  readonly calls: Handlers<keyof ReservationCalls> = {
    "reservation.newId": (_, reply) => reply({ id: this.book.newId() }),
    "reservation.create": (request, reply) => this.enqueue(reply, (answer) => this.create(request, answer)),
    "reservation.update": (request, reply) => this.enqueue(reply, (answer) => this.update(request, answer)),
    "reservation.delete": (request, reply) => this.enqueue(reply, (answer) => answer(this.remove(request))),
    "reservation.get": ({ name, by }, reply) => {
      const record = this.book.find(name);
      if (isRefusal(record)) reply(record);
      else
        reply(
          this.book.maySee(record, by)
            ? this.book.view(record)
            : refusal("forbidden", `you may not list the reservations of ${record.queue}`),
        );
    },
    "reservations.list": (request, reply) => reply(this.list(request)),
    "reservation.use": (request, reply) => reply(this.use(request)),
  };

  constructor(effects: Effects, saved: ReadonlyMap<string, unknown>, config: () => QueueConfig) {
    this.effects = effects;
    this.config = config;
    this.book = new ReservationBook(effects, saved, config);
    this.capacity = new PlannedCapacity(effects, () => {
      this.configSeen = undefined;
      this.startNextChange();
    });
  }

  schedulerLinked(): void {
    this.published = "";
    this.publish();
  }

  /** An older scheduler does not say how much is open. */
  resized(total: Resources, open = total): void {
    this.capacity.set(total, open);
  }

  /** The rows of the leaves that the scheduler has below queues with reservations. */
  queueCounts(jobs: Iterable<AdmittedJob>): QueueCounts[] {
    return reservedLeafCounts(withShares(this.config(), this.shares), jobs);
  }

  /** Call it at the end of each turn. A new configuration or size may have changed the plans' capacity. */
  settle(): void {
    if (this.configSeen === this.config()) return;
    this.configSeen = this.config();
    if (this.book.byId.size === 0) return;
    this.publish();
    this.replanBy(this.effects.now + REPLAN_DELAY_MS);
  }

  private create(
    { id, queue: name, user, by, key, request }: Request<"reservation.create">,
    reply: Reply<"reservation.create">,
  ): void {
    const { book } = this;
    const earlier = [...book.byId.values()].find(
      (one) => one.id === id || (one.user === user && one.keys.created === key),
    );
    const queue = book.reservableQueue(name);
    if (earlier?.keys.created === key && earlier.user === user) reply(book.view(earlier));
    else if (earlier) reply(refusal("conflict", `reservation ${id} exists already; update it, or ask for a new id`));
    else if (id !== undefined && id > book.lastId)
      reply(refusal("invalid", `the reservation id ${id} was never given out`));
    else if (isRefusal(queue)) reply(queue);
    else if (!book.mayBook(queue, by))
      reply(refusal("forbidden", `${by.user} may not make reservations in ${queue.path}`));
    else if (book.unfinished.length >= MOST_RESERVATIONS) {
      reply(refusal("limit", `the cluster holds ${MOST_RESERVATIONS} reservations, which is its limit; delete some`));
    } else {
      const { now } = this.effects;
      const pinned = { ...request, startAt: request.startAt ?? now };
      this.admit({ queue: queue.path, user, request: pinned, from: now }, (slots) => {
        if (isRefusal(slots)) return reply(slots);
        const record = { queue: queue.path, user, acceptedAt: now, request: pinned, slots, keys: { created: key } };
        reply(book.save({ id: id ?? book.newId(), ...record }));
      });
    }
  }

  /** A refused update leaves the reservation as it was. One that has begun keeps its start, if the new request lets it. */
  private update({ name, by, key, request }: Request<"reservation.update">, reply: Reply<"reservation.update">): void {
    const { book } = this;
    const record = book.findToChange(name, by);
    if (isRefusal(record) || record.keys.updated === key) {
      reply(isRefusal(record) ? record : book.view(record));
      return;
    }
    const { id, queue, user, keys } = record;
    const { state, startAt } = book.view(record);
    const spec = book.specOf(queue);
    const { now } = this.effects;
    const pinned = { ...request, startAt: request.startAt ?? now };
    if (state === "ended" || state === "deleted")
      reply(refusal("conflict", `reservation ${id} is ${state}; make a new one`));
    else if (spec && !book.mayBook(spec, by))
      reply(refusal("forbidden", `${by.user} may no longer make reservations in ${queue}, only delete them`));
    else {
      this.admit(
        { id, queue, user, request: pinned, from: state === "dropped" ? now : Math.min(now, startAt) },
        (slots) => {
          if (isRefusal(slots)) return reply(slots);
          reply(
            book.save({ id, queue, user, acceptedAt: now, request: pinned, slots, keys: { ...keys, updated: key } }),
          );
          this.replanBy(this.effects.now);
        },
      );
    }
  }

  private remove({ name, by }: Request<"reservation.delete">): Result<"reservation.delete"> | Refusal {
    const record = this.book.findToChange(name, by);
    if (isRefusal(record)) return record;
    if (record.withdrawn?.how === "deleted") return this.book.view(record);
    this.replanBy(this.effects.now);
    return this.book.save({ ...record, withdrawn: { how: "deleted", at: this.effects.now } });
  }

  private list({ queue: name, by, withBookings }: Request<"reservations.list">): Result<"reservations.list"> | Refusal {
    const { book } = this;
    const queue = name === undefined ? undefined : book.reservableQueue(name);
    if (isRefusal(queue)) return queue;
    book.forgetOld();
    const records = [...book.byId.values()].filter(
      (one) => (!queue || one.queue === queue.path) && book.maySee(one, by),
    );
    return {
      reservations: records.map((one) => book.view(one)),
      queue: queue?.path,
      capacity: queue && this.guarantees(this.capacity.open)(queue.path),
      bookings: queue && withBookings ? this.bookingsIn(queue.path) : undefined,
    };
  }

  /** Whether a job that is being submitted may run in the reservation, and in which queue. */
  private use({ name, user, queue: named }: Request<"reservation.use">): Result<"reservation.use"> | Refusal {
    const record = this.book.find(name);
    if (isRefusal(record)) return record;
    const { id, queue, state, endAt, note, request, user: owner } = this.book.view(record);
    if (state !== "active" && state !== "scheduled") {
      return refusal("conflict", `reservation ${id} is ${state === "dropped" && note ? note : state}`);
    }
    if (![owner, ...(request.users ?? [])].some((one) => one === user || one === "*")) {
      return refusal("forbidden", `reservation ${id} belongs to ${owner}, who can share it with --users`);
    }
    if (named !== undefined && !isCalled(queue, named))
      return refusal("invalid", `reservation ${id} is in ${queue}, not in ${named}`);
    return { id, queue, killAt: this.book.specOf(queue)?.reservable?.moveOnExpiry === false ? endAt : undefined };
  }

  /** Finds slots for a request, no earlier than `from`. The slots of the reservation `id` count as free. */
  private admit(
    {
      id,
      queue,
      user,
      request,
      from,
    }: { id?: ReservationId; queue: string; user: string; request: ReservationRequest; from: number },
    done: (slots: Slot[] | Refusal) => void,
  ): void {
    const isNamesake = (other: { id: ReservationId; request: ReservationRequest }): boolean =>
      other.id !== id && request.name !== undefined && other.request.name === request.name;
    const fault = faultOf(request, this.effects.now);
    if (fault) done(refusal("invalid", fault));
    else if (this.book.unfinished.some(isNamesake))
      done(refusal("conflict", `another reservation is called ${request.name}`));
    else {
      const plan = this.planOf(queue, this.capacity.open, id);
      this.effects.compute("reservation", { plan, user, request, now: from }, (outcome) => {
        if (!outcome) done(refusal("unavailable", "the planner failed; try again"));
        else
          done(
            "slots" in outcome
              ? outcome.slots
              : refusal("conflict", `${queue} cannot take the reservation: ${outcome.reason}`),
          );
      });
    }
  }

  /** Includes those that have ended, so that the queue's past can be shown. */
  private bookingsIn(queue: string): ReservationView[] {
    const booked = [...this.book.byId.values()].filter((one) => one.queue === queue && !one.withdrawn);
    return booked.map((one) => this.book.view(one));
  }

  private planOf(queue: string, total: Resources | undefined, without?: ReservationId): Plan {
    return {
      capacity: this.guarantees(total)(queue),
      uncounted: this.config().calculator === "memory" ? ["vcores"] : [],
      limits: this.book.specOf(queue)?.reservable ?? DEFAULT_RESERVATION_LIMITS,
      bookings: this.book.unfinished.filter((one) => one.queue === queue && one.id !== without && !one.withdrawn),
    };
  }

  /** Each queue's guarantee in a cluster of this size. One that is no longer reservable has none. */
  private guarantees(total: Resources | undefined): (queue: string) => Resources {
    const entitlements = resolveEntitlements(this.config().queues, total ?? {});
    return (queue) => (this.book.specOf(queue)?.reservable && entitlements.get(queue)?.guaranteed) || {};
  }

  /** Has every plan replanned at this time, unless that is due sooner. */
  private replanBy(at: number): void {
    if (at >= this.replanAt) return;
    this.replanAt = at;
    this.effects.setTimer("reservations/replan", at, () => {
      this.replanAt = Number.POSITIVE_INFINITY;
      for (const queue of new Set(this.book.unfinished.map((one) => one.queue)))
        this.waitingChanges.push((done) => this.replan(queue, done));
      this.startNextChange();
    });
  }

  private replan(queue: string, done: () => void): void {
    const { book, effects } = this;
    const dropped = book.unfinished.filter((one) => one.queue === queue && one.withdrawn);
    const lookAheadMs = book.specOf(queue)?.reservable?.enforcementWindowMs ?? Number.POSITIVE_INFINITY;
    const plan = this.planOf(queue, this.capacity.retained);
    effects.compute("replanning", { plan, dropped, now: effects.now, lookAheadMs }, (replanned) => {
      for (const { id, slots, note } of replanned?.repairs ?? []) {
        const record = book.byId.get(id);
        const withdrawn = slots ? undefined : ({ how: "dropped", at: effects.now } as const);
        if (record) book.save({ ...record, slots: slots ?? record.slots, withdrawn, note });
      }
      this.replanBy(replanned ? (replanned.lookAgainAt ?? Number.POSITIVE_INFINITY) : effects.now + REPLAN_DELAY_MS);
      done();
    });
  }

  private enqueue<T>(
    reply: (result: T | Refusal) => void,
    change: (answer: (result: T | Refusal) => void) => void,
  ): void {
    if (this.waitingChanges.length >= MOST_WAITING_CALLS) {
      reply(refusal("unavailable", "too many changes to reservations are waiting; try again"));
      return;
    }
    this.waitingChanges.push((done) =>
      change((result) => {
        reply(result);
        done();
      }),
    );
    this.startNextChange();
  }

  /** Nothing is planned until the scheduler has said how large the cluster is. */
  private startNextChange(): void {
    const change = this.capacity.open && !this.isChanging ? this.waitingChanges.shift() : undefined;
    if (!change) return;
    this.isChanging = true;
    change(() => {
      this.isChanging = false;
      this.publish();
      this.startNextChange();
    });
  }

  /** Sends the scheduler the present shares, and does so again when they next change. */
  private publish(): void {
    const { effects, book } = this;
    const { policy, graceMs } = this.config().preemption;
    book.forgetOld();
    const booked = book.unfinished.filter(({ withdrawn }) => !withdrawn);
    // Only `targeted` keeps the capacity that it frees, so only it can free it ahead of time.
    const { shares, until } = sharesAt(
      booked,
      effects.now,
      policy === "targeted" ? graceMs : 0,
      booked.length > 0 ? this.guarantees(this.capacity.retained) : () => ({}),
    );
    if (Number.isFinite(until)) effects.setTimer("reservations/shares", until, () => this.publish());
    const text = JSON.stringify(shares);
    if (text !== this.published) effects.send("scheduler", "shares", { kind: "shares", shares });
    this.published = text;
    this.shares = shares;
  }
}
