import { chmodSync, chownSync, existsSync, lstatSync } from "node:fs";
import { join } from "node:path";
import { attempt, namesIn, removeTree } from "../host/system.ts";

/** A running task: its private directory, whose owner is its user, and the entries that it links to. */
export interface CacheUser {
  work: string;
  cached?: string[];
}

/**
 * Version 0.1.0 kept inputs in `cache/`, readable by anyone who knew the path. This removes that cache, but for the
 * entries that tasks still use. Each of those is closed to others as soon as the tasks that use it are one account's.
 */
export async function retireLegacyCache(disk: string, tasks: CacheUser[]): Promise<void> {
  const directory = join(disk, "cache");
  if (!existsSync(directory)) return;
  const unused: string[] = [];
  const names = namesIn(directory);
  for (const name of names) {
    const entry = join(directory, name);
    const users = tasks.filter(({ cached }) => cached?.includes(name));
    if (users.length === 0) unused.push(entry);
    attempt(() => (users.length === 0 ? chmodSync(entry, 0o700) : closeToOthers(join(entry, "content"), users)));
  }
  for (const entry of unused.length === names.length ? [directory] : unused) await removeTree(entry);
}

function closeToOthers(content: string, users: CacheUser[]): void {
  const owners = new Set(users.map(({ work }) => lstatSync(work).uid));
  // Root needs no permission.
  if (owners.size > 1) owners.delete(0);
  const [owner] = owners;
  if (owner === undefined || owners.size > 1) return;
  chownSync(content, owner, -1);
  chmodSync(content, 0o500);
}
