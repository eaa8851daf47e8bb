import { randomUUID } from "node:crypto";
import { z } from "zod";
import { jobParams, whole } from "../../api/fields.ts";
import { HeddleError } from "../../model/errors.ts";
import { isFinished } from "../../model/job.ts";
import { containerSchema, jobSchema, taskSchema } from "../../protocol/job-view-schemas.ts";
import { type Route, route } from "../http/route.ts";
import { withFinalFailures } from "../jobs/failed-tasks.ts";
import { findTask, taskView } from "../jobs/tasks.ts";

const taskParams = jobParams.extend({ task: whole(0).describe("Its index, as in HEDDLE_TASK_INDEX.") });
const group = z.string().max(256).optional().describe("Needed where several groups have a task of this index.");
const token = z.string().max(64).optional().describe("A repeat with the same token changes nothing.");

// One task has routes of its own, and is never an option of the job's: an older gateway would ignore the option, and
// act on the whole job.
export const jobTaskRoutes: Route[] = [
  route({
    method: "GET",
    path: "/v1/jobs/:id/tasks/:task",
    summary: "The status of one task of a job",
    access: "reader",
    params: taskParams,
    query: z.object({ group }),
    response: taskSchema,
    async handle({ cluster, params: { id, task }, query, principal }) {
      return taskView(cluster, await findTask(cluster, id, { task, group: query.group }), principal);
    },
  }),
  route({
    method: "GET",
    path: "/v1/jobs/:id/tasks/:task/containers",
    summary: "A task's containers, one for each of its runs, in the order of their ids",
    access: "reader",
    params: taskParams,
    query: z.object({ group, from: whole(0).default(0), limit: whole(1, 10_000).default(1000) }),
    response: z.object({ containers: z.array(containerSchema) }),
    async handle({ cluster, params: { id, task }, query }) {
      const { containers } = await findTask(cluster, id, { task, group: query.group });
      return { containers: containers.filter((container) => container.id >= query.from).slice(0, query.limit) };
    },
  }),
  route({
    method: "POST",
    path: "/v1/jobs/:id/tasks/:task/cancel",
    summary: "Cancel one task. The job's other tasks go on, and one that has ended stays as it is",
    access: "owner",
    params: taskParams,
    query: z.object({ group, token }),
    response: taskSchema,
    async handle({ cluster, params: { id, task }, query, principal: by }) {
      let found = await findTask(cluster, id, { task, group: query.group });
      if (!isFinished((await taskView(cluster, found, by)).state)) {
        const choice = { task, group: found.group };
        const request = { id, by, ...choice, token: query.token ?? randomUUID() };
        await cluster.caller.ask(cluster.layout.jobShard(id), "job.cancelTask", request);
        found = await findTask(cluster, id, choice);
      }
      return taskView(cluster, found, by);
    },
  }),
  route({
    method: "POST",
    path: "/v1/jobs/:id/requeue",
    summary: "Stop a job's running tasks, or one of them, and put them back in the queue. It uses no retry",
    access: "owner",
    params: jobParams,
    body: z.strictObject({ task: z.int().min(0).optional(), group, token }).default({}),
    response: jobSchema,
    async handle({ cluster, params: { id }, body, principal: by }) {
      const request = { ...body, id, by, token: body.token ?? randomUUID() };
      const reply = await cluster.caller.ask(cluster.layout.jobShard(id), "job.requeue", request);
      const job = reply.job ?? (await cluster.job(id));
      if (!isFinished(job.state)) return withFinalFailures(cluster, job);
      const remedy = `heddle rerun ${id}${job.tasks.failed > 0 ? "" : " --all"} runs it again as a new job`;
      throw new HeddleError("conflict", `job ${id} has ended (${job.state}); ${remedy}`);
    },
  }),
];
