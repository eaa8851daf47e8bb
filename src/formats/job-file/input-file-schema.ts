import { z } from "zod";
import { FILE_KINDS, type InputFile, isLinkName } from "../../model/input-file.ts";

const LARGEST_INLINE = 1024 * 1024;

export const digestSchema = z.string().regex(/^[0-9a-f]{64}$/, "give a SHA-256 in lower-case hex");

export const inputFileSchema: z.ZodType<InputFile, InputFile> = z.strictObject({
  link: z.string().max(1024).refine(isLinkName, 'give a relative path without ".."'),
  source: z.union([
    z.strictObject({ blob: digestSchema }),
    z.strictObject({ url: z.url().max(8192), version: z.string().max(256).optional() }),
    z.strictObject({ text: z.string().max(LARGEST_INLINE) }),
    z.strictObject({ base64: z.base64().max(LARGEST_INLINE) }),
  ]),
  kind: z.enum(FILE_KINDS).optional(),
  pattern: z.string().max(1024).optional(),
});
