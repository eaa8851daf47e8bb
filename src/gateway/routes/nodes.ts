import { z } from "zod";
import { resourcesSchema, timeSchema } from "../../api/fields.ts";
import type { Principal } from "../../model/job.ts";
import { ATTRIBUTE_PATTERN, LABEL_PATTERN, type NodePatch } from "../../model/node-settings.ts";
import { parseResources } from "../../model/resources.ts";
import { NODE_STATES, type NodeContainerView, type NodeView, type StandingSettings } from "../../protocol/nodes.ts";
import type { ClusterAccess } from "../cluster/cluster-access.ts";
import { type Route, route } from "../http/route.ts";

export const liveUseSchema = z.object({ memoryMiB: z.number(), cpus: z.number() }).describe("What it uses now.");
const attributesSchema = z.record(z.string(), z.string());
const drainSchema = z.object({
  reason: z.string(),
  by: z.string(),
  since: timeSchema,
  deadline: timeSchema.optional(),
});
const nameParams = z.object({ name: z.string().min(1).max(255) });

const nodeSchema: z.ZodType<NodeView> = z.object({
  name: z.string(),
  host: z.string(),
  state: z.enum(NODE_STATES),
  reason: z.string().optional().describe("Why it takes no new work."),
  capacity: resourcesSchema,
  ceiling: resourcesSchema.optional(),
  used: resourcesSchema,
  measured: liveUseSchema.optional(),
  containers: z.int(),
  opportunistic: z.object({ queued: z.int(), running: z.int() }),
  partition: z.string(),
  rack: z.string().optional(),
  attributes: attributesSchema,
  drain: drainSchema.optional(),
  unhealthy: z.string().optional(),
  warnings: z.array(z.string()).optional(),
  isolation: z.string().optional(),
  gpus: z
    .array(
      z.object({
        id: z.string(),
        model: z.string().optional(),
        memoryMiB: z.int().optional(),
        failed: z.boolean().optional(),
      }),
    )
    .optional(),
  heardAt: timeSchema.optional(),
  version: z.string().optional().describe("Its agent's. The first release announces none."),
  capabilities: z.array(z.string()).optional().describe("It gets no task that needs another."),
  mismatch: z.string().optional().describe("How its agent differs from the manager, if it does."),
});

const containerSchema: z.ZodType<NodeContainerView> = z.object({
  id: z.int(),
  job: z.int(),
  resources: resourcesSchema,
  opportunistic: z.boolean(),
  startedAt: timeSchema.optional(),
  gpus: z.array(z.string()).optional(),
  paused: z.literal(true).optional(),
  measured: liveUseSchema.optional(),
});

const standingSchema: z.ZodType<StandingSettings> = z.object({
  scope: z.enum(["node", "host"]),
  name: z.string(),
  settings: z.object({
    partition: z.string().optional(),
    rack: z.string().optional(),
    attributes: attributesSchema.optional(),
    drain: drainSchema.optional(),
    capacity: resourcesSchema.optional(),
    evict: z.boolean().optional(),
  }),
});

const patchSchema = z
  .strictObject({
    partition: z.string().regex(LABEL_PATTERN, 'a label is letters, digits, "_" and "-"').nullable(),
    rack: z.string().min(1).max(255).nullable(),
    attributes: z.record(z.string().regex(ATTRIBUTE_PATTERN), z.string().max(255).nullable()),
    drain: z.strictObject({ reason: z.string().max(1000).default(""), withinMs: z.int().min(0).optional() }).nullable(),
    capacity: resourcesSchema.nullable(),
    evict: z.boolean().describe("With capacity: stop the containers that do not fit."),
  })
  .partial()
  .describe("What is left out stays as it is, and null takes a setting back.");

async function configure(
  { caller, layout }: ClusterAccess,
  scope: "node" | "host",
  name: string,
  written: NodePatch,
  { user }: Principal,
): Promise<{ nodes: NodeView[] }> {
  const patch = { ...written, capacity: written.capacity && parseResources(written.capacity) };
  const shards = scope === "host" ? layout.nodeShards : [layout.nodeShard(name)];
  const replies = shards.map((shard) => caller.ask(shard, "nodes.configure", { scope, name, patch, by: user }));
  return { nodes: (await Promise.all(replies)).flatMap(({ nodes }) => nodes) };
}

export const nodeRoutes: Route[] = [
  route({
    method: "GET",
    path: "/v1/nodes",
    summary: "List the nodes",
    access: "reader",
    response: z.object({ nodes: z.array(nodeSchema) }),
    handle: async ({ cluster }) => ({ nodes: await cluster.nodes() }),
  }),
  route({
    method: "GET",
    path: "/v1/nodes/:name",
    summary: "One node, and the containers on it",
    access: "reader",
    params: nameParams,
    response: z.object({ node: nodeSchema, containers: z.array(containerSchema) }),
    handle: ({ cluster, params: { name } }) => cluster.node(name),
  }),
  ...(["node", "host"] as const).map((scope) =>
    route({
      method: "PATCH",
      path: `/v1/${scope}s/:name`,
      summary: `Label, drain or resize ${scope === "node" ? "a node" : "every node of a host"}, also before it joins`,
      access: "administrator",
      params: nameParams,
      body: patchSchema,
      response: z.object({ nodes: z.array(nodeSchema) }),
      handle: ({ cluster, params: { name }, body, principal }) => configure(cluster, scope, name, body, principal),
    }),
  ),
  route({
    method: "DELETE",
    path: "/v1/nodes/:name",
    summary: "Forget a node that no longer answers. Its tasks run again elsewhere at once",
    access: "administrator",
    params: nameParams,
    response: z.object({}),
    async handle({ cluster, params: { name } }) {
      await cluster.caller.ask(cluster.layout.nodeShard(name), "nodes.remove", { name });
      return {};
    },
  }),
  route({
    method: "GET",
    path: "/v1/node-settings",
    summary: "The settings of whole hosts, and of nodes that have not joined",
    access: "reader",
    response: z.object({ standing: z.array(standingSchema) }),
    async handle({ cluster: { caller, layout } }) {
      const replies = await Promise.all(layout.nodeShards.map((shard) => caller.ask(shard, "nodes.standing", {})));
      return { standing: replies.flatMap(({ standing }) => standing) };
    },
  }),
];
