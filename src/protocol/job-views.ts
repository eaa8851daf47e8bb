// The types of job-view-schemas.ts, in a file that can be imported without loading zod.
import type { z } from "zod";
import type * as schemas from "./job-view-schemas.ts";

export type JobView = z.infer<typeof schemas.jobSchema>;
export type JobEvent = z.infer<typeof schemas.jobEventSchema>;
export type JobUse = NonNullable<JobView["measured"]>;
export type MasterView = NonNullable<JobView["master"]>;
export type AttemptView = MasterView["attempts"][number];
export type AskView = z.infer<typeof schemas.askSchema>;
export type GroupView = z.infer<typeof schemas.groupSchema>;
export type TaskView = z.infer<typeof schemas.taskSchema>;
export type ContainerView = z.infer<typeof schemas.containerSchema>;
export type QueueStay = z.infer<typeof schemas.queueStaySchema>;

/** Ends a list of failed tasks that a shard has cut short. Gateways make the list whole before a client sees it. */
export const CUT_SHORT = ",...";

/** A job has a time limit only if each of its groups has one. */
export function longestLimitOf(limitsMs: (number | undefined)[]): number | undefined {
  const longest = Math.max(...limitsMs.map((ms) => ms ?? Number.POSITIVE_INFINITY));
  return Number.isFinite(longest) ? longest : undefined;
}
