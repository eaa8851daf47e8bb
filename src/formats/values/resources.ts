import { HeddleError } from "../../model/errors.ts";
import type { Resources } from "../../model/resources.ts";
import { didYouMean } from "../text/spelling.ts";

const ALIASES = new Map([
  ["mem", "memory"],
  ["memory-mb", "memory"],
  ["memory", "memory"],
  ["cpu", "vcores"],
  ["cpus", "vcores"],
  ["vcores", "vcores"],
  ["gpu", "gpu"],
  ["gpus", "gpu"],
  ["yarn.io/gpu", "gpu"],
]);
/** Every way to write the resources that Heddle itself knows. */
export const RESOURCE_SPELLINGS: readonly string[] = [...ALIASES.keys()];
const MIB_PER_UNIT = new Map([
  ["", 1],
  ["k", 1 / 1024],
  ["m", 1],
  ["g", 1024],
  ["t", 1024 ** 2],
  ["p", 1024 ** 3],
]);
const LARGEST_AMOUNT = 2 ** 44;

export function resourceName(written: string): string {
  const name = ALIASES.get(written.toLowerCase()) ?? written;
  // Names that every object inherits would read as present in any set of resources.
  if (!/^[A-Za-z][\w./-]{0,127}$/.test(name) || name in Object.prototype) {
    throw new HeddleError("invalid", `"${written}" is not a resource name; use letters, digits, "_", "-", "." and "/"`);
  }
  return name;
}

export function parseAmount(name: string, written: string | number): number {
  const text = String(written).trim();
  const amount = name === "memory" ? parseMemoryMiB(text) : /^\d+$/.test(text) ? Number(text) : undefined;
  if (amount === undefined) {
    const form = name === "memory" ? "a size such as 512Mi or 4Gi" : "a whole number";
    const hint = name === "memory" ? "" : didYouMean(name, ["memory"]);
    throw new HeddleError("invalid", `${name}=${text} is not an amount; give ${form}${hint}`);
  }
  if (amount > LARGEST_AMOUNT) throw new HeddleError("invalid", `${name}=${text} is too large`);
  return amount;
}

function parseMemoryMiB(text: string): number | undefined {
  const match = /^(\d+(?:\.\d+)?)\s*(?:([kmgtp])i?b?)?$/i.exec(text);
  if (!match) return undefined;
  return Math.ceil(Number(match[1]) * (MIB_PER_UNIT.get((match[2] ?? "").toLowerCase()) ?? 1));
}

/** Reads `memory=4Gi,vcores=2`, or the same as a map. */
export function parseResources(written: string | Record<string, string | number>): Resources {
  const resources: Resources = {};
  for (const [key, amount] of typeof written === "string" ? splitPairs(written) : Object.entries(written)) {
    const name = resourceName(key);
    if (name in resources) throw new HeddleError("invalid", `the resource ${name} is given twice`);
    resources[name] = parseAmount(name, amount);
  }
  return resources;
}

export function splitPairs(text: string): [string, string][] {
  return text
    .split(",")
    .filter((pair) => pair.trim() !== "")
    .map((pair) => {
      const at = pair.indexOf("=");
      if (at < 0) {
        throw new HeddleError("invalid", `"${pair.trim()}" is not NAME=AMOUNT; write it like memory=4Gi,vcores=2`);
      }
      return [pair.slice(0, at).trim(), pair.slice(at + 1).trim()];
    });
}
