import type { JobAcl } from "../../../model/job.ts";

/** Hadoop's form: users, a space, groups. */
export function writeAcl({ users, groups }: JobAcl): string {
  return users.includes("*") ? "*" : `${users.join(",")} ${groups.join(",")}`;
}
