import { z } from "zod";
import { FieldError } from "../../model/errors.ts";
import { didYouMean } from "./spelling.ts";

/** Text that can be handed to the kernel as an argument, a variable or a path. */
export const withoutNul = z.string().regex(/^[^\0]*$/, "cannot hold a NUL character");

/** An object that people write by hand: an unknown field is refused, with the one that it may be a slip for. */
export function fields<Shape extends z.ZodRawShape>(shape: Shape): z.ZodObject<Shape, z.core.$strict> {
  const unknown = (key: string): string => `unknown field "${key}"${didYouMean(key, Object.keys(shape))}`;
  return z.strictObject(shape, {
    error: (issue) => (issue.code === "unrecognized_keys" ? issue.keys.slice(0, 3).map(unknown).join("; ") : undefined),
  }) as z.ZodObject<Shape, z.core.$strict>;
}

export function describeIssues(error: z.ZodError): string {
  return error.issues
    .slice(0, 3)
    .map((issue) => {
      const cause = causeOf(issue);
      return issue.path.length > 0 ? `${issue.path.join(".")}: ${cause}` : cause;
    })
    .join("; ");
}

function causeOf(issue: z.core.$ZodIssue): string {
  if (issue.code === "invalid_key") return issue.issues[0]?.message ?? issue.message;
  if (issue.code !== "invalid_union" || issue.errors.length === 0) return issue.message;
  const firsts = issue.errors.flatMap((alternative) => alternative.slice(0, 1));
  const ofRightType = firsts.find(({ code, path }) => code !== "invalid_type" || path.length > 0);
  if (ofRightType) return [...ofRightType.path, causeOf(ofRightType)].join(": ");
  return `expected ${firsts.flatMap((first) => (first.code === "invalid_type" ? first.expected : [])).join(" or ")}`;
}

export function parseWith<T>(schema: z.ZodType<T>, value: unknown): T {
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  const [first] = result.error.issues;
  const path = [...(first?.path ?? []), ...(first?.code === "unrecognized_keys" ? first.keys.slice(0, 1) : [])];
  throw new FieldError(path.map(String), describeIssues(result.error));
}
