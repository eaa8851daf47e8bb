import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, renameSync, rmSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";

/** The release that users upgrade from. */
const COMMIT = "40762d4";

const releases = join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "heddle", "releases");
export const RELEASE = join(releases, COMMIT);
export const RELEASED_MAIN = join(RELEASE, "dist/cli/main.js");

/** Builds the release from this repository's history, with its own dependencies, unless it is in the cache. */
export default function buildRelease() {
  if (existsSync(RELEASED_MAIN)) return;
  console.error(`building commit ${COMMIT}`);
  mkdirSync(releases, { recursive: true });
  const building = mkdtempSync(join(releases, "building-"));
  try {
    const sources = execFileSync("git", ["archive", COMMIT], { maxBuffer: 2 ** 28 });
    execFileSync("tar", ["-x"], { cwd: building, input: sources });
    execFileSync("npm", ["run", "-s", "ready"], { cwd: building, stdio: ["ignore", 2, 2] });
    renameSync(building, RELEASE);
  } finally {
    rmSync(building, { recursive: true, force: true });
  }
}
