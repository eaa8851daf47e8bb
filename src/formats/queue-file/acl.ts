import type { Acl } from "../../model/queue-config.ts";

export function isOpen(acl: Acl): boolean {
  return acl.users.includes("*") || acl.groups.includes("*");
}

export function isClosed(acl: Acl): boolean {
  return acl.users.length === 0 && acl.groups.length === 0;
}

/** Whether the list has the user, or one of their groups, by name. */
export function names(acl: Acl, user: string, groups: readonly string[]): boolean {
  return acl.users.includes(user) || acl.groups.some((group) => groups.includes(group));
}

export function admits(acl: Acl, user: string, groups: readonly string[]): boolean {
  return isOpen(acl) || names(acl, user, groups);
}

export function splitList(text: string): string[] {
  return text
    .split(",")
    .map((item) => item.trim())
    .filter((item) => item !== "");
}

/**
 * Reads Hadoop's `users groups`, where a leading space means that there are no users. White space on both sides, or
 * with a line break in it, is only padding.
 */
export function parseAcl(written: string): Acl {
  const text = written.trim().replace(/\s*,\s*/g, ",");
  if (text === "*") return { users: ["*"], groups: [] };
  const [first = "", ...rest] = text.split(/\s+/);
  const before = /^\s*/.exec(written)?.[0] ?? "";
  const after = written.length - written.trimEnd().length;
  const groupsOnly = rest.length === 0 && !before.includes("\n") && before.length > after;
  return groupsOnly
    ? { users: [], groups: splitList(first) }
    : { users: splitList(first), groups: splitList(rest.join(",")) };
}
