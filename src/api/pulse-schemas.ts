import { z } from "zod";
import { resourcesSchema, timeSchema } from "../protocol/view-fields.ts";

const sampleSchema = z.object({
  at: timeSchema,
  total: resourcesSchema,
  used: resourcesSchema,
  pending: resourcesSchema,
});

const recentEventSchema = z.object({
  at: timeSchema,
  job: z.int().optional(),
  node: z.string().optional(),
  text: z.string(),
});

export const pulseSchema = z
  .object({
    serial: z.int(),
    samples: z
      .array(sampleSchema)
      .describe("All that the gateway has in a stream's first pulse, then only the new one."),
    jobs: z.object({ running: z.int(), pending: z.int() }),
    containers: z.int(),
    nodes: z.object({
      count: z.int(),
      ready: z.int(),
      troubled: z.array(z.object({ name: z.string(), state: z.string(), reason: z.string().optional() })),
    }),
    events: z.array(recentEventSchema).describe("Newest first."),
  })
  .meta({ id: "Pulse", description: "The cluster at a glance, as a gateway streams it to consoles." });

export const troubleSchema = z
  .object({ message: z.string() })
  .meta({ id: "Trouble", description: "Why the gateway could not take a pulse." });
