import { z } from "zod";
import { jobParams, timeSchema, whole } from "../../api/fields.ts";
import { allocateSchema, finishSchema, launchSchema, registerSchema, type WrittenAsk } from "../../api/masters.ts";
import { asText, toCommand, toPlacement, toTaskResources } from "../../formats/job-file/group-file.ts";
import { parseResources } from "../../model/resources.ts";
import { containerSchema } from "../../protocol/job-view-schemas.ts";
import { MASTER_EVENTS, MASTER_KEY_HEADER, type MasterAsk } from "../../protocol/masters.ts";
import { masterKeyOf } from "../auth/master-keys.ts";
import { type Route, route } from "../http/route.ts";

const containerParams = jobParams.extend({ container: whole(1) });

function toAsk(ask: WrittenAsk): MasterAsk {
  const { key, count, rank, opportunistic, resources = {} } = ask;
  return { key, count, rank, opportunistic, resources: toTaskResources(resources), placement: toPlacement(ask) };
}

export const masterRoutes: Route[] = [
  route({
    method: "POST",
    path: "/v1/jobs/:id/master/key",
    summary: `The key that an outside program needs to act as a job's master. It goes in the header ${MASTER_KEY_HEADER}`,
    access: "user",
    params: jobParams,
    response: z.object({ key: z.string() }),
    handle: ({ cluster, params: { id }, principal: by }) =>
      cluster.caller.ask(cluster.layout.jobShard(id), "job.masterKey", { id, by }),
  }),
  route({
    method: "POST",
    path: "/v1/jobs/:id/master/register",
    summary: "Register as the job's master, and learn of the containers that an earlier attempt left running",
    access: "anyone",
    forMasters: true,
    params: jobParams,
    body: registerSchema,
    response: z.object({ attempt: z.int(), queue: z.string(), containers: z.array(containerSchema) }),
    handle: async ({ cluster, params: { id }, body, request }) =>
      cluster.caller.ask(cluster.layout.jobShard(id), "master.register", { ...body, id, key: masterKeyOf(request) }),
  }),
  route({
    method: "POST",
    path: "/v1/jobs/:id/master/allocate",
    summary: "Set asks, release and resize containers, and hear of grants, ends and preemption",
    access: "anyone",
    forMasters: true,
    params: jobParams,
    body: allocateSchema,
    response: z.object({
      sequence: z.int(),
      events: z.array(z.object({ sequence: z.int(), kind: z.enum(MASTER_EVENTS), container: containerSchema })),
      wanted: z.array(z.object({ container: z.int(), deadline: timeSchema, message: z.string() })),
      queue: z.string(),
      priority: z.int(),
    }),
    async handle({ cluster, params: { id }, body, request }) {
      const key = masterKeyOf(request);
      const resize = body.resize?.map((change) => ({ ...change, resources: parseResources(change.resources) }));
      const call = { ...body, id, key, asks: body.asks?.map(toAsk), resize };
      return cluster.caller.ask(cluster.layout.jobShard(id), "master.allocate", call, { waitMs: body.waitMs });
    },
  }),
  route({
    method: "POST",
    path: "/v1/jobs/:id/master/containers/:container/launch",
    summary: "Say what runs in a granted container",
    access: "anyone",
    forMasters: true,
    params: containerParams,
    body: launchSchema,
    response: z.object({ container: containerSchema }),
    async handle({ cluster, params, body: { attempt, command, env, ...rest }, request }) {
      const key = masterKeyOf(request);
      const launch = { ...rest, command: toCommand(command), env: asText(env), inherit: true };
      return cluster.caller.ask(cluster.layout.jobShard(params.id), "master.launch", {
        ...params,
        attempt,
        key,
        launch,
      });
    },
  }),
  route({
    method: "POST",
    path: "/v1/jobs/:id/master/finish",
    summary: "End the job with this outcome. Its remaining containers are stopped",
    access: "anyone",
    forMasters: true,
    params: jobParams,
    body: finishSchema,
    response: z.object({}),
    async handle({ cluster, params: { id }, body, request }) {
      await cluster.caller.ask(cluster.layout.jobShard(id), "master.finish", {
        ...body,
        id,
        key: masterKeyOf(request),
      });
      return {};
    },
  }),
];
