import { z } from "zod";

/** Text of at most `longest` characters. */
function text(longest: number): z.ZodString {
  return z
    .string()
    .regex(/^[^\0]*$/, "cannot hold a NUL character")
    .max(longest, `may have at most ${longest} characters`);
}

/**
 * The fields that describe a job without changing how it runs. Each is defined here and nowhere else: the job file, the
 * API's request, `JobSpec` and the job's view all include this shape. Whoever may list jobs sees them. Keep each
 * optional, since stored jobs lack it.
 */
export const jobMetadataShape = {
  tags: z.array(text(256).min(1)).max(100).optional().describe("For finding the job again."),
  comment: text(1024).optional().describe("A note in your own words, which heddle status shows."),
};

export type JobMetadata = z.infer<z.ZodObject<typeof jobMetadataShape>>;
