import { z } from "zod";
import { USAGE_GROUPINGS } from "../protocol/usage-report.ts";
import { resourcesSchema, timeSchema } from "../protocol/view-fields.ts";
import { whole } from "./fields.ts";
import type { Operations } from "./operation.ts";

const periodSchema = z.object({
  since: whole(0).optional().describe("Milliseconds since 1970. Default: 30 days before `until`."),
  until: whole(0).optional().describe("Default: now."),
});

const usageSchema = z
  .object({
    by: z.enum(USAGE_GROUPINGS),
    since: timeSchema,
    until: timeSchema,
    rows: z.array(
      z.object({
        key: z.string().describe("The user, the queue's path or the job's id."),
        name: z.string().optional().describe("For a job."),
        jobs: z.int(),
        containers: z.int(),
        hours: z.record(z.string(), z.number()).describe("Resource-hours; memory is in GiB-hours."),
        wastedVcoreHours: z.number().describe("Of runs that were preempted or lost."),
        measured: z
          .object({
            cpuHours: z.number(),
            cpuEfficiency: z.number().describe("CPU time over the vcore time asked for."),
            peakMemoryMiB: z.number(),
            memoryEfficiency: z.number().describe("Peak memory over the memory asked for, weighted by time."),
          })
          .optional(),
        suggestion: resourcesSchema.optional().describe("A request for each task that would have fitted every run."),
      }),
    ),
  })
  .meta({ id: "UsageReport" });
export type UsageReport = z.infer<typeof usageSchema>;
export type UsageRow = UsageReport["rows"][number];

/** Zod closes a tuple with `items: false`, which generators of clients do not read. `maxItems` says the same. */
const reasonAndCount = z.tuple([z.string(), z.int()]).meta({ items: undefined, maxItems: 2 });

const workloadSchema = z
  .object({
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
    skipped: z.array(reasonAndCount).describe("Why other jobs are left out, and how many."),
  })
  .meta({ id: "Workload" });
export type Workload = z.infer<typeof workloadSchema>;

export const usageOperations = {
  getUsage: {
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
  },
  getWorkload: {
    method: "GET",
    path: "/v1/workload",
    summary: "The finished jobs of a period as sizes and durations, for a simulation",
    access: "reader",
    query: periodSchema,
    response: workloadSchema,
  },
} as const satisfies Operations;
