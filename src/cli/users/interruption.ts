import { constants } from "node:os";
import type { Client } from "../../client/client.ts";
import { note } from "../../deploy/io/notes.ts";
import { messageOf } from "../../model/errors.ts";
import type { JobId } from "../../model/ids.ts";

const SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"] as const;
/** How long to wait for the cluster to confirm that the job is cancelled. */
const CANCEL_MS = 5000;
/**
 * How long to wait after that for its tasks to end and their last output to come. They are killed after half of this
 * time.
 */
const END_MS = 10_000;

/**
 * Ties a job to this command. The first signal cancels the job, and the command goes on to show its end, for a limited
 * time. A second Ctrl-C leaves at once. However the command then ends, it dies by that signal: a shell stops its loop
 * or script only for a child that did, and not for one that exits with 130.
 */
export function cancelOnSignal(client: Client, submitted: Promise<JobId>): void {
  let isInterrupted = false;
  let unfinished = "the cluster has not answered the submission; if heddle jobs shows the job, cancel it";

  function leave(): never {
    note(unfinished);
    process.exit(1);
  }

  async function cancel(): Promise<void> {
    const deadline = setTimeout(leave, CANCEL_MS).unref();
    // A refused submission is reported by the command itself.
    const id = await submitted.catch(() => undefined);
    if (id === undefined) return;
    unfinished = `the cluster did not confirm that job ${id} is cancelled; heddle cancel ${id} tries again`;
    try {
      await client.cancel(id);
    } catch (error) {
      unfinished = `could not cancel job ${id}: ${messageOf(error)}`;
      leave();
    }
    clearTimeout(deadline);
    unfinished = `job ${id} is cancelled; heddle wait ${id} waits for its tasks to end`;
    setTimeout(leave, END_MS).unref();
  }

  function interrupt(signal: (typeof SIGNALS)[number] | "SIGPIPE"): void {
    // Only Ctrl-C is repeated on purpose. The others often come twice, to the process and to its group.
    if (isInterrupted && signal === "SIGINT") leave();
    if (isInterrupted) return;
    isInterrupted = true;
    process.once("exit", () => {
      process.exitCode = 128 + constants.signals[signal];
      if (signal !== "SIGPIPE") process.removeAllListeners(signal).kill(process.pid, signal);
    });
    void cancel();
  }

  for (const signal of SIGNALS) process.on(signal, () => interrupt(signal));
  process.stdout.removeAllListeners("error").on("error", () => interrupt("SIGPIPE"));
  // After a hang-up the terminal is gone, and a note that cannot be written must not stop the cancelling.
  process.stderr.on("error", () => {});
}
