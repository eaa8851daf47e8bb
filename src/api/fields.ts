import { z } from "zod";
import { LARGEST_JOB_ID } from "../model/ids.ts";

export const errorSchema = z.object({ error: z.object({ code: z.string(), message: z.string() }) });
export const resourcesSchema = z.record(z.string(), z.number()).describe("Amounts by name; memory is in MiB.");
export const timeSchema = z.number().describe("Milliseconds since 1970.");
export const jobParams = z.object({ id: z.coerce.number().int().min(1).max(LARGEST_JOB_ID) });

/** A whole number in a query string or a path. */
export function whole(least: number, most = Number.MAX_SAFE_INTEGER): z.ZodCoercedNumber {
  return z.coerce.number().int().min(least).max(most);
}

export const userName = z.string().regex(/^[^\p{Cc}\s]{1,128}$/u, "a name is up to 128 characters, without spaces");
