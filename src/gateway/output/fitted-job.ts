import type { GroupView, JobView } from "../../protocol/job-views.ts";
import { LARGEST_MESSAGE_BYTES, sizeOf } from "../../protocol/stream-packets.ts";

/** Leaves space for the rest of the message. */
const LARGEST_JOB_BYTES = LARGEST_MESSAGE_BYTES - 1000;
const LONGEST_CUT_LIST = 1000;

/**
 * The job, small enough for one message of a stream. A large array's list of failed tasks can take megabytes, so that is
 * cut first. If that is not enough, it loses what a list of jobs leaves out too, and its ACLs.
 */
export function fittedToMessage(job: JobView): JobView {
  if (sizeOf(job) <= LARGEST_JOB_BYTES) return job;
  const cut = { ...job, groups: job.groups?.map(withFirstFailures) };
  if (sizeOf(cut) <= LARGEST_JOB_BYTES) return cut;
  return { ...job, groups: undefined, events: undefined, images: undefined, acls: undefined };
}

function withFirstFailures(group: GroupView): GroupView {
  const { failed = "" } = group;
  if (failed.length <= LONGEST_CUT_LIST) return group;
  return { ...group, failed: failed.slice(0, failed.lastIndexOf(",", LONGEST_CUT_LIST)), failedIsPartial: true };
}
