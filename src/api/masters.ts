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
import { FINAL_STATUSES } from "../protocol/masters.ts";

// What a master sends over HTTP.

const attempt = z.int().min(1).optional().describe("HEDDLE_ATTEMPT. The calls of an attempt that is over are refused.");
const trackingUrl = z
  .url({ protocol: /^https?$/ })
  .max(2048)
  .optional();
const nodes = z.array(z.string().max(256)).max(10_000).optional();

export const registerSchema = z.strictObject({
  attempt,
  host: z.string().max(256).optional(),
  port: z.int().min(0).max(65_535).optional(),
  trackingUrl,
});

const askSchema = z.strictObject({
  key: z.string().min(1).max(256).describe("It replaces the ask with the same key."),
  count: z
    .int()
    .min(0)
    .max(MOST_TASKS)
    .describe("How many more containers, beyond those that the master has heard of."),
  resources: writtenResourcesSchema.optional(),
  rank: z.int32().optional().describe("Among the job's asks, a smaller one is served first."),
  ...placementFields,
});

export const allocateSchema = z.strictObject({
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

export const launchSchema = z.strictObject({
  attempt,
  command: commandSchema,
  env: environmentSchema.optional().describe("Laid over the job's environment."),
  directory: withoutNul.optional(),
  files: z.array(inputFileSchema).max(1000).optional(),
});

export const finishSchema = z.strictObject({
  attempt,
  status: z.enum(FINAL_STATUSES),
  diagnostics: z.string().optional(),
  trackingUrl,
});

export type Registration = z.infer<typeof registerSchema>;
export type WrittenAsk = z.infer<typeof askSchema>;
export type AllocateBody = z.infer<typeof allocateSchema>;
export type WrittenLaunch = z.infer<typeof launchSchema>;
