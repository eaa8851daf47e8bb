/**
 * When a commit fails, as it does on a full disk, lmdb rejects each write with an error whose `commitError` is a second
 * promise, and rejects that one with the cause. It also rejects promises of its own, which nobody can handle.
 */

export function isFailedCommit(error: unknown): boolean {
  return error instanceof Error && "commitError" in error;
}

/** lmdb keeps the function that rejects a `commitError` on the promise itself. */
function isCommitError(promise: Promise<unknown>): boolean {
  return Object.hasOwn(promise, "reject");
}

function onUnhandled(error: unknown, promise: Promise<unknown>): void {
  if (!isFailedCommit(error) && !isCommitError(promise)) throw error;
}

/** Keeps a failed commit from ending the process. Any other unhandled rejection still does. */
export function surviveFailedCommits(): void {
  process.off("unhandledRejection", onUnhandled).on("unhandledRejection", onUnhandled);
}
