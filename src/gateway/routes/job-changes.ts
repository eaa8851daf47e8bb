import { randomUUID } from "node:crypto";
import { z } from "zod";
import { jobParams, whole } from "../../api/fields.ts";
import { prioritySchema, writtenResourcesSchema } from "../../formats/job-file/group-file.ts";
import { parseLimitMs } from "../../formats/values/duration.ts";
import { parseSignal } from "../../formats/values/signals.ts";
import { HeddleError } from "../../model/errors.ts";
import type { JobId } from "../../model/ids.ts";
import { MOST_TASKS } from "../../model/indices.ts";
import { isFinished } from "../../model/job.ts";
import { parseResources } from "../../model/resources.ts";
import { jobSchema } from "../../protocol/job-view-schemas.ts";
import type { JobView } from "../../protocol/jobs.ts";
import type { ClusterAccess } from "../cluster/cluster-access.ts";
import { type Route, route } from "../http/route.ts";
import { withFinalFailures } from "../jobs/failed-tasks.ts";

/** A shard leaves the job out of its reply, or shows it finished, if the change came too late. */
async function changed(cluster: ClusterAccess, id: JobId, { job }: { job?: JobView }): Promise<JobView> {
  if (job && !isFinished(job.state)) return withFinalFailures(cluster, job);
  const { state } = job ?? (await cluster.job(id));
  throw new HeddleError("conflict", `job ${id} has ended (${state})`);
}

export const jobChangeRoutes: Route[] = [
  route({
    method: "PATCH",
    path: "/v1/jobs/:id",
    summary: "Move a job, hold or release it, or change its priority, its lifetime or the counts of its groups",
    access: "owner",
    params: jobParams,
    body: z
      .strictObject({
        queue: z.string().min(1).max(256),
        priority: prioritySchema,
        held: z.boolean().describe("A held job starts no more tasks. Those that run go on."),
        lifetime: z.union([z.string(), z.number()]).describe("From its submission, as in 2h."),
        counts: z.record(z.string(), z.int().min(0).max(MOST_TASKS)).describe("By the names of groups."),
      })
      .partial(),
    response: jobSchema,
    async handle({ cluster, params: { id }, principal: by, body: { lifetime, ...rest } }) {
      const deadline =
        lifetime === undefined ? undefined : parseLimitMs(lifetime) + (await cluster.job(id)).submittedAt;
      const change = { ...rest, deadline };
      const reply = await cluster.caller.ask(cluster.layout.jobShard(id), "job.change", { id, by, change });
      // A smaller count can itself end the job.
      return rest.counts && reply.job ? withFinalFailures(cluster, reply.job) : changed(cluster, id, reply);
    },
  }),
  route({
    method: "POST",
    path: "/v1/jobs/:id/signal",
    summary: "Send a signal to a job's running tasks",
    access: "owner",
    params: jobParams,
    body: z.strictObject({
      signal: z.union([z.string(), z.int()]).describe("As in USR1."),
      group: z.string().optional(),
      task: z.int().min(0).optional(),
      token: z.string().max(64).optional().describe("A repeat with the same token sends nothing."),
    }),
    response: jobSchema,
    async handle({ cluster, params: { id }, principal: by, body: { signal, token = randomUUID(), ...which } }) {
      const request = { id, by, name: parseSignal(signal), token, ...which };
      return changed(cluster, id, await cluster.caller.ask(cluster.layout.jobShard(id), "job.signal", request));
    },
  }),
  route({
    method: "PATCH",
    path: "/v1/jobs/:id/containers/:container",
    summary: "Grow or shrink a running container, or make it guaranteed or opportunistic. Growing waits for room",
    access: "owner",
    params: jobParams.extend({ container: whole(1) }),
    body: z.strictObject({ resources: writtenResourcesSchema.default({}), opportunistic: z.boolean().optional() }),
    response: jobSchema,
    async handle({ cluster, params, principal: by, body: { resources, opportunistic } }) {
      const { id } = params;
      const request = { ...params, by, resources: parseResources(resources), opportunistic };
      return changed(cluster, id, await cluster.caller.ask(cluster.layout.jobShard(id), "job.resize", request));
    },
  }),
];
