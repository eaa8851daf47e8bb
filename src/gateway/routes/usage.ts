import { z } from "zod";
import { resourcesSchema, timeSchema, whole } from "../../api/fields.ts";
import { HeddleError } from "../../model/errors.ts";
import type { Workload } from "../../protocol/api.ts";
import { USAGE_GROUPINGS, type UsageReport } from "../../protocol/usage-report.ts";
import { type Route, route } from "../http/route.ts";
import { usageOf } from "../reports/usage.ts";
import { workloadOf } from "../reports/workload.ts";

const DEFAULT_PERIOD_MS = 30 * 86_400_000;

const periodSchema = z.object({
  since: whole(0).optional().describe("Milliseconds since 1970. Default: 30 days before `until`."),
  until: whole(0).optional().describe("Default: now."),
});

function periodOf({ until = Date.now() + 1, since = until - DEFAULT_PERIOD_MS }: z.infer<typeof periodSchema>): {
  since: number;
  until: number;
} {
  if (since > until) throw new HeddleError("invalid", "the period ends before it starts; check since and until");
  return { since: Math.max(0, since), until };
}

const usageSchema: z.ZodType<UsageReport> = z.object({
  by: z.enum(USAGE_GROUPINGS),
  since: timeSchema,
  until: timeSchema,
  rows: z.array(
    z.object({
      key: z.string(),
      name: z.string().optional(),
      jobs: z.int(),
      containers: z.int(),
      hours: z.record(z.string(), z.number()).describe("Resource-hours; memory is in GiB-hours."),
      wastedVcoreHours: z.number(),
      measured: z
        .object({
          cpuHours: z.number(),
          cpuEfficiency: z.number(),
          peakMemoryMiB: z.number(),
          memoryEfficiency: z.number(),
        })
        .optional(),
      suggestion: resourcesSchema.optional(),
    }),
  ),
});

const workloadSchema: z.ZodType<Workload> = z.object({
  jobs: z.array(
    z.object({
      user: z.string(),
      queue: z.string().optional(),
      submitMs: timeSchema,
      priority: z.int().optional(),
      gang: z.boolean().optional(),
      timeLimitMs: z.number().optional(),
      groups: z.array(
        z.object({
          count: z.int(),
          throttle: z.int().optional(),
          partition: z.string().optional(),
          resources: resourcesSchema,
          durationsMs: z.array(z.number()),
        }),
      ),
    }),
  ),
  skipped: z.array(z.tuple([z.string(), z.int()])),
});

export const usageRoutes: Route[] = [
  route({
    method: "GET",
    path: "/v1/usage",
    summary: "Resource-hours over a period, with what was really used",
    access: "reader",
    query: periodSchema.extend({
      by: z.enum(USAGE_GROUPINGS).default("user"),
      user: z.string().optional(),
      queue: z.string().optional(),
      job: whole(1).optional(),
    }),
    response: usageSchema,
    handle: ({ cluster, query }) => usageOf(cluster, { ...query, ...periodOf(query) }),
  }),
  route({
    method: "GET",
    path: "/v1/workload",
    summary: "The finished jobs of a period as sizes and durations, for a simulation",
    access: "reader",
    query: periodSchema,
    response: workloadSchema,
    handle({ cluster, query }) {
      const { since, until } = periodOf(query);
      return workloadOf(cluster, since, until);
    },
  }),
];
