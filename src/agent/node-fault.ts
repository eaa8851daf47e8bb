import { codeOf } from "../model/errors.ts";

/** What a system call says when the machine is at fault: its disks, its directories, or its limits. */
const MACHINE_ERRORS = new Set([
  ...["ENOSPC", "EDQUOT", "EROFS", "EIO", "ESTALE"],
  ...["ENOENT", "ENOTDIR", "EACCES", "EPERM"],
  ...["EAGAIN", "ENOMEM", "EMFILE", "ENFILE"],
]);

/** This node could not start a task, and another might. The task is given back instead of failed. */
export class NodeFault extends Error {}

/** It passes by itself and is not this node's doing, so the node stays healthy. */
export class NoGateway extends NodeFault {}

/** For errors of the agent's own calls on its own files, where nothing that a job names is involved. */
export function isNodeFault(error: unknown): boolean {
  return error instanceof NodeFault || MACHINE_ERRORS.has(codeOf(error) ?? "");
}
