import type { ReservationSettings } from "../model/preemption-settings.ts";
import type { Booking, ReservationId, ReservationRequest, Slot } from "../model/reservation.ts";
import type { Resources } from "../model/resources.ts";

/** What the cluster actor and the pool exchange to book a reservation, or to plan anew when a queue has shrunk. */

/** One reservable queue's plan. */
export interface Plan {
  /** The queue's guarantee, in the resources that the scheduler counts. */
  capacity: Resources;
  /** Resources that the scheduler does not count, and so the plan does not limit. */
  uncounted: string[];
  limits: ReservationSettings;
  bookings: Booking[];
}

export interface Proposed {
  plan: Plan;
  user: string;
  request: ReservationRequest;
  /** Nothing is booked before this. */
  now: number;
}

export type Admission = { slots: Slot[] } | { reason: string; earliest?: { startAt: number; endAt: number } };

export interface Damaged {
  plan: Plan;
  /** Dropped by earlier replanning. They come back if they fit again. */
  dropped: Booking[];
  now: number;
  /** Later overbooking is left alone, since the nodes may be back by then. */
  lookAheadMs: number;
}

/** Without slots, the reservation is dropped. */
export interface Repair {
  id: ReservationId;
  slots?: Slot[];
  note: string;
}

export interface Replanned {
  repairs: Repair[];
  /** When the overbooking that was left alone comes into view. */
  lookAgainAt?: number;
}
