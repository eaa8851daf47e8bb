import { z } from "zod";
import { resourcesSchema } from "./fields.ts";

const usage = {
  used: resourcesSchema,
  pending: resourcesSchema,
  reserved: resourcesSchema.describe("The part of what is pending for which nodes are held."),
  masters: resourcesSchema,
  containers: z.int(),
  pendingContainers: z.number(),
  resourceSeconds: resourcesSchema.describe("Since the present scheduler took over, like the three counts."),
  allocated: z.int(),
  released: z.int(),
  preempted: z.int(),
};

const entitled = {
  ...usage,
  guaranteed: resourcesSchema,
  maximum: resourcesSchema,
  available: resourcesSchema.describe("What more it could get without taking from another queue."),
};

/** The fields of a queue that come from the scheduler. */
export const queueUsageFields = {
  ...entitled,
  ideal: resourcesSchema.optional(),
  partitions: z.array(z.object({ partition: z.string(), ...entitled, masterLimit: resourcesSchema.optional() })),
  users: z.array(
    z.object({ user: z.string(), partition: z.string(), ...usage, limit: resourcesSchema, weight: z.number() }),
  ),
};
