// What a job's master, a program that asks for containers itself, sends and hears.
import { z } from "zod";
import {
  commandSchema,
  environmentSchema,
  placementFields,
  writtenResourcesSchema,
} from "../formats/job-file/group-file.ts";
import { inputFileSchema } from "../formats/job-file/input-file-schema.ts";
import { withoutNul } from "../formats/text/schema.ts";
import { MOST_TASKS } from "../model/indices.ts";
import { containerSchema } from "../protocol/job-view-schemas.ts";
import { FINAL_STATUSES, MASTER_EVENTS, MASTER_KEY_HEADER, type MasterNews } from "../protocol/masters.ts";
import { schemaOf, timeSchema } from "../protocol/view-fields.ts";
import { containerParams, jobParams } from "./fields.ts";
import type { Operations } from "./operation.ts";

const attempt = z.int().min(1).optional().describe("HEDDLE_ATTEMPT. The calls of an attempt that is over are refused.");
const trackingUrl = z
  .url({ protocol: /^https?$/ })
  .max(2048)
  .optional();
const nodes = z.array(z.string().max(256)).max(10_000).optional();

const registerSchema = z.strictObject({
  attempt,
  host: z.string().max(256).optional(),
  port: z.int().min(0).max(65_535).optional(),
  trackingUrl,
});

const askSchema = z.strictObject({
  key: z.string().min(1).max(256).describe("It replaces the request with the same key."),
  count: z
    .int()
    .min(0)
    .max(MOST_TASKS)
    .describe("How many more containers, beyond those that the master has heard of."),
  resources: writtenResourcesSchema.optional(),
  rank: z.int32().optional().describe("Among the job's requests, a smaller one is served first."),
  ...placementFields,
});

const allocateSchema = z.strictObject({
  attempt,
  heard: z.int().min(0).describe("The sequence of the last reply; 0 at first. Later events come again."),
  serial: z.int().min(0).optional().describe("Rising with each call, so that a late copy changes nothing."),
  asks: z.array(askSchema).max(1000).optional(),
  release: z.array(z.int()).optional(),
  resize: z
    .array(
      z.strictObject({ container: z.int(), resources: writtenResourcesSchema, opportunistic: z.boolean().optional() }),
    )
    .optional(),
  block: nodes.describe("Nodes or hosts that it must not get."),
  unblock: nodes,
  progress: z.number().min(0).max(1).optional(),
  waitMs: z.int().min(0).max(60_000).optional().describe("Wait up to this long for an event."),
});

const launchSchema = z.strictObject({
  attempt,
  command: commandSchema,
  env: environmentSchema.optional().describe("Laid over the job's environment."),
  directory: withoutNul.optional(),
  files: z.array(inputFileSchema).max(1000).optional(),
});

const finishSchema = z.strictObject({
  attempt,
  status: z.enum(FINAL_STATUSES),
  diagnostics: z.string().optional(),
  trackingUrl,
});

const newsSchema = schemaOf<MasterNews>()(
  z.object({
    sequence: z.int().describe("The next call's `heard`."),
    events: z.array(z.object({ sequence: z.int(), kind: z.enum(MASTER_EVENTS), container: containerSchema })),
    wanted: z
      .array(z.object({ container: z.int(), attempt: z.int().optional(), deadline: timeSchema, message: z.string() }))
      .describe("Containers that will be preempted at their deadline, unless released before."),
    queue: z.string(),
    priority: z.int(),
  }),
);

export type Registration = z.infer<typeof registerSchema>;
export type WrittenAsk = z.infer<typeof askSchema>;
export type AllocateBody = z.infer<typeof allocateSchema>;
export type WrittenLaunch = z.infer<typeof launchSchema>;

export const masterOperations = {
  getMasterKey: {
    method: "POST",
    path: "/v1/jobs/:id/master/key",
    summary: `The key that an outside program needs to act as a job's master. It goes in the header ${MASTER_KEY_HEADER}`,
    access: "user",
    params: jobParams,
    response: z.object({ key: z.string() }),
  },
  registerMaster: {
    method: "POST",
    path: "/v1/jobs/:id/master/register",
    summary: "Register as the job's master, and learn of the containers that an earlier attempt left running",
    access: "master",
    params: jobParams,
    body: registerSchema,
    response: z.object({ attempt: z.int(), queue: z.string(), containers: z.array(containerSchema) }),
  },
  allocateContainers: {
    method: "POST",
    path: "/v1/jobs/:id/master/allocate",
    summary: "Request, release and resize containers, and hear of grants, ends and preemption",
    access: "master",
    params: jobParams,
    body: allocateSchema,
    response: newsSchema,
  },
  launchContainer: {
    method: "POST",
    path: "/v1/jobs/:id/master/containers/:container/launch",
    summary: "Say what runs in a granted container",
    access: "master",
    params: containerParams,
    body: launchSchema,
    response: z.object({ container: containerSchema }),
  },
  finishMaster: {
    method: "POST",
    path: "/v1/jobs/:id/master/finish",
    summary: "End the job with this outcome. Its remaining containers are stopped",
    access: "master",
    params: jobParams,
    body: finishSchema,
    response: z.object({}),
  },
} as const satisfies Operations;
