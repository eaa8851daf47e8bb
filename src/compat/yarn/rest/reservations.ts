import { z } from "zod";
import type { ClusterAccess } from "../../../gateway/cluster/cluster-access.ts";
import type { Route } from "../../../gateway/plugins/route.ts";
import type { ReservationId } from "../../../model/reservation.ts";
import type { ReservationView } from "../../../protocol/reservations.ts";
import {
  allocationsOf,
  definitionOf,
  listReservations,
  reservationIdIn,
  submitReservation,
  updateReservation,
} from "../translation/reservations.ts";
import { fromResource } from "../translation/resources.ts";
import { empty } from "./answers/common.ts";
import * as answers from "./answers/reservations.ts";
import { CLUSTER, flag, integer, list, optional, resource } from "./resource.ts";
import { resourceInfo, resourceSchema, some } from "./values.ts";

const PATH = `${CLUSTER}/reservation`;

const stageSchema = z.object({
  capability: resourceSchema,
  "num-containers": optional(integer),
  "min-concurrency": optional(integer),
  duration: optional(integer),
});

const definitionSchema = z.object({
  arrival: optional(integer),
  deadline: optional(integer),
  "reservation-name": optional(z.string()),
  "recurrence-expression": optional(z.coerce.string()),
  priority: optional(integer),
  "reservation-requests": z.object({
    "reservation-request-interpreter": optional(integer),
    "reservation-request": list(stageSchema),
  }),
});

function toDefinition({
  arrival,
  deadline,
  priority,
  "reservation-requests": requests,
  ...written
}: z.infer<typeof definitionSchema>) {
  return {
    arrival,
    deadline,
    priority,
    name: written["reservation-name"],
    recurrence: written["recurrence-expression"],
    // An absent number reads as 0 in YARN, which is `any`.
    interpreter: requests["reservation-request-interpreter"] ?? 0,
    stages: requests["reservation-request"].map((stage) => ({
      resources: fromResource(stage.capability),
      count: stage["num-containers"],
      gang: stage["min-concurrency"],
      durationMs: stage.duration,
    })),
  };
}

function idText({ layout }: ClusterAccess, id: ReservationId): string {
  return `reservation_${layout.record.createdAt}_${String(id).padStart(4, "0")}`;
}

function reservationInfo(cluster: ClusterAccess, view: ReservationView, withAllocations: boolean | undefined) {
  const { arrival, deadline, name, priority, recurrence, interpreter, stages } = definitionOf(view);
  const allocations = withAllocations ? allocationsOf(view) : [];
  return {
    "acceptance-time": view.acceptedAt,
    user: view.user,
    "resource-allocations": some(
      allocations.map(({ booked, startAt, endAt }) => ({
        resource: resourceInfo(booked),
        startTime: startAt,
        endTime: endAt,
      })),
    ),
    "reservation-id": idText(cluster, view.id),
    "reservation-definition": {
      arrival,
      deadline,
      "reservation-name": name,
      priority,
      "recurrence-expression": recurrence,
      "reservation-requests": {
        "reservation-request-interpreter": interpreter,
        "reservation-request": stages.map(({ resources, gang, count, durationMs }) => ({
          capability: resourceInfo(resources),
          "min-concurrency": gang,
          "num-containers": count,
          duration: durationMs,
        })),
      },
    },
  };
}

export const reservationResources: Route[] = [
  resource({
    method: "POST",
    path: `${PATH}/new-reservation`,
    access: "user",
    root: "new-reservation",
    bare: true,
    answer: answers.newReservation,
    summary: "YARN: an id for a later reservation",
    handle: async ({ cluster }) => ({
      "reservation-id": idText(cluster, (await cluster.caller.ask("control", "reservation.newId", {})).id),
    }),
  }),
  resource({
    method: "POST",
    path: `${PATH}/submit`,
    access: "user",
    root: "reservation",
    status: 202,
    summary: "YARN: make a reservation",
    body: z.object({ queue: z.string(), "reservation-id": z.string(), "reservation-definition": definitionSchema }),
    async handle({ cluster, principal, body }) {
      const [id, definition] = [
        reservationIdIn(cluster, body["reservation-id"]),
        toDefinition(body["reservation-definition"]),
      ];
      await submitReservation(cluster, principal, { id, queue: body.queue, definition });
      return undefined;
    },
  }),
  resource({
    method: "POST",
    path: `${PATH}/update`,
    access: "user",
    root: "reservation-update-response",
    bare: true,
    answer: empty,
    summary: "YARN: change a reservation",
    body: z.object({ "reservation-id": z.string(), "reservation-definition": definitionSchema }),
    async handle({ cluster, principal, body }) {
      await updateReservation(
        cluster,
        principal,
        reservationIdIn(cluster, body["reservation-id"]),
        toDefinition(body["reservation-definition"]),
      );
      return {};
    },
  }),
  resource({
    method: "POST",
    path: `${PATH}/delete`,
    access: "user",
    root: "reservation-delete-response",
    bare: true,
    answer: empty,
    summary: "YARN: delete a reservation",
    body: z.object({ "reservation-id": z.string() }),
    async handle({ cluster, principal: by, body }) {
      await cluster.caller.ask("control", "reservation.delete", {
        name: String(reservationIdIn(cluster, body["reservation-id"])),
        by,
      });
      return {};
    },
  }),
  resource({
    method: "GET",
    path: `${PATH}/list`,
    access: "reader",
    root: "reservationListInfo",
    bare: true,
    answer: answers.reservations,
    summary: "YARN: a queue's reservations",
    query: z.object({
      queue: z.string().default("default"),
      "reservation-id": optional(z.string()),
      "start-time": optional(integer),
      "end-time": optional(integer),
      "include-resource-allocations": optional(flag),
    }),
    async handle({ cluster, principal, query }) {
      const { queue, "reservation-id": text, "start-time": startTime, "end-time": endTime } = query;
      const id = text === undefined ? undefined : reservationIdIn(cluster, text);
      const views = await listReservations(cluster, principal, { queue, id, startTime, endTime });
      return {
        reservations: some(views.map((view) => reservationInfo(cluster, view, query["include-resource-allocations"]))),
      };
    },
  }),
];
