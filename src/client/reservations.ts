import type { AnswerOf, BodyOf, QueryOf } from "../api/endpoints.ts";
import type { ReservationView } from "../protocol/reservations.ts";
import type { Transport } from "./transport.ts";

export type WrittenReservation = BodyOf<"PUT /v1/reservations/:name">;

/** Capacity booked ahead. A reservation is named by its id or its name. */
export class ReservationsClient {
  private readonly transport: Transport;

  constructor(transport: Transport) {
    this.transport = transport;
  }

  /** `as` is for administrators. */
  create(body: BodyOf<"POST /v1/reservations">, as?: string): Promise<ReservationView> {
    const headers = { "idempotency-key": crypto.randomUUID() };
    return this.transport.call("POST /v1/reservations", { query: { as }, headers, body });
  }

  list(query: QueryOf<"GET /v1/reservations"> = {}): Promise<{ reservations: ReservationView[] }> {
    return this.transport.call("GET /v1/reservations", { query });
  }

  get(name: string | number): Promise<ReservationView> {
    return this.transport.call("GET /v1/reservations/:name", { params: { name } });
  }

  update(name: string | number, body: WrittenReservation): Promise<ReservationView> {
    return this.transport.call("PUT /v1/reservations/:name", { params: { name }, body });
  }

  delete(name: string | number): Promise<ReservationView> {
    return this.transport.call("DELETE /v1/reservations/:name", { params: { name } });
  }

  plan(queue: string, query: QueryOf<"GET /v1/plans/:queue"> = {}): Promise<AnswerOf<"GET /v1/plans/:queue">> {
    return this.transport.call("GET /v1/plans/:queue", { params: { queue }, query });
  }
}
