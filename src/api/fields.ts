import { z } from "zod";
import { LARGEST_JOB_ID } from "../model/ids.ts";

/** A whole number in a query string or a path. */
export function whole(least: number, most = Number.MAX_SAFE_INTEGER): z.ZodCoercedNumber {
  return z.coerce.number().int().min(least).max(most);
}

export const jobParams = z.object({ id: whole(1, LARGEST_JOB_ID) });
export const containerParams = jobParams.extend({ container: whole(1) });
export const userName = z.string().regex(/^[^\p{Cc}\s]{1,128}$/u, "a name is up to 128 characters, without spaces");

/** The `bytes` of a stream's message. */
export const bytesSchema = z
  .custom<Uint8Array>((value) => value instanceof Uint8Array, "expected bytes after the line of JSON")
  .describe("They follow the frame's line of JSON.");

/** The body of every refusal. */
export const refusalSchema = z
  .object({
    error: z.object({
      code: z.string(),
      message: z.string(),
      quota: z.literal(true).optional().describe("With the code `limit`: a short wait will not lift it."),
    }),
  })
  .meta({ id: "Refusal" });
