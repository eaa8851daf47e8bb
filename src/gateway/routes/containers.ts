import { z } from "zod";
import { jobParams, whole } from "../../api/fields.ts";
import { containerSchema } from "../../protocol/job-view-schemas.ts";
import type { ContainerView } from "../../protocol/jobs.ts";
import { totalUse } from "../cluster/live-use.ts";
import { type Route, route } from "../http/route.ts";
import { liveUseSchema } from "./nodes.ts";

export const containerRoutes: Route[] = [
  route({
    method: "GET",
    path: "/v1/jobs/:id/containers",
    summary: "A job's containers, one for each run of a task, in the order of their ids",
    access: "reader",
    params: jobParams,
    query: z.object({ from: whole(0).default(0), limit: whole(1, 10_000).default(1000) }),
    response: z.object({ containers: z.array(containerSchema.and(z.object({ measured: liveUseSchema.optional() }))) }),
    async handle({ cluster, params: { id }, query: { from, limit } }) {
      const containers = await cluster.containers(id, from, limit);
      if (containers.length === 0) await cluster.job(id);
      const useOf = ({ node, id, end }: ContainerView) => (end ? undefined : cluster.liveUses.ofContainer(node, id));
      return { containers: containers.map((container) => ({ ...container, measured: useOf(container) })) };
    },
  }),
  route({
    method: "GET",
    path: "/v1/jobs/:id/use",
    summary: "What a job's running containers use now, together, as their nodes last measured it",
    access: "reader",
    params: jobParams,
    response: liveUseSchema,
    async handle({ cluster: { caller, layout, liveUses }, params: { id } }) {
      const request = { id, from: 0, limit: Number.MAX_SAFE_INTEGER };
      const { containers } = await caller.ask(layout.jobShard(id), "job.containers", request);
      return totalUse(containers.flatMap((one) => (one.end ? [] : (liveUses.ofContainer(one.node, one.id) ?? []))));
    },
  }),
];
