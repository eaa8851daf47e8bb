// The small structures that many of YARN's answers share.
import { z } from "zod";
import type { Resources } from "../../../model/resources.ts";
import { resourceType, yarnResourceName } from "../translation/resources.ts";
import { integer, list, optional } from "./resource.ts";

export const LARGEST_INT = 2 ** 31 - 1;

export function resourceInfo({ memory = 0, vcores = 0, ...others }: Resources = {}) {
  const resourceInformation = Object.entries({ memory, vcores, ...others }).map(([resource, value]) => ({
    attributes: {},
    maximumAllocation: Number.MAX_SAFE_INTEGER,
    minimumAllocation: 0,
    name: resourceType(resource).name,
    resourceType: "COUNTABLE",
    units: resourceType(resource).units,
    value: Math.floor(value),
  }));
  return { memory: Math.floor(memory), vCores: Math.floor(vcores), resourceInformations: { resourceInformation } };
}

/** YARN's form of a map, with amounts as text. */
export function amountEntries(resources: Resources = {}) {
  const amounts = Object.entries({ memory: 0, vcores: 0, ...resources });
  return {
    entry: amounts.map(([name, amount]) => ({ key: yarnResourceName(name), value: String(Math.floor(amount)) })),
  };
}

/** YARN leaves an empty list out. */
export function some<T>(items: T[]): T[] | undefined {
  return items.length > 0 ? items : undefined;
}

/** The largest of the resources' shares, or that of memory alone, from 0 to 100 and beyond. */
export function percentOf(part: Resources, whole: Resources, calculator: "dominant" | "memory" = "dominant"): number {
  const counted = Object.entries(whole).filter(
    ([name, all]) => all > 0 && (calculator === "dominant" || name === "memory"),
  );
  return Math.max(0, ...counted.map(([name, all]) => (100 * (part[name] ?? 0)) / all));
}

export const resourceSchema = z
  .object({
    memory: optional(integer),
    vCores: optional(integer),
    resourceInformations: optional(
      z.object({ resourceInformation: list(z.object({ name: z.string(), value: integer })) }),
    ),
  })
  .transform(({ memory, vCores, resourceInformations }) => ({
    memory,
    vcores: vCores,
    amounts: resourceInformations?.resourceInformation,
  }));

export function entries<T>(value: z.ZodType<T>) {
  const schema = z.object({ entry: optional(list(z.object({ key: z.string(), value }))) });
  return optional(schema).transform((map) => map?.entry ?? []);
}

/** A query parameter that may be repeated, and may hold a list with commas. */
export const words = optional(list(z.string())).transform((texts = []) =>
  texts.flatMap((text) => text.split(",").map((word) => word.trim())).filter(Boolean),
);

export function wordsOf<const Choices extends readonly string[]>(choices: Choices) {
  return words.pipe(z.array(z.string().toUpperCase().pipe(z.enum(choices))));
}
