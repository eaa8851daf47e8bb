import { z } from "zod";
import { resourcesSchema } from "../../api/fields.ts";
import { queueUsageFields } from "../../api/queues.ts";
import type { QueuesView } from "../../protocol/api.ts";
import type { QueueCounts } from "../../protocol/control.ts";
import { type Route, route } from "../http/route.ts";
import { queueConfigRoutes } from "./queue-config.ts";

const jobCounts = { jobs: z.int(), pendingJobs: z.int(), runningJobs: z.int(), activeJobs: z.int() };

const queuesSchema: z.ZodType<QueuesView> = z.object({
  total: resourcesSchema,
  queues: z.array(
    z.object({
      path: z.string(),
      leaf: z.boolean(),
      state: z.enum(["running", "draining", "stopped"]),
      created: z.boolean(),
      ...jobCounts,
      submitted: z.int(),
      succeeded: z.int(),
      failed: z.int(),
      cancelled: z.int(),
      maxApplications: z.int().optional(),
      maxApplicationsPerUser: z.int().optional(),
      maxParallelApplications: z.int().optional(),
      jobsByUser: z.array(z.object({ user: z.string(), ...jobCounts })),
      ...queueUsageFields,
    }),
  ),
});

/** For a queue that only the scheduler has, or that was removed between the two answers. */
const UNCOUNTED: Omit<QueueCounts, "path"> = {
  ...{ leaf: true, state: "running", created: true, jobsByUser: [] },
  ...{ jobs: 0, pendingJobs: 0, runningJobs: 0, activeJobs: 0, submitted: 0, succeeded: 0, failed: 0, cancelled: 0 },
};

export const queueRoutes: Route[] = [
  route({
    method: "GET",
    path: "/v1/queues",
    summary: "The queues, parents before their children, with their shares and use",
    access: "reader",
    response: queuesSchema,
    async handle({ cluster: { caller } }) {
      const [counts, { total, queues }] = await Promise.all([
        caller.ask("control", "queues.list", {}),
        caller.ask("scheduler", "scheduler.queues", {}),
      ]);
      const byPath = new Map(counts.queues.map((queue) => [queue.path, queue]));
      return { total, queues: queues.map((usage) => ({ ...UNCOUNTED, ...byPath.get(usage.path), ...usage })) };
    },
  }),
  ...queueConfigRoutes,
];
