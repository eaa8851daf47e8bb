import { formatDuration } from "../../model/duration.ts";
import type { ReservationSettings } from "../../model/preemption-settings.ts";
import { formatTime, LONGEST_PLAN_MS, type Slot, shortestSpanMs } from "../../model/reservation.ts";
import { TOLERANCE, type Vector } from "../../model/resource-vector.ts";
import { formatAmount } from "../../model/resources.ts";
import type { Admission, Proposed } from "../../protocol/reservation-planning.ts";
import { passesAverage } from "./average.ts";
import { spanOf } from "./occurrences.ts";
import { placeStages } from "./stages.ts";
import { cycleOf, fold, type Piece, piecesOf, type Step, stepsOf, vectorOf } from "./timeline.ts";

/** How many later first times are tried for a recurring request that is refused. */
const LATER_TRIES = 32;

/** Books the request as early as it fits its window, or says why not and when it would. */
export function admit(proposed: Proposed): Admission {
  const fitting = new Fitting(proposed);
  const never = fitting.whyNever();
  if (never) return { reason: never };
  const slots = fitting.inItsWindow();
  if (slots) return { slots };
  const later = fitting.later();
  const unlimited = { ...proposed.plan, limits: { ...proposed.plan.limits, instantaneousShare: 1, averageShare: 1 } };
  const cause = new Fitting({ ...proposed, plan: unlimited }).inItsWindow()
    ? `it would take ${proposed.user} past one user's share of the plan (${describeLimits(proposed.plan.limits)})`
    : "the plan has no free capacity for it in its window";
  if (!later) return { reason: `${cause}, and no later window fits either` };
  const earliest = spanOf(later);
  const window = `${formatTime(Math.ceil(earliest.startAt / 1000) * 1000)} to ${formatTime(Math.ceil(earliest.endAt / 1000) * 1000)}`;
  return { reason: `${cause}; the earliest window that fits is ${window}`, earliest };
}

function describeLimits({ instantaneousShare, averageShare, windowMs }: ReservationSettings): string {
  const percent = (share: number): string => `${Number((share * 100).toFixed(2))}%`;
  return `${percent(instantaneousShare)} at once, ${percent(averageShare)} on average over ${formatDuration(windowMs)}`;
}

/** The search for one request's place in a plan. */
export class Fitting {
  private readonly proposed: Proposed;
  private readonly names: string[];
  private readonly capacity: Vector;
  /** Each amount is what the piece takes of the plan, then what it takes of this user's share. */
  private readonly pieces: Piece[];
  private readonly own: Piece[];

  constructor(proposed: Proposed) {
    const { plan, user, request } = proposed;
    const names = [...new Set(request.stages.flatMap(({ resources }) => Object.keys(resources)))];
    this.proposed = proposed;
    this.names = names.filter((name) => !plan.uncounted.includes(name));
    this.capacity = vectorOf(plan.capacity, this.names);
    this.own = plan.bookings.filter((one) => one.user === user).flatMap((one) => piecesOf(one, this.names));
    this.pieces = plan.bookings.flatMap((booking) =>
      piecesOf(booking, this.names).map((piece) => ({
        ...piece,
        amount: booking.user === user ? [...piece.amount, ...piece.amount] : piece.amount,
      })),
    );
  }

  /** Why even an empty plan would not take it, if a single gang is too large. */
  whyNever(): string | undefined {
    const { request, plan } = this.proposed;
    const faults = request.stages.map(({ resources, gang }) => {
      for (const [at, name] of this.names.entries()) {
        const [needed, whole] = [(resources[name] ?? 0) * gang, this.capacity[at] ?? 0];
        const most = whole * Math.min(1, plan.limits.instantaneousShare);
        const limit =
          needed > whole + TOLERANCE
            ? `the queue is guaranteed ${formatAmount(name, whole)}`
            : `one user may book ${formatAmount(name, most)}`;
        if (needed > most + TOLERANCE) return `it needs ${name}=${formatAmount(name, needed)} at once, but ${limit}`;
      }
      return undefined;
    });
    return request.combine === "any" && faults.includes(undefined) ? undefined : faults.find(Boolean);
  }

