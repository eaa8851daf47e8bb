import type { FastifyRequest } from "fastify";
import { z } from "zod";
import { jobParams, userName, whole } from "../../api/fields.ts";
import { jobFileJsonSchema, jobFileSchema, toJobSpec } from "../../formats/job-file/job-file.ts";
import { parseWith } from "../../formats/text/schema.ts";
import { HeddleError } from "../../model/errors.ts";
import type { Principal } from "../../model/job.ts";
import { jobSchema } from "../../protocol/job-view-schemas.ts";
import { keyLifetimeMs } from "../cluster/cluster-access.ts";
import { type Route, route } from "../http/route.ts";
import { cancelMatching } from "../jobs/cancel.ts";
import { detailedJob } from "../jobs/details.ts";
import { withFinalFailures } from "../jobs/failed-tasks.ts";
import { rerunOf } from "../jobs/rerun.ts";
import { jobTaskRoutes } from "./job-tasks.ts";

const headersSchema = z.object({
  "idempotency-key": z.string().min(1).max(256).optional(),
  "heddle-key-brief": z.string().optional(),
});

function keyIn({ headers }: FastifyRequest): { key?: string; brief: boolean } {
  const parsed = parseWith(headersSchema, headers);
  return { key: parsed["idempotency-key"], brief: parsed["heddle-key-brief"] !== undefined };
}

const bulkCancelSchema = z
  .strictObject({
    user: userName,
    queue: z.string().min(1).max(256).describe("A path, with all below it, or a leaf's name."),
    name: z.string().min(1).max(256).describe("A shell's pattern, with *, ? and [a-z]. Letter case counts."),
    state: z.enum(["pending", "running"]),
    dryRun: z.boolean().describe("Only say what would be cancelled."),
    waitMs: z.int().min(0).max(60_000).describe("Wait up to this long for running tasks to stop."),
  })
  .partial()
  .refine(({ user, queue, name, state }) => user ?? queue ?? name ?? state, "give a user, a queue, a name or a state");

export const jobRoutes: Route[] = [
  route({
    method: "POST",
    path: "/v1/jobs",
    summary:
      "Submit a job. A repeat with the same Idempotency-Key header gives the same id, for a day or, with Heddle-Key-Brief, 3 minutes",
    access: "user",
    query: z.object({ as: userName.optional().describe("Administrators may submit as another user.") }),
    body: jobFileSchema,
    status: 201,
    response: z.object({ id: z.int() }),
    async handle({ cluster, principal, query, body, request }) {
      const user = query.as ?? principal.user;
      if (user !== principal.user && principal.role !== "administrator") {
        throw new HeddleError("forbidden", "only an administrator may submit as another user");
      }
      const spec = toJobSpec(body);
      // To a shard, an id that it never gave looks like a job that failed.
      if (spec.after) await Promise.all([...new Set(spec.after.map(({ job }) => job))].map((job) => cluster.job(job)));
      const { key, brief } = keyIn(request);
      return { id: await cluster.submit(ownerOf(user, principal), spec, key, brief) };
    },
  }),
  route({
    method: "POST",
    path: "/v1/jobs/:id/rerun",
    summary: "Submit a finished job's failed tasks, or all of them, as a new job. It takes an Idempotency-Key too",
    access: "user",
    params: jobParams,
    query: z.object({ all: z.stringbool().default(false) }),
    status: 201,
    response: z.object({ id: z.int() }),
    async handle({ cluster, principal, params, query, request }) {
      const job = await cluster.job(params.id);
      if (job.user !== principal.user && principal.role !== "administrator") {
        throw new HeddleError("forbidden", `job ${job.id} belongs to ${job.user}`);
      }
      const { key, brief } = keyIn(request);
      return {
        id: await cluster.submit(ownerOf(job.user, principal), await rerunOf(cluster, job, query.all), key, brief),
      };
    },
  }),
  route({
    method: "GET",
    path: "/v1/job.schema.json",
    summary: "The JSON Schema of a job file",
    access: "anyone",
    response: z.looseObject({}),
    handle: async () => ({ ...jobFileJsonSchema() }),
  }),
  route({
    method: "GET",
    path: "/v1/jobs/:id",
    summary: "A job's status. Without waitMs it has its nodes, all failed tasks and, for its owner, its command",
    access: "reader",
    params: jobParams,
    query: z.object({ waitMs: whole(0, 60_000).optional().describe("Wait up to this long for the job to finish.") }),
    response: jobSchema,
    async handle({ cluster, params: { id }, query: { waitMs }, principal }) {
      if (waitMs === undefined) return detailedJob(cluster, id, principal);
      return withFinalFailures(cluster, await cluster.job(id, waitMs));
    },
  }),
  route({
    method: "POST",
    path: "/v1/jobs/:id/cancel",
    summary: "Cancel a job. Its running tasks get SIGTERM, then SIGKILL",
    access: "user",
    params: jobParams,
    response: jobSchema,
    handle: async ({ cluster, params, principal }) =>
      withFinalFailures(cluster, await cluster.cancel(params.id, principal)),
  }),
  route({
    method: "POST",
    path: "/v1/jobs/cancel",
    summary:
      "Cancel every unfinished job that matches and that you may change. A repeat with the same Idempotency-Key header spares the jobs submitted since",
    access: "user",
    body: bulkCancelSchema,
    response: z.object({
      cancelled: z.array(z.int()),
      stopping: z.array(z.int()).describe("Those of `cancelled` whose tasks have yet to stop."),
      refused: z
        .array(z.object({ id: z.int(), user: z.string() }))
        .describe("They match, but you may not change them."),
    }),
    handle({ cluster, body, principal, request }) {
      const { key, brief } = keyIn(request);
      return cancelMatching(cluster, body, principal, key ? { key, keepKeyMs: keyLifetimeMs(brief) } : undefined);
    },
  }),
  ...jobTaskRoutes,
];

/** An administrator who submits for another user lends them none of their groups. */
function ownerOf(user: string, asker: Principal): Pick<Principal, "user" | "groups"> {
  return user === asker.user ? asker : { user, groups: [] };
}
