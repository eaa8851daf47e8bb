import { z } from "zod";
import { fields, listOf, number, resources, text } from "./common.ts";

export const newReservation = z.object({ "reservation-id": text });

const stage = z.object({
  capability: resources,
  ...fields(number.optional(), "min-concurrency", "num-containers", "duration"),
});

const reservation = z
  .object({
    "reservation-id": text,
    "acceptance-time": number,
    user: text,
    "resource-allocations": listOf(z.object({ resource: resources, startTime: number, endTime: number })),
    "reservation-definition": z.object({
      ...fields(number, "arrival", "deadline"),
      "reservation-name": text.optional(),
      "recurrence-expression": text,
      priority: number.optional(),
      "reservation-requests": z.object({
        "reservation-request-interpreter": number,
        "reservation-request": z.array(stage),
      }),
    }),
  })
  .meta({ id: "YarnReservation" });

export const reservations = z.object({ reservations: listOf(reservation) });
