// The node's programs from which a sandbox is made.
import { accessSync, constants } from "node:fs";
import { basename, isAbsolute } from "node:path";
import { attempt, runCommand } from "../../host/system.ts";

const COMMAND_MS = 15_000;
/** A service's PATH often lacks some of them. */
const SYSTEM_DIRECTORIES = ["/usr/local/bin", "/usr/bin", "/bin", "/usr/sbin", "/sbin"];

/** The package that has each program. */
const PACKAGES = {
  bwrap: "bubblewrap",
  unshare: "util-linux",
  nsenter: "util-linux",
  setpriv: "util-linux",
  mount: "mount",
  bash: "bash",
  env: "coreutils",
  id: "coreutils",
  mkdir: "coreutils",
  readlink: "coreutils",
  sleep: "coreutils",
  ldd: "the C library's tools",
};

export type Programs = Record<keyof typeof PACKAGES, string>;

export interface SandboxTools {
  programs: Programs;
  /** What `bash` and `env` need in order to run in an image that has another C library, or none. */
  loader: string;
  /** By the name under which the loader looks for them. */
  libraries: Record<string, string>;
}

export function findProgram(name: string): string | undefined {
  const directories = [...(process.env.PATH ?? "").split(":").filter(isAbsolute), ...SYSTEM_DIRECTORIES];
  return directories
    .map((directory) => `${directory}/${name}`)
    .find((path) => attempt(() => accessSync(path, constants.X_OK)));
}

/** Rejects with what is missing. */
export async function findSandboxTools(): Promise<SandboxTools> {
  const found = Object.entries(PACKAGES).map(([name, source]) => {
    const path = findProgram(name);
    if (path === undefined) throw new Error(`${name} is not installed; install ${source}`);
    return [name, path];
  });
  const programs = Object.fromEntries(found) as Programs;
  const { stdout, failure } = await runCommand([programs.ldd, programs.bash, programs.env], COMMAND_MS);
  const loader = /^\s+(\/\S+) \(0x/m.exec(stdout)?.[1];
  if (loader === undefined) throw new Error(`ldd ${failure ?? "names no loader"} for ${programs.bash}`);
  const libraries = Array.from(stdout.matchAll(/^\s+(\S+) => (\/\S+)/gm), ([, name = "", path]) => [
    basename(name),
    path,
  ]);
  return { programs, loader, libraries: Object.fromEntries(libraries) };
}
