import { randomUUID } from "node:crypto";
import { z } from "zod";
import { resourcesSchema, timeSchema, userName, whole } from "../../api/fields.ts";
import { HeddleError } from "../../model/errors.ts";
import { COMBINATIONS, RESERVATION_STATES, WEEK_MS } from "../../model/reservation.ts";
import { parseResources } from "../../model/resources.ts";
import type { ReservationView } from "../../protocol/reservations.ts";
import { planOverTime } from "../../scheduling/reservations/overview.ts";
import { type Route, route } from "../http/route.ts";

const moment = z.int().min(0).describe("Milliseconds since 1970.");
const stageFields = {
  count: z.int().min(1).max(1_000_000).default(1),
  durationMs: z.int().min(1),
};
const requestFields = {
  name: z
    .string()
    .regex(/^(?!\d+$)[\w][\w.-]{0,63}$/, "a name is up to 64 letters, digits, _, - and ., and not a number")
    .optional(),
  label: z.string().max(256).optional().describe("YARN's name for it, which need not be unique."),
  startAt: moment.optional().describe("The earliest start. The default is now."),
  deadlineAt: moment.optional().describe("When all must be over. Without one, it must start at startAt."),
  combine: z.enum(COMBINATIONS).default("all"),
  periodMs: z.int().min(1).optional().describe("It recurs with this period, which must divide a week."),
  users: z.array(userName).max(1000).optional().describe("Who else may submit jobs to it; * is everyone."),
  priority: z.int().optional().describe("Kept for YARN's clients."),
};
const writtenStage = z.strictObject({
  ...stageFields,
  resources: z
    .union([z.string(), z.record(z.string(), z.union([z.string(), z.number()]))])
    .describe("Of one container."),
  gang: z.int().min(1).optional().describe("How many must run at the same time. The default is all."),
});
const writtenRequest = z.strictObject({ ...requestFields, stages: z.array(writtenStage).min(1).max(32) });

const viewSchema: z.ZodType<ReservationView> = z.object({
  id: z.int(),
  queue: z.string(),
  user: z.string(),
  state: z.enum(RESERVATION_STATES),
  startAt: timeSchema.describe("Of its present or next time, or else its last."),
  endAt: timeSchema,
  acceptedAt: timeSchema,
  note: z.string().optional().describe("Why the plan last moved, dropped or restored it."),
  withdrawn: z.object({ how: z.enum(["dropped", "deleted"]), at: timeSchema }).optional(),
  request: z.object({
    ...requestFields,
    stages: z.array(z.object({ ...stageFields, resources: resourcesSchema, gang: z.int() })),
  }),
  slots: z.array(z.object({ stage: z.int(), startAt: timeSchema, endAt: timeSchema, resources: resourcesSchema })),
});
const nameParams = z.object({ name: z.string().max(128).describe("Its id, or its name.") });

function requestOf({ stages, ...rest }: z.infer<typeof writtenRequest>): ReservationView["request"] {
  return {
    ...rest,
    stages: stages.map((one) => ({ ...one, resources: parseResources(one.resources), gang: one.gang ?? one.count })),
  };
}

function keyOf(header: string | string[] | undefined): string {
  return String(header ?? randomUUID()).slice(0, 256);
}

export const reservationRoutes: Route[] = [
  route({
    method: "POST",
    path: "/v1/reservations",
    summary: "Book room ahead. A refusal gives the earliest window that fits. Takes an Idempotency-Key",
    access: "user",
    query: z.object({ as: userName.optional().describe("For administrators: whose it is.") }),
    body: writtenRequest.extend({ queue: z.string().optional().describe("The default is the only reservable queue.") }),
    response: viewSchema,
    status: 201,
    async handle({ cluster, principal: by, query, body: { queue, ...written }, request }) {
      const user = query.as ?? by.user;
      if (user !== by.user && by.role !== "administrator")
        throw new HeddleError("forbidden", "only an administrator may book for another user");
      const key = keyOf(request.headers["idempotency-key"]);
      return cluster.caller.ask("control", "reservation.create", { queue, user, by, key, request: requestOf(written) });
    },
  }),
  route({
    method: "GET",
    path: "/v1/reservations",
    summary: "The reservations, oldest first. One that is over stays for a day",
    access: "reader",
    query: z.object({ queue: z.string().optional(), user: z.string().optional() }),
    response: z.object({ reservations: z.array(viewSchema) }),
    async handle({ cluster, principal: by, query: { queue, user } }) {
      const { reservations } = await cluster.caller.ask("control", "reservations.list", { queue, by });
      return { reservations: reservations.filter((one) => user === undefined || one.user === user) };
    },
  }),
  route({
    method: "GET",
    path: "/v1/reservations/:name",
    summary: "One reservation",
    access: "reader",
    params: nameParams,
    response: viewSchema,
    handle: ({ cluster, principal: by, params: { name } }) =>
      cluster.caller.ask("control", "reservation.get", { name, by }),
  }),
  route({
    method: "PUT",
    path: "/v1/reservations/:name",
    summary: "Replace a reservation's request. If that is refused, it stays as it was",
    access: "user",
    params: nameParams,
    body: writtenRequest,
    response: viewSchema,
    handle: ({ cluster, principal: by, params: { name }, body }) =>
      cluster.caller.ask("control", "reservation.update", { name, by, key: randomUUID(), request: requestOf(body) }),
  }),
  route({
    method: "DELETE",
    path: "/v1/reservations/:name",
    summary: "Give a reservation up. Its jobs go on as ordinary jobs of its queue",
    access: "user",
    params: nameParams,
    response: viewSchema,
    handle: ({ cluster, principal: by, params: { name } }) =>
      cluster.caller.ask("control", "reservation.delete", { name, by }),
  }),
  route({
    method: "GET",
    path: "/v1/plans/:queue",
    summary: "What is booked in a reservable queue over time, by default for the next week",
    access: "reader",
    params: z.object({ queue: z.string() }),
    query: z.object({ from: whole(0).optional(), to: whole(0).optional() }),
    response: z.object({
      queue: z.string(),
      capacity: resourcesSchema,
      steps: z.array(
        z.object({
          startAt: timeSchema,
          endAt: timeSchema,
          booked: resourcesSchema,
          isSummary: z
            .boolean()
            .optional()
            .describe("It stands for many cycles of recurring reservations, at their peak."),
        }),
      ),
    }),
    async handle({ cluster, principal: by, params, query: { from = Date.now(), to = from + WEEK_MS } }) {
      if (to <= from) throw new HeddleError("invalid", "to must be later than from");
      const asked = { queue: params.queue, by, withBookings: true };
      const listed = await cluster.caller.ask("control", "reservations.list", asked);
      // An older manager gives only the reservations that the asker may see.
      const bookings = listed.bookings ?? listed.reservations.filter(({ withdrawn }) => !withdrawn);
      const steps = planOverTime(bookings, from, to);
      return { queue: listed.queue ?? params.queue, capacity: listed.capacity ?? {}, steps };
    },
  }),
];
