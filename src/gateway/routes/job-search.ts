import { z } from "zod";
import { whole } from "../../api/fields.ts";
import { JOB_STATES } from "../../model/job.ts";
import { parseResources } from "../../model/resources.ts";
import { jobSchema } from "../../protocol/job-view-schemas.ts";
import { type Route, route } from "../http/route.ts";
import { addMainReasons } from "../jobs/waiting.ts";

const text = z.string().max(1024).optional();

export const jobSearchRoutes: Route[] = [
  route({
    method: "GET",
    path: "/v1/jobs",
    summary: "Search jobs, finished or not, newest first",
    access: "reader",
    query: z.object({
      user: text,
      queue: text.describe("A path, with all below it, or a leaf's name."),
      state: z.enum(JOB_STATES).optional(),
      name: text.describe("* stands for any text."),
      tag: text,
      since: whole(0).optional().describe("Submitted at or after this time, in milliseconds since 1970."),
      until: whole(0).optional(),
      over: text.describe("Running jobs that hold more than any of these, as in memory=64Gi,vcores=16."),
      limit: whole(1, 10_000).default(100),
      page: z
        .string()
        .regex(/^\d{1,15}-\d{1,10}$/, "give the `next` of an earlier page")
        .optional(),
    }),
    response: z.object({
      jobs: z.array(jobSchema),
      next: z.string().optional().describe("Names the next page, if there is one."),
    }),
    async handle({ cluster, query: { limit, page, over, ...rest } }) {
      const [submittedAt = 0, id = 0] = page?.split("-").map(Number) ?? [];
      const filter = {
        ...rest,
        behind: page === undefined ? page : { submittedAt, id },
        over: over === undefined ? over : parseResources(over),
      };
      const found = await cluster.jobs(filter, limit + 1);
      const last = found.length > limit ? found[limit - 1] : undefined;
      const jobs = found.slice(0, limit).map(({ events: _events, groups: _groups, ...job }) => job);
      await addMainReasons(cluster.caller, jobs);
      return { jobs, next: last && `${last.submittedAt}-${last.id}` };
    },
  }),
];
