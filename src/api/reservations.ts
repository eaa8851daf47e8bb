import { z } from "zod";
import { COMBINATIONS, RESERVATION_STATES } from "../model/reservation.ts";
import type { ReservationView } from "../protocol/reservations.ts";
import { resourcesSchema, schemaOf, timeSchema } from "../protocol/view-fields.ts";
import { userName, whole } from "./fields.ts";
import type { Operations } from "./operation.ts";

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

const viewSchema = schemaOf<ReservationView>()(
  z.object({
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
  }),
).meta({ id: "Reservation" });
const nameParams = z.object({ name: z.string().max(128).describe("Its id, or its name.") });

export const reservationOperations = {
  createReservation: {
    method: "POST",
    path: "/v1/reservations",
    summary: "Book capacity ahead. A refusal gives the earliest window that fits",
    access: "user",
    query: z.object({ as: userName.optional().describe("For administrators: whose it is.") }),
    headers: z.object({ "idempotency-key": z.string().optional().describe("Tells a repeat from a new request.") }),
    body: writtenRequest.extend({ queue: z.string().optional().describe("The default is the only reservable queue.") }),
    response: viewSchema,
    status: 201,
  },
  listReservations: {
    method: "GET",
    path: "/v1/reservations",
    summary: "The reservations, oldest first. One that is over stays for a day",
    access: "reader",
    query: z.object({ queue: z.string().optional(), user: z.string().optional() }),
    response: z.object({ reservations: z.array(viewSchema) }),
  },
  getReservation: {
    method: "GET",
    path: "/v1/reservations/:name",
    summary: "One reservation",
    access: "reader",
    params: nameParams,
    response: viewSchema,
  },
  updateReservation: {
    method: "PUT",
    path: "/v1/reservations/:name",
    summary: "Replace a reservation's request. If that is refused, it stays as it was",
    access: "user",
    params: nameParams,
    body: writtenRequest,
    response: viewSchema,
  },
  deleteReservation: {
    method: "DELETE",
    path: "/v1/reservations/:name",
    summary: "Give a reservation up. Its jobs go on as ordinary jobs of its queue",
    access: "user",
    params: nameParams,
    response: viewSchema,
  },
  getPlan: {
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
  },
} as const satisfies Operations;
