// Decides whose fault it is that a container could not be started: its job's, which fails it, or its node's.
import { messageOf } from "../../model/errors.ts";
import type { Allocation, ContainerEnd } from "../../protocol/container.ts";
import type { Readiness } from "../health/readiness.ts";
import { isCertainNodeFault, isNodeFault, NoGateway } from "../host/node-fault.ts";
import { OutOfMemory } from "../inputs/fetcher.ts";

const CANNOT_EXECUTE = 126;

/** How a container ends whose command never ran. */
export type EarlyEnd = Omit<ContainerEnd, "at">;

export function returnedFor(message: string): EarlyEnd {
  return { reason: "returned", nodeFault: true, message };
}

/** How sure it is that the node is at fault. Either way the node is checked before the end is reported. */
export type Blame = "suspected" | "certain";

export function endOfFailure(error: unknown, { resources }: Allocation): { end: EarlyEnd; blame?: Blame } {
  const cause = (error instanceof Error && error.cause) || error;
  const message = messageOf(error);
  if (cause instanceof OutOfMemory) return { end: { reason: "memory", message, memoryLimitMiB: resources.memory } };
  if (cause instanceof NoGateway) return { end: returnedFor(message) };
  if (!isNodeFault(cause)) return { end: { reason: "unstartable", exitCode: CANNOT_EXECUTE, message } };
  const end = returnedFor(`its node could not prepare it: ${message}`);
  return { end, blame: isCertainNodeFault(cause) ? "certain" : "suspected" };
}

/** Checks the node before the cluster hears of the end, so that the task is not sent straight back to it. */
export async function review<End extends EarlyEnd>(
  end: End,
  blame: Blame,
  { job }: Allocation,
  readiness: Readiness,
): Promise<End> {
  if (blame === "certain") {
    await readiness.recheck();
    return end;
  }
  if (await readiness.mayReturn(job)) return end;
  const message = `${end.message}; this has happened to the job repeatedly, on a node that passes its checks`;
  return { ...end, reason: "unstartable", exitCode: CANNOT_EXECUTE, nodeFault: undefined, message };
}
