import { TOLERANCE, type Vector } from "../../model/resource-vector.ts";
import { cycleOf, type Piece, stepsOf } from "./timeline.ts";

/** How long the piece is booked between `from` and `to`. */
function overlapMs({ startAt, endAt, periodMs }: Piece, from: number, to: number): number {
  const upTo = (at: number): number => {
    const whole = periodMs === undefined ? 0 : Math.max(0, Math.floor((at - startAt) / periodMs));
    return whole * (endAt - startAt) + Math.min(endAt - startAt, Math.max(0, at - startAt - whole * (periodMs ?? 0)));
  };
  return upTo(to) - upTo(from);
}

/** Whether `added`, on top of `held`, passes `limit` on average over some stretch of `windowMs` that it is part of. */
export function passesAverage(held: Piece[], added: Piece[], limit: Vector, windowMs: number): boolean {
  const pieces = [...held, ...added];
  const cycleMs = cycleOf(pieces.map(({ periodMs }) => periodMs));
  const isRecurring = added.some(({ periodMs }) => periodMs !== undefined);
  const from = Math.min(...added.map(({ startAt }) => startAt)) - windowMs;
  const to =
    (isRecurring ? pieces : added).reduce((last, { endAt }) => Math.max(last, endAt), from) + windowMs + 2 * cycleMs;
  const near = pieces.filter(
    ({ startAt, endAt, periodMs }) => startAt < to && (periodMs !== undefined || endAt > from),
  );
  const meanOf = (some: Piece[], start: number, at: number): number =>
    some.reduce(
      (sum, piece) => sum + (overlapMs(piece, start, start + windowMs) / windowMs) * (piece.amount[at] ?? 0),
      0,
    );
  // A sum over a sliding stretch peaks where the stretch starts or ends at a change.
  return stepsOf(near, [], from, to, cycleMs && cycleMs + windowMs)
    .flatMap(({ startAt }) => [startAt, startAt - windowMs])
    .some((start) =>
      limit.some((most, at) => meanOf(added, start, at) > 0 && meanOf(near, start, at) > most + TOLERANCE),
    );
}
