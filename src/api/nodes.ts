import { z } from "zod";
import { ATTRIBUTE_PATTERN, LABEL_PATTERN } from "../model/node-settings.ts";
import { nodeContainerSchema, nodeSchema, standingSchema } from "../protocol/node-view-schemas.ts";
import { freeCapacitySchema } from "../protocol/scheduler-view-schemas.ts";
import { resourcesSchema } from "../protocol/view-fields.ts";
import type { Operations } from "./operation.ts";

const nameParams = z.object({ name: z.string().min(1).max(255) });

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
    response: z.object({ node: nodeSchema, containers: z.array(nodeContainerSchema) }),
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
    response: z.object({ partitions: z.array(freeCapacitySchema) }),
  },
} as const satisfies Operations;
