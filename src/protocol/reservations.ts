import type { Principal } from "../model/job.ts";
import type { Reservation, ReservationId, ReservationRequest, ReservationState } from "../model/reservation.ts";
import type { Resources } from "../model/resources.ts";

/** What one reservation is guaranteed at present. */
export interface Share {
  id: ReservationId;
  queue: string;
  resources?: Resources;
  /** Until then its jobs wait. With `resources`, capacity is being freed for them. */
  opensAt?: number;
}

/** Cluster to scheduler: what the plan has set aside at present. */
export interface Shares {
  kind: "shares";
  shares: Share[];
}

/** Scheduler to cluster: the size of the default partition, which plans are measured against. */
export interface Total {
  kind: "total";
  total: Resources;
  /** The part of it on nodes that take new work. */
  open?: Resources;
}

export type ReservationMessage = Shares | Total;

export interface ReservationView extends Reservation {
  state: ReservationState;
  /** Its present or next time, or else its last. */
  startAt: number;
  endAt: number;
}

interface Change {
  by: Principal;
  /** Tells a repeat of the call from a new one. */
  key: string;
  request: ReservationRequest;
}

/** A reservation is named by its id or, while it lasts, by its name. */
export interface ReservationCalls {
  /** For YARN's clients, which ask for an id first. */
  "reservation.newId": { request: object; reply: { id: ReservationId } };
  /** Without a queue it goes to the only reservable one. */
  "reservation.create": {
    request: Change & { id?: ReservationId; queue?: string; user: string };
    reply: ReservationView;
  };
  "reservation.update": { request: Change & { name: string }; reply: ReservationView };
  "reservation.delete": { request: { name: string; by: Principal }; reply: ReservationView };
  "reservation.get": { request: { name: string; by: Principal }; reply: ReservationView };
  /** With a queue, the reply has its full path and its plan's capacity. */
  "reservations.list": {
    request: { queue?: string; by: Principal; withBookings?: boolean };
    /** `bookings` are all of the queue's, whoever asks. Only their sum may be shown. */
    reply: { reservations: ReservationView[]; queue?: string; capacity?: Resources; bookings?: ReservationView[] };
  };
  /** Whether a job may be submitted to it. With `killAt`, its jobs must not outlive it. */
  "reservation.use": {
    request: { name: string; user: string; queue?: string };
    reply: { id: ReservationId; queue: string; killAt?: number };
  };
}
