import { type Booking, formatTime, type Slot } from "../../model/reservation.ts";
import { TOLERANCE } from "../../model/resource-vector.ts";
import { formatAmount } from "../../model/resources.ts";
import type { Damaged, Plan, Repair, Replanned } from "../../protocol/reservation-planning.ts";
import { Fitting } from "./admission.ts";
import { bookedAt, slotsFrom, spanOf } from "./occurrences.ts";
import { cycleOf, piecesOf, stepsOf } from "./timeline.ts";

/** Makes the plan fit its capacity: the newest reservation in an overbooked stretch moves in its window, or is dropped. */
export function replan({ plan, dropped, now, lookAheadMs }: Damaged): Replanned {
  const repairs: Repair[] = [];
  let { bookings } = plan;
  const refit = ({ user, request }: Booking): Slot[] | undefined =>
    request.deadlineAt === undefined
      ? undefined
      : new Fitting({ plan: { ...plan, bookings }, user, request, now }).inItsWindow();

  let excess = firstExcess(plan, bookings, now);
  for (; excess && excess.at <= now + lookAheadMs; excess = firstExcess(plan, bookings, now)) {
    const { at, name, booked } = excess;
    const [newest] = bookings.filter((one) => bookedAt(one, at)?.[name]).sort((a, b) => byAge(b, a));
    if (!newest) break;
    bookings = bookings.filter((one) => one !== newest);
    const slots = bookedAt(newest, now) ? undefined : refit(newest);
    if (slots) bookings = [...bookings, { ...newest, slots }];
    const cause = `the queue's guarantee fell to ${name}=${formatAmount(name, plan.capacity[name] ?? 0)}, but ${formatAmount(name, booked)} was booked for ${formatTime(at)}, and this was the newest reservation`;
    repairs.push({
      id: newest.id,
      slots,
      note: `${slots ? `moved to ${formatTime(spanOf(slots).startAt)}` : "dropped"}: ${cause}`,
    });
  }
  for (const booking of dropped.toSorted(byAge)) {
    const isBack = slotsFrom(booking, now).length > 0 && fitsAsItWas(booking, { ...plan, bookings }, now);
    const slots = isBack ? booking.slots : refit(booking);
    if (!slots) continue;
    bookings = [...bookings, { ...booking, slots }];
    repairs.push({
      id: booking.id,
      slots,
      note: `restored at ${formatTime(now)}, when the queue had the capacity again`,
    });
  }
  return { repairs, lookAgainAt: excess && excess.at - lookAheadMs };
}

function byAge(a: Booking, b: Booking): number {
  return a.acceptedAt - b.acceptedAt || a.id - b.id;
}

/** The first instant from `now` on at which more is booked than there is. */
function firstExcess(
  plan: Plan,
  bookings: Booking[],
  now: number,
): { at: number; name: string; booked: number } | undefined {
  const named = bookings.flatMap(({ slots }) => slots.flatMap(({ resources }) => Object.keys(resources)));
  const names = [...new Set(named)].filter((name) => !plan.uncounted.includes(name));
  const pieces = bookings.flatMap((booking) => piecesOf(booking, names));
  const cycleMs = cycleOf(pieces.map(({ periodMs }) => periodMs));
  const to = pieces.reduce((last, { endAt }) => Math.max(last, endAt), now) + cycleMs;
  for (const { startAt, amount } of stepsOf(
    pieces,
    names.map(() => 0),
    now,
    to,
    cycleMs,
  )) {
    const at = names.findIndex((name, of) => (amount[of] ?? 0) > (plan.capacity[name] ?? 0) + TOLERANCE);
    if (at >= 0) return { at: startAt, name: names[at] ?? "", booked: amount[at] ?? 0 };
  }
  return undefined;
}

/** Whether what is left of each slot would be admitted where it is. */
function fitsAsItWas(booking: Booking, plan: Plan, now: number): boolean {
  const { user, request } = booking;
  const bookings = [...plan.bookings];
  return slotsFrom(booking, now).every(({ resources, startAt, endAt }) => {
    const from = request.periodMs === undefined ? Math.max(startAt, now) : startAt;
    const stages = [{ resources, count: 1, gang: 1, durationMs: endAt - from }];
    const exact = { ...request, startAt: from, deadlineAt: endAt, stages };
    const slots = new Fitting({
      plan: { ...plan, bookings },
      user,
      request: exact,
      now: Math.min(from, now),
    }).inItsWindow();
    return slots !== undefined && bookings.push({ ...booking, slots });
  });
}
