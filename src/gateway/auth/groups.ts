import { execFile } from "node:child_process";
import { HeddleError } from "../../model/errors.ts";

const KEEP_MS = 300_000;
/** An account that was just made should soon be seen. */
const KEEP_UNKNOWN_MS = 30_000;
const LOOKUP_TIMEOUT_MS = 10_000;
const MOST_USERS = 10_000;

const cache = new Map<string, { groups: Promise<string[]>; expiresAt: number }>();

/** A user's groups from the system's name service, the primary one first. A user that it does not know has none. */
export function groupsOf(user: string): Promise<string[]> {
  const known = cache.get(user);
  if (known && known.expiresAt > Date.now()) return known.groups;
  if (cache.size >= MOST_USERS) cache.clear();
  const entry = { groups: lookUp(user), expiresAt: Date.now() + KEEP_MS };
  cache.set(user, entry);
  entry.groups.then(
    (groups) => {
      if (groups.length === 0) entry.expiresAt = Date.now() + KEEP_UNKNOWN_MS;
    },
    () => cache.delete(user),
  );
  return entry.groups;
}

/** With those that the user's token names, which come first. */
export async function allGroupsOf({ user, groups }: { user: string; groups: string[] }): Promise<string[]> {
  return [...new Set([...groups, ...(await groupsOf(user))])];
}

function lookUp(user: string): Promise<string[]> {
  // `id` would take a number for the account that has it as its uid.
  if (/^\+?\d*$|\0/.test(user)) return Promise.resolve([]);
  return new Promise((resolve, reject) => {
    // Names are set apart by NUL, since a directory's groups may have spaces in theirs.
    execFile("id", ["-Gnz", "--", user], { timeout: LOOKUP_TIMEOUT_MS }, (error, stdout) => {
      if (error?.killed)
        reject(
          new HeddleError("unavailable", `the name service did not list the groups of ${user} in time; try again`),
        );
      else resolve(stdout.split("\0").filter((group) => group !== ""));
    });
  });
}
