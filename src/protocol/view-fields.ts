// What the schemas of all views share. Actors and clients import only the types that follow from those schemas, so
// that neither loads zod.
import { z } from "zod";

export const resourcesSchema = z
  .record(z.string(), z.number())
  .meta({ id: "Resources", description: "Amounts by name; memory is in MiB." });

export const timeSchema = z.number().describe("Milliseconds since 1970.");

/** With every field required, at any depth, so that comparing two types notices an optional field that one lacks. */
type Complete<T> = T extends object ? { [Key in keyof T]-?: Complete<T[Key]> } : T;
type Covering<T, Declared> = [Complete<Declared>] extends [Complete<T>] ? unknown : never;

/**
 * For a stored or scheduled type that the API shows as it is. It stops compiling when the type gains a field that
 * the schema lacks, so no field reaches clients undeclared.
 */
export function schemaOf<T>() {
  return <Schema extends z.ZodType<T>>(schema: Schema & Covering<T, z.output<Schema>>): Schema => schema;
}
