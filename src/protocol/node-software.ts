/**
 * The capabilities that depend on a node's programs, which an agent announces only while they work there.
 *
 * A job that needs one must wait for such a node, not try the others in turn. So the node offers each to the scheduler
 * as an attribute, and the job's requests get a constraint on it.
 */
import type { AttributeRule, Constraint } from "../model/constraints.ts";
import { isSif } from "../model/image.ts";
import type { Program } from "../model/job.ts";

/** No attribute that an operator sets has a space in its name. */
const ATTRIBUTE_PREFIX = "has ";

export interface MissingSoftware {
  name: string;
  remedy: string;
}

const SOFTWARE = new Map<string, MissingSoftware>([
  ["image", { name: "image runtime", remedy: "install one; heddle nodes says what each node lacks" }],
  ["image-sif", { name: "image runtime for SIF files", remedy: "install one; heddle nodes says what each node lacks" }],
]);

export function softwareNeededBy({ image }: Pick<Program, "image">): string | undefined {
  if (!image) return undefined;
  return isSif(image.reference) ? "image-sif" : "image";
}

export function describeMissingSoftware(capability: string): MissingSoftware | undefined {
  return SOFTWARE.get(capability);
}

/** A node's attributes as the scheduler is to see them. */
export function withSoftware(
  attributes: Record<string, string> | undefined,
  capabilities: readonly string[] = [],
): Record<string, string> | undefined {
  const present = capabilities.filter((name) => SOFTWARE.has(name));
  if (present.length === 0) return attributes;
  return { ...attributes, ...Object.fromEntries(present.map((name) => [ATTRIBUTE_PREFIX + name, "true"])) };
}

export function softwareRule(capability: string): AttributeRule {
  return { kind: "attribute", name: ATTRIBUTE_PREFIX + capability, values: [] };
}

/** Undefined for a constraint of the user's. */
export function softwareIn(rule: Constraint): MissingSoftware | undefined {
  if (rule.kind !== "attribute" || !rule.name.startsWith(ATTRIBUTE_PREFIX)) return undefined;
  return SOFTWARE.get(rule.name.slice(ATTRIBUTE_PREFIX.length));
}
