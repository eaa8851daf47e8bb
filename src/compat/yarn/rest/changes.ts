// The parts of an application that can be read and set one by one.

import { z } from "zod";
import { authorize } from "../../../gateway/auth/authorization.ts";
import type { ClusterAccess } from "../../../gateway/cluster/cluster-access.ts";
import { cancelJob } from "../../../gateway/jobs/cancel.ts";
import type { Route } from "../../../gateway/plugins/route.ts";
import { HeddleError } from "../../../model/errors.ts";
import { isFinished, type Principal } from "../../../model/job.ts";
import type { JobChange, JobView } from "../../../protocol/jobs.ts";
import { applicationState } from "../translation/states.ts";
import * as answers from "./answers/applications.ts";
import { timeoutInfo } from "./application-info.ts";
import { applicationParams, findJob } from "./lookup.ts";
import { CLUSTER, integer, reading, resource } from "./resource.ts";

const APPLICATION = `${CLUSTER}/apps/:application`;
const KILL_WAIT_MS = 1000;
const STATE = { path: `${APPLICATION}/state`, root: "appstate", bare: true, answer: answers.state } as const;
const QUEUE = { path: `${APPLICATION}/queue`, root: "appqueue", bare: true, answer: answers.queue } as const;
const PRIORITY = {
  path: `${APPLICATION}/priority`,
  root: "applicationpriority",
  bare: true,
  answer: answers.priority,
} as const;
const CHANGE = { method: "PUT", access: "user", params: applicationParams } as const;

const lifetime = z.string().toUpperCase().pipe(z.literal("LIFETIME"));
const timeoutSchema = z.object({
  type: lifetime,
  expiryTime: z
    .string()
    .transform(Date.parse)
    .pipe(z.number("write it as 2030-01-31T12:00:00.000+0000"))
    .refine((at) => at > Date.now(), "it has passed"),
});

function part<Answer extends object>(
  where: { path: string; root: string; bare?: true; answer: z.ZodType<Answer> },
  of: (job: JobView) => NoInfer<Answer>,
): Route {
  return reading({
    ...where,
    summary: `YARN: an application's ${where.path.slice(APPLICATION.length + 1)}`,
    params: applicationParams.extend({ type: lifetime.optional() }),
    handle: async ({ cluster, params }) => of(await findJob(cluster, params.application)),
  });
}

async function change(
  input: { cluster: ClusterAccess; principal: Principal; params: { application: string } },
  requested: JobChange,
): Promise<JobView> {
  const { cluster, principal, params } = input;
  const { id } = await findJob(cluster, params.application);
  const by = await authorize(cluster, principal, { to: "change", job: id });
  const { job } = await cluster.caller.ask(cluster.layout.jobShard(id), "job.change", { id, by, change: requested });
  if (!job) throw new HeddleError("invalid", `${params.application} has ended`);
  return job;
}

export const changeResources: Route[] = [
  part(STATE, (job) => ({ state: applicationState(job) })),
  part(QUEUE, ({ queue }) => ({ queue })),
  part(PRIORITY, ({ priority = 0 }) => ({ priority })),
  part({ path: `${APPLICATION}/timeouts`, root: "timeouts", answer: answers.timeouts }, (job) => ({
    timeout: [timeoutInfo(job)],
  })),
  part({ path: `${APPLICATION}/timeouts/:type`, root: "timeout", answer: answers.timeout }, timeoutInfo),
  resource({
    ...CHANGE,
    ...STATE,
    summary: "YARN: kill an application. The status is 202 while it is still stopping",
    otherStatus: 202,
    body: z.object({ state: z.string() }),
    async handle({ cluster, principal, params, body, request, reply }) {
      const found = await findJob(cluster, params.application);
      if (body.state === applicationState(found)) return body;
      if (body.state !== "KILLED") throw new HeddleError("invalid", "the only state that can be set is KILLED");
      await cancelJob(cluster, found.id, principal);
      const job = await cluster.job(found.id, KILL_WAIT_MS);
      if (!isFinished(job.state))
        reply.code(202).header("location", `${request.protocol}://${request.host}${request.url}`);
      return { state: applicationState(job) };
    },
  }),
  resource({
    ...CHANGE,
    ...QUEUE,
    summary: "YARN: move an application to another queue",
    body: z.object({ queue: z.string().min(1).max(256) }),
    handle: async (input) => ({ queue: (await change(input, input.body)).queue }),
  }),
  resource({
    ...CHANGE,
    ...PRIORITY,
    summary: "YARN: set an application's priority",
    body: z.object({ priority: integer }),
    handle: async (input) => ({ priority: (await change(input, input.body)).priority ?? 0 }),
  }),
  resource({
    ...CHANGE,
    path: `${APPLICATION}/timeout`,
    root: "timeout",
    answer: answers.timeout,
    summary: "YARN: set when an application's lifetime ends",
    body: z.preprocess((body) => (body as { timeout?: unknown } | undefined)?.timeout ?? body, timeoutSchema),
    handle: async (input) => timeoutInfo(await change(input, { deadline: input.body.expiryTime })),
  }),
];
