import { z } from "zod";
import { resourcesSchema, timeSchema } from "../../api/fields.ts";
import type { PreemptionPlan } from "../../protocol/preemption.ts";
import { type Route, route } from "../http/route.ts";

const victimSchema = z.object({
  container: z.int(),
  job: z.int(),
  user: z.string(),
  queue: z.string(),
  node: z.string(),
  resources: resourcesSchema,
  grantedAt: timeSchema,
  forJob: z.int().describe("The job that gets its room."),
  forQueue: z.string().optional(),
  reason: z.string().optional(),
});

const planSchema: z.ZodType<PreemptionPlan> = z.object({
  policy: z.enum(["targeted", "proportional", "off"]),
  observeOnly: z.boolean(),
  graceMs: z.number(),
  counts: z.object({ victims: z.int(), warned: z.int() }).describe("The lists stop at a thousand."),
  victims: z.array(victimSchema).describe("What a round would take now. With the policy off, what targeted would."),
  warned: z.array(victimSchema).describe("What is being taken already."),
});

export const preemptionRoutes: Route[] = [
  route({
    method: "GET",
    path: "/v1/preemption/plan",
    summary: "What preemption would take now, and what it is taking. Asking takes nothing",
    access: "reader",
    response: planSchema,
    handle: ({ cluster }) => cluster.caller.ask("scheduler", "scheduler.preemption", {}),
  }),
];
