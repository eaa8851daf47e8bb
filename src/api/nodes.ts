import { z } from "zod";
import { ATTRIBUTE_PATTERN, LABEL_PATTERN } from "../model/node-settings.ts";
import { NODE_STATES, type NodeContainerView, type NodeView, type StandingSettings } from "../protocol/nodes.ts";
import { resourcesSchema, schemaOf, timeSchema } from "../protocol/view-fields.ts";
import type { Operations } from "./operation.ts";

export const liveUseSchema = z
  .object({ memoryMiB: z.number(), cpus: z.number() })
  .meta({ id: "LiveUse", description: "What it uses now." });
const attributesSchema = z.record(z.string(), z.string());
const drainSchema = z
  .object({
    reason: z.string(),
    by: z.string(),
    since: timeSchema,
    deadline: timeSchema.optional(),
  })
  .meta({ id: "Drain" });
const nameParams = z.object({ name: z.string().min(1).max(255) });

const nodeSchema = schemaOf<NodeView>()(
  z.object({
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
    yarn: z
      .object({ port: z.int(), shufflePort: z.int(), httpPort: z.int().optional() })
      .optional()
      .describe("Where it serves YARN's node protocol."),
    heardAt: timeSchema.optional(),
    version: z.string().optional().describe("Its agent's. The first release announces none."),
    capabilities: z.array(z.string()).optional().describe("It gets no task that needs another."),
    mismatch: z.string().optional().describe("How its agent differs from the manager, if it does."),
  }),
).meta({ id: "Node" });

const containerSchema = schemaOf<NodeContainerView>()(
  z.object({
    id: z.int(),
    job: z.int(),
    resources: resourcesSchema,
    opportunistic: z.boolean(),
    startedAt: timeSchema.optional(),
    gpus: z.array(z.string()).optional(),
    paused: z.literal(true).optional(),
    measured: liveUseSchema.optional(),
  }),
).meta({ id: "NodeContainer" });

const standingSchema = schemaOf<StandingSettings>()(
  z.object({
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
  }),
).meta({ id: "StandingSettings" });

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
  .meta({ id: "NodePatch", description: "What is left out stays as it is, and null takes a setting back." });

export const nodeOperations = {
  listNodes: {
    method: "GET",
    path: "/v1/nodes",
    summary: "List the nodes",
    access: "reader",
    response: z.object({ nodes: z.array(nodeSchema) }),
  },
  getNode: {
    method: "GET",
    path: "/v1/nodes/:name",
    summary: "One node, and the containers on it",
    access: "reader",
    params: nameParams,
    response: z.object({ node: nodeSchema, containers: z.array(containerSchema) }),
  },
  configureNode: {
    method: "PATCH",
    path: "/v1/nodes/:name",
    summary: "Label, drain or resize a node, also before it joins",
    access: "administrator",
    params: nameParams,
    body: patchSchema,
    response: z.object({ nodes: z.array(nodeSchema) }),
  },
  configureHost: {
    method: "PATCH",
    path: "/v1/hosts/:name",
    summary: "Label, drain or resize every node of a host, also before it joins",
    access: "administrator",
    params: nameParams,
    body: patchSchema,
    response: z.object({ nodes: z.array(nodeSchema) }),
  },
  removeNode: {
    method: "DELETE",
    path: "/v1/nodes/:name",
    summary: "Forget a node that no longer answers. Its tasks run again elsewhere at once",
    access: "administrator",
    params: nameParams,
    response: z.object({}),
  },
  listNodeSettings: {
    method: "GET",
    path: "/v1/node-settings",
    summary: "The settings of whole hosts, and of nodes that have not joined",
    access: "reader",
    response: z.object({ standing: z.array(standingSchema) }),
  },
  getFreeCapacity: {
    method: "GET",
    path: "/v1/room",
    summary: "For each partition, the free capacity and the largest tasks that fit now",
    access: "reader",
    response: z.object({
      partitions: z.array(
        z.object({ partition: z.string(), free: resourcesSchema, largest: z.array(resourcesSchema) }),
      ),
    }),
  },
} as const satisfies Operations;
