import type { Booking } from "../../model/reservation.ts";
import type { Resources } from "../../model/resources.ts";
import { cycleOf, piecesOf, stepsOf } from "./timeline.ts";

/** This many cycles of what recurs are spelt out before the rest is summarised. */
const CYCLES_SHOWN = 8;

export interface PlanStep {
  startAt: number;
  endAt: number;
  booked: Resources;
  isSummary?: boolean;
}

/** What the bookings add up to from `from` to `to`. */
export function planOverTime(bookings: Booking[], from: number, to: number): PlanStep[] {
  const names = [...new Set(bookings.flatMap(({ slots }) => slots.flatMap(({ resources }) => Object.keys(resources))))];
  const pieces = bookings.flatMap((booking) => piecesOf(booking, names));
  const marginMs = CYCLES_SHOWN * cycleOf(pieces.map(({ periodMs }) => periodMs));
  return stepsOf(
    pieces,
    names.map(() => 0),
    from,
    to,
    marginMs,
  ).map(({ startAt, endAt, amount, isSummary }) => ({
    startAt,
    endAt,
    isSummary: isSummary || undefined,
    booked: Object.fromEntries(names.map((name, at) => [name, amount[at] ?? 0])),
  }));
}
