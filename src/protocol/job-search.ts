import type { JobId } from "../model/ids.ts";
import type { JobState } from "../model/job.ts";
import { isInQueue } from "../model/queue-names.ts";
import type { Resources } from "../model/resources.ts";
import type { JobView } from "./job-views.ts";

/** A job's place in a list. */
export interface JobPosition {
  submittedAt: number;
  id: JobId;
}

/** All that is given must match. */
export interface JobFilter {
  user?: string;
  /** A full path or a leaf's name. A parent's path matches all below it. */
  queue?: string;
  state?: JobState;
  /** `*` stands for any text, and then letter case does not count. */
  name?: string;
  tag?: string;
  /** Submitted at or after this, and before that. */
  since?: number;
  until?: number;
  /** Holds more than this of any one resource. */
  over?: Resources;
  /** For the next page: only the jobs that a list shows behind this one. */
  behind?: JobPosition;
}

export function newestFirst(a: JobPosition, b: JobPosition): number {
  return b.submittedAt - a.submittedAt || b.id - a.id;
}

export function matchesFilter(job: JobView, filter: JobFilter): boolean {
  const { user, queue, state, name, tag, since = 0, until = Number.POSITIVE_INFINITY, over, behind } = filter;
  return (
    (user === undefined || job.user === user) &&
    (state === undefined || job.state === state) &&
    (queue === undefined || isInQueue(job.queue, queue)) &&
    (name === undefined || matchesName(job.name, name)) &&
    (tag === undefined || job.tags?.includes(tag) === true) &&
    job.submittedAt >= since &&
    job.submittedAt < until &&
    (over === undefined || Object.entries(over).some(([resource, amount]) => (job.used?.[resource] ?? 0) > amount)) &&
    (behind === undefined || newestFirst(behind, job) < 0)
  );
}

/** By hand, since a regular expression made from a user's pattern can take exponential time. */
function matchesName(name: string, pattern: string): boolean {
  if (!pattern.includes("*")) return name === pattern;
  const text = name.toLowerCase();
  const [head = "", ...rest] = pattern.toLowerCase().split("*");
  const tail = rest.pop() ?? "";
  let from = head.length;
  for (const part of rest) {
    const at = text.indexOf(part, from);
    if (at < 0) return false;
    from = at + part.length;
  }
  return text.startsWith(head) && text.endsWith(tail) && from <= text.length - tail.length;
}
