import type { Booking, Reservation, ReservationState, Slot } from "../../model/reservation.ts";
import { addResources, type Resources } from "../../model/resources.ts";

/** The first time that each slot ends after `at`. Slots that are over for good are left out. */
export function slotsFrom({ slots, request: { periodMs } }: Pick<Booking, "slots" | "request">, at: number): Slot[] {
  return slots.flatMap((slot) => {
    if (slot.endAt > at) return [slot];
    if (periodMs === undefined) return [];
    const shift = (Math.floor((at - slot.endAt) / periodMs) + 1) * periodMs;
    return [{ ...slot, startAt: slot.startAt + shift, endAt: slot.endAt + shift }];
  });
}

/** What is booked at that instant; undefined if nothing is. */
export function bookedAt(booking: Booking, at: number): Resources | undefined {
  const slots = slotsFrom(booking, at).filter(({ startAt }) => startAt <= at);
  return slots.length > 0 ? slots.reduce((sum, { resources }) => addResources(sum, resources), {}) : undefined;
}

/** When what is booked next changes after `at`. Infinite if it never does. */
export function nextChange(booking: Booking, at: number): number {
  return Math.min(...slotsFrom(booking, at).map(({ startAt, endAt }) => (startAt > at ? startAt : endAt)));
}

export function stateOf(reservation: Reservation, now: number): ReservationState {
  if (reservation.withdrawn) return reservation.withdrawn.how;
  if (bookedAt(reservation, now)) return "active";
  return slotsFrom(reservation, now).length > 0 ? "scheduled" : "ended";
}

export function spanOf(slots: Slot[]): { startAt: number; endAt: number } {
  return {
    startAt: Math.min(...slots.map(({ startAt }) => startAt)),
    endAt: Math.max(...slots.map(({ endAt }) => endAt)),
  };
}
