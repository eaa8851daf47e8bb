import type { JobAcl } from "../../../model/job.ts";

/** Writes an access list as Hadoop does: users with commas, one space, then groups with commas. */
export function writeAcl({ users, groups }: JobAcl): string {
  return users.includes("*") ? "*" : `${users.join(",")} ${groups.join(",")}`;
}
