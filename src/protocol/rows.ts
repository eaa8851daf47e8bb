// What is written for every container is a row, without its fields' names: a map costs several times as much to
// encode. The last cell of a row is a map of all other fields, so a new field needs no change here.
import type { ContainerId, JobId, NodeName } from "../model/ids.ts";
import type { Resources } from "../model/resources.ts";
import type { Allocation, ContainerEnd, EndReason } from "./container.ts";

export type Others = object | null;

/** Returns a function that gives the fields of a value which its row has no cell for. */
export function othersThan<T extends object>(...cells: (keyof T & string)[]): (value: T) => Others {
  const named = new Set<string>(cells);
  return (value) => {
    let others: Partial<T> | null = null;
    for (const name in value) {
      if (value[name] === undefined || named.has(name)) continue;
      others ??= {};
      others[name] = value[name];
    }
    return others;
  };
}

export function withOthers<T extends object>(value: T, others: Others): T {
  return others === null ? value : Object.assign(value, others);
}

export type ResourcesRow = [memory: number, vcores: number] | Resources;
const otherResources = othersThan<Resources>("memory", "vcores");

export function resourcesRow(resources: Resources): ResourcesRow {
  const { memory, vcores } = resources;
  return memory === undefined || vcores === undefined || otherResources(resources) ? resources : [memory, vcores];
}

export function resourcesIn(row: ResourcesRow): Resources {
  return Array.isArray(row) ? { memory: row[0], vcores: row[1] } : row;
}

export type AllocationRow = [ContainerId, JobId, NodeName, string, ResourcesRow, number | null, number | null, Others];
const otherOfAllocation = othersThan<Allocation>("id", "job", "node", "incarnation", "resources", "ask", "grantedAt");

export function allocationRow(allocation: Allocation): AllocationRow {
  const { id, job, node, incarnation, resources, ask = null, grantedAt = null } = allocation;
  return [id, job, node, incarnation, resourcesRow(resources), ask, grantedAt, otherOfAllocation(allocation)];
}

export function allocationIn([id, job, node, incarnation, size, ask, grantedAt, others]: AllocationRow): Allocation {
  const resources = resourcesIn(size);
  return withOthers(
    { id, job, node, incarnation, resources, ask: ask ?? undefined, grantedAt: grantedAt ?? undefined },
    others,
  );
}

export type EndRow = [EndReason, at: number, exitCode: number | null, Others] | null;
const otherOfEnd = othersThan<ContainerEnd>("reason", "at", "exitCode");

export function endRow(end: ContainerEnd | undefined): EndRow {
  return end ? [end.reason, end.at, end.exitCode ?? null, otherOfEnd(end)] : null;
}

export function endIn(row: EndRow): ContainerEnd | undefined {
  if (row === null) return undefined;
  const [reason, at, exitCode, others] = row;
  return withOthers({ reason, at, exitCode: exitCode ?? undefined }, others);
}
