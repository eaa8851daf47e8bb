import { codeOf } from "../../model/errors.ts";

const SPACE_ERRORS = new Set(["ENOSPC", "EDQUOT"]);
/** What else a system call says when the machine is at fault: its disks, its directories, or its limits. */
const MACHINE_ERRORS = new Set([
  "EROFS",
  "EIO",
  "ESTALE",
  "ENOENT",
  "ENOTDIR",
  "EACCES",
  "EPERM",
  "EAGAIN",
  "ENOMEM",
  "EMFILE",
  "ENFILE",
]);

/**
 * This node could not start a task, and another might, so the task is given back instead of failed. The job may still
 * be the cause: it is blamed if that keeps happening on a node that passes its checks.
 */
export class NodeFault extends Error {}

/** A fault for which the job is never blamed, even on a node that passes its checks. */
export class CertainNodeFault extends NodeFault {}

/** It passes by itself and is not this node's doing, so the node is not even checked. */
export class NoGateway extends NodeFault {}

export function isLackOfSpace(error: unknown): boolean {
  return SPACE_ERRORS.has(codeOf(error) ?? "");
}

/** For errors of the agent's own calls on its own files, where nothing that a job names is involved. */
export function isNodeFault(error: unknown): boolean {
  return error instanceof NodeFault || isLackOfSpace(error) || MACHINE_ERRORS.has(codeOf(error) ?? "");
}

export function isCertainNodeFault(error: unknown): boolean {
  return error instanceof CertainNodeFault || isLackOfSpace(error);
}
