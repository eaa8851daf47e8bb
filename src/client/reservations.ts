import type { ReservationRequest, Stage } from "../model/reservation.ts";
import type { Resources } from "../model/resources.ts";
import type { ReservationView } from "../protocol/reservations.ts";
import type { PlanStep } from "../scheduling/reservations/overview.ts";
import type { Transport } from "./transport.ts";

export interface WrittenReservation extends Partial<Omit<ReservationRequest, "stages">> {
  stages: (Pick<Stage, "resources" | "durationMs"> & Partial<Stage>)[];
}

const pathOf = (name: string | number): string => `/v1/reservations/${encodeURIComponent(name)}`;

/** Room booked ahead. A reservation is named by its id or its name. */
export class ReservationsClient {
  private readonly transport: Transport;

  constructor(transport: Transport) {
    this.transport = transport;
  }

  /** `as` is for administrators. */
  create(body: WrittenReservation & { queue?: string }, as?: string): Promise<ReservationView> {
    const headers = { "idempotency-key": crypto.randomUUID() };
    return this.transport.json({ method: "POST", path: "/v1/reservations", query: { as }, headers, body });
  }

  list(query: { queue?: string; user?: string } = {}): Promise<{ reservations: ReservationView[] }> {
    return this.transport.json({ method: "GET", path: "/v1/reservations", query });
  }

  get(name: string | number): Promise<ReservationView> {
    return this.transport.json({ method: "GET", path: pathOf(name) });
  }

  update(name: string | number, body: WrittenReservation): Promise<ReservationView> {
    return this.transport.json({ method: "PUT", path: pathOf(name), body });
  }

  delete(name: string | number): Promise<ReservationView> {
    return this.transport.json({ method: "DELETE", path: pathOf(name) });
  }

  plan(
    queue: string,
    query: { from?: number; to?: number } = {},
  ): Promise<{ queue: string; capacity: Resources; steps: PlanStep[] }> {
    return this.transport.json({ method: "GET", path: `/v1/plans/${encodeURIComponent(queue)}`, query });
  }
}
