import { formatDuration } from "./duration.ts";
import type { Resources } from "./resources.ts";

export type ReservationId = number;

/** A period divides a week, so that all recurring reservations together repeat within one. */
export const WEEK_MS = 7 * 86_400_000;
export const SHORTEST_PERIOD_MS = 10_000;
export const LONGEST_PLAN_MS = 520 * WEEK_MS;
export const COMBINATIONS = ["all", "any", "order", "order-no-gap"] as const;

/** `count` containers for `durationMs` each, of which `gang` must run at the same time. */
export interface Stage {
  resources: Resources;
  count: number;
  gang: number;
  durationMs: number;
}

export interface ReservationRequest {
  /** Unique among those that last, and used in place of the id. */
  name?: string;
  /** YARN's name for it, which need not be unique. */
  label?: string;
  /** The earliest start. Absent: now. */
  startAt?: number;
  /** When all must be over. Absent: it must start at `startAt`, with each stage's containers all at once. */
  deadlineAt?: number;
  stages: Stage[];
  /** `any` books the first stage that fits. `order` books each after the one before, `order-no-gap` at once after. */
  combine: (typeof COMBINATIONS)[number];
  /** It recurs with this period until it is deleted. */
  periodMs?: number;
  /** Who may submit jobs to it beside its owner; `*` is everyone. */
  users?: string[];
  /** Kept for YARN's clients. It has no effect. */
  priority?: number;
}

/** Resources that are booked from `startAt` up to `endAt`, for the stage with this index. */
export interface Slot {
  stage: number;
  startAt: number;
  endAt: number;
  resources: Resources;
}

/** What the plan needs to know of a reservation. The slots of a recurring one are those of its first time. */
export interface Booking {
  id: ReservationId;
  user: string;
  acceptedAt: number;
  request: ReservationRequest;
  slots: Slot[];
}

export interface Reservation extends Booking {
  /** A leaf's full path. */
  queue: string;
  /** It books nothing: the plan dropped it when the cluster shrank, or it was deleted. */
  withdrawn?: { how: "dropped" | "deleted"; at: number };
  /** Why the plan last moved, dropped or restored it. */
  note?: string;
}

export const RESERVATION_STATES = ["scheduled", "active", "ended", "dropped", "deleted"] as const;
export type ReservationState = (typeof RESERVATION_STATES)[number];

export function formatTime(at: number): string {
  return new Date(at).toISOString().replace(/\.\d+Z$/, "Z");
}

/** How long the stages take when each runs all its containers at once. */
export function shortestSpanMs({ stages, combine }: ReservationRequest): number {
  const durations = stages.map(({ durationMs }) => durationMs);
  if (combine === "any") return Math.min(...durations);
  return combine === "all" ? Math.max(...durations) : durations.reduce((sum, one) => sum + one, 0);
}

/** What is wrong with the request whatever the plan holds, if anything. */
export function faultOf(request: ReservationRequest, now: number): string | undefined {
  const { stages, startAt = now, deadlineAt, periodMs } = request;
  if (stages.length === 0) return "a reservation needs at least one stage";
  for (const [at, { resources, count, gang, durationMs }] of stages.entries()) {
    const stage = stages.length > 1 ? `stage ${at + 1}` : "the reservation";
    if (!Object.values(resources).some((amount) => amount > 0)) return `${stage} asks for no resources`;
    if (!(durationMs > 0 && count > 0 && gang > 0)) return `${stage} needs a duration, count and gang size above zero`;
    if (count % gang !== 0) return `the count of ${stage}, ${count}, is not a multiple of its gang size, ${gang}`;
  }
  const spanMs = shortestSpanMs(request);
  const endAt = deadlineAt ?? startAt + spanMs;
  if (endAt > now + LONGEST_PLAN_MS) return "a reservation cannot end more than ten years from now";
  if (endAt <= now && periodMs === undefined) return `it would have to end by ${formatTime(endAt)}, which has passed`;
  if (endAt - startAt < spanMs) {
    return `its stages take ${formatDuration(spanMs)}, but its deadline is ${formatDuration(endAt - startAt)} after its start`;
  }
  if (periodMs === undefined) return undefined;
  if (periodMs < SHORTEST_PERIOD_MS || WEEK_MS % periodMs !== 0) {
    return `a period of ${formatDuration(periodMs)} will not do; give one of at least 10s that divides a week, such as 1h or 1d`;
  }
  return endAt - startAt > periodMs ? `from its start to its deadline is longer than its period` : undefined;
}
