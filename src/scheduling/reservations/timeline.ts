import type { Booking } from "../../model/reservation.ts";
import { add, type Vector } from "../../model/resource-vector.ts";
import type { Resources } from "../../model/resources.ts";

/** An amount that is booked for an interval, and again every `periodMs` from then on. */
export interface Piece {
  startAt: number;
  endAt: number;
  periodMs: number | undefined;
  amount: Vector;
}

/** An interval in which an amount does not change. */
export interface Step {
  startAt: number;
  endAt: number;
  amount: Vector;
  /** It stands for many cycles like the one before it, and its amount is their peak. */
  isSummary?: boolean;
}

export function vectorOf(resources: Resources, names: string[]): Vector {
  return names.map((name) => resources[name] ?? 0);
}

export function piecesOf({ slots, request }: Pick<Booking, "slots" | "request">, names: string[]): Piece[] {
  const { periodMs } = request;
  return slots.map(({ startAt, endAt, resources }) => ({
    startAt,
    endAt,
    periodMs,
    amount: vectorOf(resources, names),
  }));
}

/** The time after which all that recurs repeats together; 0 if nothing does. */
export function cycleOf(periods: (number | undefined)[]): number {
  const divisor = (a: number, b: number): number => (b === 0 ? a : divisor(b, a % b));
  return periods.reduce<number>((cycle, one) => (one ? ((cycle || one) / divisor(cycle || one, one)) * one : cycle), 0);
}

/**
 * The sum of the pieces from `from` up to `to`, without gaps. Between two instants at which a piece starts or ends for
 * good, the sum only repeats itself. There all but `marginMs` at each end, at least one cycle, becomes one summary, so
 * the cost follows the number of pieces and not the length of time.
 */
export function stepsOf(pieces: Piece[], zero: Vector, from: number, to: number, marginMs: number): Step[] {
  const summaries = marginMs > 0 ? repetitions(pieces, from, to, marginMs) : new Map<number, number>();
  const changes = new Map([from, to, ...[...summaries].flat()].map((at) => [at, [...zero]]));
  const book = (startAt: number, endAt: number, amount: Vector): void => {
    if (startAt >= endAt) return;
    for (const [at, sign] of [
      [startAt, 1],
      [endAt, -1],
    ] as const) {
      const change = changes.get(at) ?? [...zero];
      add(change, amount, sign);
      changes.set(at, change);
    }
  };
  const edges = [from, ...[...summaries].flat(), to];
  for (const { startAt, endAt, periodMs, amount } of pieces) {
    if (periodMs === undefined) book(Math.max(startAt, from), Math.min(endAt, to), amount);
    for (let edge = 0; periodMs !== undefined && edge < edges.length; edge += 2) {
      const [first = from, last = to] = edges.slice(edge, edge + 2);
      const skipped = Math.max(0, Math.floor((first - endAt) / periodMs));
      for (let shift = skipped * periodMs; startAt + shift < last; shift += periodMs) {
        book(Math.max(startAt + shift, first), Math.min(endAt + shift, last), amount);
      }
    }
  }
  const times = [...changes.keys()].sort((a, b) => a - b);
  const steps: Step[] = [];
  const sum = [...zero];
  for (const [at, startAt] of times.slice(0, -1).entries()) {
    add(sum, changes.get(startAt) ?? zero, 1);
    const isSummary = summaries.has(startAt);
    const amount = isSummary ? peakSince(steps, startAt - marginMs, zero) : [...sum];
    steps.push({ startAt, endAt: times[at + 1] ?? to, amount, isSummary });
  }
  return steps;
}

/** The stretches to summarise, from start to end. */
function repetitions(pieces: Piece[], from: number, to: number, marginMs: number): Map<number, number> {
  const turns = pieces.flatMap(({ startAt, endAt, periodMs }) => (periodMs ? [startAt] : [startAt, endAt]));
  const cuts = [from, ...turns.filter((at) => at > from && at < to).sort((a, b) => a - b), to];
  const stretches = cuts.map((at, index) => [at + marginMs, (cuts[index + 1] ?? at) - marginMs] as const);
  return new Map(stretches.filter(([start, end]) => start < end));
}

function peakSince(steps: Step[], since: number, zero: Vector): Vector {
  const recent = steps.slice(steps.findLastIndex(({ endAt }) => endAt <= since) + 1);
  return recent.reduce((peak, { amount }) => peak.map((most, at) => Math.max(most, amount[at] ?? 0)), zero);
}

/** The peak, at each instant of one period from `from` on, of that instant and all that are whole periods later. */
export function fold(steps: Step[], zero: Vector, from: number, periodMs: number): Step[] {
  const real = steps.filter(({ isSummary }) => !isSummary);
  const phase = (at: number): number => (at - from) % periodMs;
  const phases = [...new Set([0, ...real.flatMap(({ startAt, endAt }) => [phase(startAt), phase(endAt)])])];
  phases.sort((a, b) => a - b);
  const places = new Map(phases.map((one, at) => [one, at]));
  const folded = phases.map((one, at) => ({
    startAt: from + one,
    endAt: from + (phases[at + 1] ?? periodMs),
    amount: zero,
  }));
  for (const { startAt, endAt, amount } of real) {
    let place = places.get(phase(startAt)) ?? 0;
    for (let left = Math.min(periodMs, endAt - startAt); left > 0; place = (place + 1) % folded.length) {
      const cell = folded[place] as Step;
      cell.amount = cell.amount.map((most, at) => Math.max(most, amount[at] ?? 0));
      left -= cell.endAt - cell.startAt;
    }
  }
  return folded;
}
