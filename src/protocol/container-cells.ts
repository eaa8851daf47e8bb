import type { Resources } from "../model/resources.ts";
import type { CellReader, CellWriter } from "./cells.ts";
import type { Allocation, ContainerEnd, EndReason } from "./container.ts";

const RESOURCES = ["memory", "vcores"];
const ALLOCATION = ["id", "job", "node", "incarnation", "resources", "ask", "grantedAt"] as const;
const END = ["reason", "at", "exitCode"] as const;

export function writeResources(cells: CellWriter, resources: Resources): void {
  cells.put(resources.memory);
  cells.put(resources.vcores);
  cells.putOthers(resources, RESOURCES);
}

export function readResources(cells: CellReader): Resources {
  const resources: Resources = {};
  const memory = cells.take<number | undefined>();
  const vcores = cells.take<number | undefined>();
  if (memory !== undefined) resources.memory = memory;
  if (vcores !== undefined) resources.vcores = vcores;
  return cells.withOthers(resources);
}

export function writeAllocation(cells: CellWriter, allocation: Allocation): void {
  cells.put(allocation.id);
  cells.put(allocation.job);
  cells.share(allocation.node);
  cells.share(allocation.incarnation);
  cells.share(allocation.resources, writeResources);
  cells.put(allocation.ask);
  cells.put(allocation.grantedAt);
  cells.putOthers(allocation, ALLOCATION);
}

export function readAllocation(cells: CellReader): Allocation {
  return cells.withOthers<Allocation>({
    id: cells.take(),
    job: cells.take(),
    node: cells.takeShared(),
    incarnation: cells.takeShared(),
    resources: cells.takeShared(readResources),
    ask: cells.take(),
    grantedAt: cells.take(),
  });
}

export function writeEnd(cells: CellWriter, end: ContainerEnd | undefined): void {
  cells.share(end?.reason);
  if (!end) return;
  cells.put(end.at);
  cells.put(end.exitCode);
  cells.putOthers(end, END);
}

export function readEnd(cells: CellReader): ContainerEnd | undefined {
  const reason = cells.takeShared<EndReason | undefined>();
  if (reason === undefined) return undefined;
  return cells.withOthers<ContainerEnd>({ reason, at: cells.take(), exitCode: cells.take() });
}