  inItsWindow(): Slot[] | undefined {
    const { request, now } = this.proposed;
    const { periodMs, startAt = now, deadlineAt } = request;
    const spanMs = request.combine === "any" ? shortestSpanMs({ ...request, combine: "all" }) : shortestSpanMs(request);
    if (periodMs === undefined) {
      const from = Math.max(startAt, now);
      return this.between(from, deadlineAt ?? from + spanMs);
    }
    // A recurring window that has begun is used for what is left of it, or else from its next time on.
    const shift = Math.max(0, Math.floor((now - startAt) / periodMs)) * periodMs;
    const [from, to] = [startAt + shift, Math.min(deadlineAt ?? startAt + spanMs, startAt + periodMs) + shift];
    return (
      this.between(Math.max(from, now), to) ?? (from < now ? this.between(from + periodMs, to + periodMs) : undefined)
    );
  }

  /** Where it would go without its deadline. */
  later(): Slot[] | undefined {
    const { request, now } = this.proposed;
    const { periodMs, startAt = now } = request;
    const from = Math.max(startAt, now);
    if (periodMs === undefined) return this.between(from, now + LONGEST_PLAN_MS);
    const ends = [...new Set(this.pieces.map(({ endAt }) => endAt).filter((at) => at > from))].sort((a, b) => a - b);
    for (const start of [from, ...ends.slice(0, LATER_TRIES), ...ends.slice(-1)]) {
      const slots = this.between(start, start + periodMs);
      if (slots) return slots;
    }
    return undefined;
  }

  /** The average limit is met by starting later: by doubling the delay until it holds, then halving it to the second. */
  private between(from: number, to: number): Slot[] | undefined {
    const attempt = (delayMs: number): { slots?: Slot[]; isTooEarly: boolean } => {
      const slots =
        from + delayMs < to ? placeStages(this.proposed.request, this.free(from + delayMs, to), this.names) : undefined;
      return { slots, isTooEarly: slots !== undefined && this.passesAverage(slots) };
    };
    let [early, late, best] = [0, 0, attempt(0)];
    while (best.isTooEarly) {
      [early, late] = [late, Math.max(1000, late * 2)];
      best = attempt(late);
    }
    while (late - early > 1000) {
      const middle = (early + late) / 2;
      const tried = attempt(middle);
      if (tried.isTooEarly) early = middle;
      else [late, best] = [middle, tried.slots ? tried : best];
    }
    return best.slots;
  }

  private passesAverage(slots: Slot[]): boolean {
    const { plan, request } = this.proposed;
    const { averageShare, instantaneousShare, windowMs } = plan.limits;
    if (averageShare >= Math.min(1, instantaneousShare)) return false;
    const limit = this.capacity.map((whole) => whole * averageShare);
    return passesAverage(this.own, piecesOf({ slots, request }, this.names), limit, windowMs);
  }

  /** What this user may still book in the window; for a recurring request, in every one of its times. */
  private free(from: number, to: number): Step[] {
    const { pieces, capacity } = this;
    const { periodMs } = this.proposed.request;
    const zero = [...capacity, ...capacity].map(() => 0);
    const cycleMs = cycleOf([periodMs, ...pieces.map((piece) => piece.periodMs)]);
    const settledAt = pieces.reduce((last, { endAt }) => Math.max(last, endAt), from);
    const booked =
      periodMs === undefined
        ? stepsOf(pieces, zero, from, to, 2 * cycleMs)
        : fold(stepsOf(pieces, zero, from, settledAt + cycleMs, cycleMs), zero, from, periodMs);
    const { instantaneousShare } = this.proposed.plan.limits;
    return booked
      .filter(({ startAt }) => startAt < to)
      .map(({ startAt, endAt, amount }) => ({
        startAt,
        endAt: Math.min(endAt, to),
        amount: capacity.map((whole, at) =>
          Math.min(whole - (amount[at] ?? 0), whole * instantaneousShare - (amount[capacity.length + at] ?? 0)),
        ),
      }));
  }
}
