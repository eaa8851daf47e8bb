import type { Reason, ReasonCode } from "../../model/reasons.ts";
import type { Dimensions, Vector } from "../../model/resource-vector.ts";
import { formatResources } from "../../model/resources.ts";
import type { Node } from "../nodes/node.ts";
import type { Partition } from "../nodes/partition.ts";

export const MOST_NAMED = 3;
export const WAIT = "wait for running tasks to end";

export function reason(code: ReasonCode, message: string, remedy: string): Reason {
  return { code, message, remedy };
}

export function forbiddenLabel(path: string, label: string): Reason {
  return reason("queue", `${path} may not use partition ${label}`, `add ${label} to its labels, or move the job`);
}

export function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

export function within({ name }: Partition): string {
  return name === "" ? "" : ` in partition ${name}`;
}

/** A node gives its reason as a state ("draining") or as a clause ("its agent does not answer"). */
function closure({ name, offer }: Node): string {
  const because = offer?.closedBecause ?? "closed";
  return because.startsWith("its ") ? `${name} is closed, as ${because}` : `${name} is ${because}`;
}

export function closures(nodes: readonly Node[]): string {
  const named = nodes.slice(0, MOST_NAMED).map(closure);
  return named.join("; ") + (nodes.length > MOST_NAMED ? `; ${nodes.length - MOST_NAMED} more are closed` : "");
}

export function describe(dimensions: Dimensions, vector: Vector): string {
  return formatResources(dimensions.resourcesOf(vector));
}
