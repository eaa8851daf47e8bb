import { z } from "zod";
import { jobParams, resourcesSchema, timeSchema } from "../../api/fields.ts";
import { REASON_CODES } from "../../model/reasons.ts";
import { type Route, route } from "../http/route.ts";
import { reasonsOf } from "../jobs/waiting.ts";

const reasonSchema = z.object({
  code: z.enum(REASON_CODES),
  message: z.string(),
  remedy: z.string(),
  estimatedStart: timeSchema.optional().describe("When the time limits of the tasks in its way have run out."),
});

export const schedulingRoutes: Route[] = [
  route({
    method: "GET",
    path: "/v1/jobs/:id/why",
    summary: "Why a job waits, the main reason first; none if nothing of it waits",
    access: "reader",
    params: jobParams,
    response: z.object({ reasons: z.array(reasonSchema) }),
    handle: async ({ cluster, params }) => ({ reasons: await reasonsOf(cluster.caller, await cluster.job(params.id)) }),
  }),
  route({
    method: "GET",
    path: "/v1/room",
    summary: "For each partition, the free room and the largest tasks that fit now",
    access: "reader",
    response: z.object({
      partitions: z.array(
        z.object({ partition: z.string(), free: resourcesSchema, largest: z.array(resourcesSchema) }),
      ),
    }),
    handle: ({ cluster }) => cluster.caller.ask("scheduler", "scheduler.room", {}),
  }),
];
