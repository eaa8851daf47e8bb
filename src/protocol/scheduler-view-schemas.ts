// How the scheduler's state is shown. The types in scheduler.ts and preemption.ts, and their part of the OpenAPI
// document, follow from these schemas.
import { z } from "zod";
import { resourcesSchema, timeSchema } from "./view-fields.ts";

export const usageSchema = z.object({
  used: resourcesSchema,
  pending: resourcesSchema,
  reserved: resourcesSchema.describe("The part of `pending` for which capacity is claimed or being preempted."),
  masters: resourcesSchema.describe("The part of `used` that masters have."),
  containers: z.int(),
  pendingContainers: z.number(),
  resourceSeconds: resourcesSchema.describe("Since the present scheduler took over, like the three counts."),
  allocated: z.int(),
  released: z.int(),
  preempted: z.int(),
});

const entitledUsageSchema = usageSchema.extend({
  guaranteed: resourcesSchema,
  maximum: resourcesSchema,
  available: resourcesSchema.describe("What more it could get without taking from another queue."),
});

export const partitionUsageSchema = entitledUsageSchema.extend({
  partition: z.string(),
  masterLimit: resourcesSchema.optional().describe("In a leaf."),
});

export const userUsageSchema = usageSchema.extend({
  user: z.string(),
  partition: z.string(),
  limit: resourcesSchema,
  weight: z.number(),
});

/** Summed over all partitions and all queues below. */
export const queueUsageSchema = entitledUsageSchema.extend({
  path: z.string(),
  ideal: resourcesSchema.optional().describe("As of the last round of preemption; absent when nothing waits."),
  partitions: z.array(partitionUsageSchema),
  users: z.array(userUsageSchema).describe("In a leaf: one for each user and partition."),
});

export const freeCapacitySchema = z.object({
  partition: z.string(),
  free: resourcesSchema.describe("Of the nodes that take new work."),
  largest: z
    .array(resourcesSchema)
    .describe("What is free on the node with the most vcores, the most memory, and so on."),
});

export const victimSchema = z
  .object({
    container: z.int(),
    job: z.int(),
    user: z.string(),
    queue: z.string(),
    node: z.string(),
    resources: resourcesSchema,
    grantedAt: timeSchema,
    forJob: z.int().describe("The job that gets its resources."),
    forQueue: z.string().optional(),
    reason: z.string().optional(),
  })
  .meta({ id: "Victim" });

export const preemptionPlanSchema = z
  .object({
    policy: z.enum(["targeted", "proportional", "off"]),
    observeOnly: z.boolean(),
    graceMs: z.number(),
    counts: z.object({ victims: z.int(), warned: z.int() }).describe("The lists stop at a thousand."),
    victims: z.array(victimSchema).describe("What a round would take now. With the policy off, what targeted would."),
    warned: z.array(victimSchema).describe("What is being taken already."),
  })
  .meta({ id: "PreemptionPlan" });
