// This folder defines the answers of YARN's web services, in their JSON form. The types of the handlers and the OpenAPI
// document follow from these schemas; no answer is parsed with them. Names are YARN's, as is the choice of which
// numbers are written as text, and of which lists are left out when they are empty.
import { z } from "zod";

export const text = z.string();
export const number = z.number();
export const boolean = z.boolean();
export const empty = z.object({});

/** Several fields of one type, to be spread into an object's shape. */
export function fields<const Name extends string, Schema extends z.ZodType>(schema: Schema, ...names: Name[]) {
  return Object.fromEntries(names.map((name) => [name, schema])) as Record<Name, Schema>;
}

/** A list that is left out when it is empty. */
export function listOf<Item extends z.ZodType>(item: Item) {
  return z.array(item).optional();
}

export const remoteException = z
  .object({ exception: text, message: text, javaClassName: text })
  .meta({ id: "YarnRemoteException" });

const resourceInformation = z.object({
  attributes: empty,
  ...fields(text, "name", "resourceType", "units"),
  ...fields(number, "maximumAllocation", "minimumAllocation", "value"),
});

export const resources = z
  .object({
    memory: number,
    vCores: number,
    resourceInformations: z.object({ resourceInformation: z.array(resourceInformation) }),
  })
  .meta({ id: "YarnResources" });

/** One resource's amount, as an entry of YARN's form of a map. */
export const amountEntry = z.object({ key: text, value: text });

const partitionUsage = z.object({
  partitionName: text,
  ...fields(resources, "used", "reserved", "pending", "amUsed", "amLimit", "userAmLimit"),
});

export const usageByPartition = z
  .object({ resourceUsagesByPartition: listOf(partitionUsage) })
  .meta({ id: "YarnUsageByPartition" });

export const hadoopVersion = fields(text, "hadoopVersion", "hadoopBuildVersion", "hadoopVersionBuiltOn");
