import { execFile } from "node:child_process";
import { randomBytes } from "node:crypto";
import { chmodSync, chownSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { onTestFinished } from "vitest";
import { scratch } from "./scratch.ts";

const run = promisify(execFile);

/**
 * Two real Unix accounts, each with a private home. It needs root. They are removed when the test ends, so call this
 * before starting whatever will run as them.
 */
export async function twoAccounts() {
  const homes = scratch();
  chmodSync(homes, 0o755);
  const accounts = [];
  for (const person of ["ana", "ben"]) {
    const name = `heddle-${person}-${randomBytes(3).toString("hex")}`;
    const home = join(homes, person);
    await run("useradd", ["--user-group", "--no-create-home", "--home-dir", home, "--shell", "/bin/bash", name]);
    onTestFinished(() => run("userdel", ["--force", name]));
    const [, , uid, gid] = (await run("getent", ["passwd", name])).stdout.split(":").map(Number);
    mkdirSync(home, { mode: 0o700 });
    chownSync(home, uid, gid);
    accounts.push({ name, uid, gid, home });
  }
  return accounts;
}
