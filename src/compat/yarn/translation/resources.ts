import { resourceName } from "../../../formats/values/resources.ts";
import type { Resources } from "../../../model/resources.ts";
import { RpcError } from "../rpc/exceptions.ts";
import type { Resource } from "../schemas/records.ts";

const YARN_NAMES = new Map([
  ["memory", "memory-mb"],
  ["gpu", "yarn.io/gpu"],
]);
const COUNTABLE = 0;

export function yarnResourceName(name: string): string {
  return YARN_NAMES.get(name) ?? name;
}

export function resourceType(name: string): { name: string; units: string; type: number } {
  return { name: yarnResourceName(name), units: name === "memory" ? "Mi" : "", type: COUNTABLE };
}

/**
 * A client warns of each resource type that it does not know, so types other than memory and vcores appear only if
 * above 0.
 */
export function toResource(resources: Resources = {}): Resource {
  const { memory = 0, vcores = 0, ...others } = resources;
  const named = [
    ["memory", memory],
    ["vcores", vcores],
    ...Object.entries(others).filter(([, value]) => value > 0),
  ] as const;
  return {
    memory,
    vcores: Math.min(vcores, 2 ** 31 - 1),
    amounts: named.map(([name, value]) => ({ ...resourceType(name), value })),
  };
}

export function fromResource({ memory = 0, vcores = 0, amounts = [] }: Resource = {}): Resources {
  const resources: Resources = { memory, vcores };
  for (const { name = "", value = 0 } of amounts) {
    if (value !== 0 && name !== "memory-mb" && name !== "vcores") resources[resourceName(name)] = value;
  }
  for (const [name, amount] of Object.entries(resources)) {
    if (amount < 0 || !Number.isSafeInteger(amount))
      throw new RpcError("badResourceRequest", `${name}=${amount} is not an amount`);
  }
  // YARN raises an empty request to its minimum. Without one here, such containers would be free and endless.
  return { ...resources, memory: Math.max(1, memory), vcores: Math.max(1, vcores) };
}
