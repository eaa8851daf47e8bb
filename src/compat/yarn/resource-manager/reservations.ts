// The client protocol's methods about reservations.

import type { ReservationView } from "../../../protocol/reservations.ts";
import { spanOf } from "../../../scheduling/reservations/occurrences.ts";
import type { ValueOf } from "../encoding/protobuf.ts";
import { type Methods, method } from "../rpc/methods.ts";
import { RESERVATIONS, type ReservationDefinition } from "../schemas/reservations.ts";
import {
  allocationsOf,
  type Definition,
  definitionOf,
  listReservations,
  reservationIdIn,
  reservationIdOf,
  submitReservation,
  updateReservation,
} from "../translation/reservations.ts";
import { fromResource, toResource } from "../translation/resources.ts";
import type { UserContext } from "./context.ts";

type Written = ValueOf<typeof ReservationDefinition>;

export const RESERVATION_QUERIES: Methods<UserContext> = {
  listReservations: method(
    RESERVATIONS.listReservations,
    async ({ id, withAllocations, ...listing }, { cluster, by, timestamp }) => {
      const views = await listReservations(cluster, by, {
        ...listing,
        id: id ? reservationIdIn(cluster, id) : undefined,
      });
      const reservations = views.map((view) => ({
        id: { id: view.id, clusterTimestamp: timestamp },
        user: view.user,
        acceptedAt: view.acceptedAt,
        ...spanOf(view.slots),
        definition: written(view),
        hasGangs: view.request.stages.some(({ gang }) => gang > 1),
        allocations: (withAllocations ? allocationsOf(view) : []).map((step) => ({
          ...step,
          resource: toResource(step.booked),
        })),
      }));
      return { reservations };
    },
  ),
};

export const RESERVATION_CHANGES: Methods<UserContext> = {
  getNewReservation: method(RESERVATIONS.getNewReservation, async (_, { cluster, timestamp }) => ({
    id: { ...(await cluster.caller.ask("control", "reservation.newId", {})), clusterTimestamp: timestamp },
  })),
  submitReservation: method(RESERVATIONS.submitReservation, async ({ id, queue, definition }, { cluster, by }) => {
    await submitReservation(cluster, by, {
      id: reservationIdOf(cluster, id),
      queue,
      definition: definition && read(definition),
    });
    return {};
  }),
  updateReservation: method(RESERVATIONS.updateReservation, async ({ id, definition }, { cluster, by }) => {
    await updateReservation(cluster, by, reservationIdOf(cluster, id), definition && read(definition));
    return {};
  }),
  deleteReservation: method(RESERVATIONS.deleteReservation, async ({ id }, { cluster, by }) => {
    await cluster.caller.ask("control", "reservation.delete", { name: String(reservationIdOf(cluster, id)), by });
    return {};
  }),
};

function read({ requests: { stages = [], interpreter } = {}, priority, ...rest }: Written): Definition {
  const sized = stages.map(({ resource, ...stage }) => ({ ...stage, resources: fromResource(resource) }));
  return { ...rest, interpreter, priority: priority?.value, stages: sized };
}

function written(view: ReservationView): Written {
  const { stages, interpreter, priority, ...rest } = definitionOf(view);
  const sized = stages.map((stage) => ({ ...stage, resource: toResource(stage.resources) }));
  return { ...rest, priority: { value: priority }, requests: { stages: sized, interpreter } };
}
