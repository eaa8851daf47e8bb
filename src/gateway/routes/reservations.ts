import { randomUUID } from "node:crypto";
import type { Parsed } from "../../api/operation.ts";
import type { reservationOperations } from "../../api/reservations.ts";
import { parseResources } from "../../formats/values/resources.ts";
import { HeddleError } from "../../model/errors.ts";
import { WEEK_MS } from "../../model/reservation.ts";
import type { ReservationView } from "../../protocol/reservations.ts";
import { planOverTime } from "../../scheduling/reservations/overview.ts";
import { authorize } from "../auth/authorization.ts";
import type { ClusterAccess } from "../cluster/cluster-access.ts";
import type { Handlers } from "../http/route.ts";

export function reservationHandlers(cluster: ClusterAccess): Handlers<typeof reservationOperations> {
  return {
    async createReservation({ principal: by, query, body: { queue, ...written }, headers }) {
      const user = query.as ?? by.user;
      await authorize(cluster, by, { to: "bookFor", user });
      const key = (headers["idempotency-key"] ?? randomUUID()).slice(0, 256);
      return cluster.caller.ask("control", "reservation.create", { queue, user, by, key, request: requestOf(written) });
    },

    async listReservations({ principal: by, query: { queue, user } }) {
      const { reservations } = await cluster.caller.ask("control", "reservations.list", { queue, by });
      return { reservations: reservations.filter((one) => user === undefined || one.user === user) };
    },

    getReservation: ({ principal: by, params: { name } }) =>
      cluster.caller.ask("control", "reservation.get", { name, by }),

    updateReservation: ({ principal: by, params: { name }, body }) =>
      cluster.caller.ask("control", "reservation.update", { name, by, key: randomUUID(), request: requestOf(body) }),

    deleteReservation: ({ principal: by, params: { name } }) =>
      cluster.caller.ask("control", "reservation.delete", { name, by }),

    async getPlan({ principal: by, params, query: { from = Date.now(), to = from + WEEK_MS } }) {
      if (to <= from) throw new HeddleError("invalid", "to must be later than from");
      const asked = { queue: params.queue, by, withBookings: true };
      const listed = await cluster.caller.ask("control", "reservations.list", asked);
      // An older manager gives only the reservations that the asker may see.
      const bookings = listed.bookings ?? listed.reservations.filter(({ withdrawn }) => !withdrawn);
      const steps = planOverTime(bookings, from, to);
      return { queue: listed.queue ?? params.queue, capacity: listed.capacity ?? {}, steps };
    },
  };
}

type WrittenRequest = Parsed<typeof reservationOperations.updateReservation, "body">;

function requestOf({ stages, ...rest }: WrittenRequest): ReservationView["request"] {
  return {
    ...rest,
    stages: stages.map((one) => ({ ...one, resources: parseResources(one.resources), gang: one.gang ?? one.count })),
  };
}
