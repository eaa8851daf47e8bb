import { execFile } from "node:child_process";
import { createHash } from "node:crypto";
import { mkdirSync, mkdtempSync, readdirSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { HeddleError, messageOf } from "../../model/errors.ts";

export const PINNED_VERSION = "2.14.5";
/** Debian 12's. */
export const OLDEST_VERSION = "2.9.10";
const RELEASES = "https://github.com/nats-io/nats-server/releases/download";
const CONNECT_MS = 5000;
const DOWNLOAD_MS = 60_000;
/** A build takes a minute or two on an idle machine. This only guards against a hang. */
const BUILD_MS = 1_200_000;

const run = promisify(execFile);

export interface NatsServer {
  path: string;
  version: string;
}

type Progress = (message: string) => void;
/** `get` puts a nats-server somewhere in `scratch`, and returns its path. */
type Source = { name: string; get(scratch: string, version: string): Promise<string> };

const RELEASE: Source = { name: "its makers' release", get: fromRelease };
const GO: Source = { name: "go install", get: fromGo };
const DEBIAN: Source = { name: "Debian's package", get: fromDebian };
const INSTALLED = ["nats-server", "/usr/sbin/nats-server"];

function cacheDirectory(): string {
  return join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "heddle");
}

function cachedPath(version: string): string {
  return join(cacheDirectory(), `nats-server-${version}`);
}

/** HEDDLE_NATS_SERVER, or an installed one, or the newest cached one, which it gets if need be. Needs no root. */
export async function findNatsServer(progress: Progress): Promise<NatsServer> {
  const named = process.env.HEDDLE_NATS_SERVER;
  // Of whatever version could be had. The oldest one, which the tests cache, is not among these.
  const anyVersion = join(cacheDirectory(), "nats-server");
  for (const path of named ? [named] : [...INSTALLED, cachedPath(PINNED_VERSION), anyVersion]) {
    const server = await probe(path);
    if (server) return server;
  }
  if (named) throw new HeddleError("invalid", `HEDDLE_NATS_SERVER names ${named}, which does not run as a nats-server`);
  return download([RELEASE, GO, DEBIAN], PINNED_VERSION, progress, anyVersion);
}

/** That version and no other: one that is on this machine, or else one that it gets and caches. */
export async function findNatsVersion(version: string, progress: Progress): Promise<NatsServer> {
  for (const path of [cachedPath(version), process.env.HEDDLE_NATS_SERVER ?? [], INSTALLED].flat()) {
    const server = await probe(path);
    if (server?.version === version) return server;
  }
  return download(version === OLDEST_VERSION ? [RELEASE, DEBIAN, GO] : [RELEASE, GO], version, progress);
}

/** From the first source that works. Another version than the wanted one is taken only if it has a path to go to. */
async function download(
  sources: Source[],
  version: string,
  progress: Progress,
  otherVersionPath?: string,
): Promise<NatsServer> {
  mkdirSync(cacheDirectory(), { recursive: true });
  const failures: string[] = [];
  for (const { name, get } of sources) {
    progress(`getting nats-server ${version} from ${name}`);
    const scratch = mkdtempSync(join(cacheDirectory(), "getting-"));
    try {
      const server = await probe(await get(scratch, version));
      if (!server) throw new Error("it does not run here");
      const path = server.version === version ? cachedPath(version) : otherVersionPath;
      if (path === undefined) throw new Error(`it is ${server.version}`);
      renameSync(server.path, path);
      return { ...server, path };
    } catch (error) {
      failures.push(`${name}: ${messageOf(error).split("\n")[0]}`);
    } finally {
      rmSync(scratch, { recursive: true, force: true });
    }
  }
  const fix = "install it (apt install nats-server, or see nats.io), or set HEDDLE_NATS_SERVER to its path";
  throw new HeddleError("unavailable", `there is no nats-server ${version} (${failures.join("; ")})\n${fix}`);
}

async function probe(path: string): Promise<NatsServer | undefined> {
  const { stdout } = await run(path, ["--version"], { timeout: CONNECT_MS }).catch(() => ({ stdout: "" }));
  const version = /^nats-server: v?(\d+\.\d+\.\d+)/.exec(stdout)?.[1];
  return version === undefined ? undefined : { path, version };
}

async function fromRelease(scratch: string, version: string): Promise<string> {
  const name = `nats-server-v${version}-${process.platform}-${process.arch === "x64" ? "amd64" : process.arch}`;
  const fetchFile = async (file: string, timeoutMs: number): Promise<Buffer> => {
    const response = await fetch(`${RELEASES}/v${version}/${file}`, { signal: AbortSignal.timeout(timeoutMs) });
    if (!response.ok) throw new Error(`${file} answered ${response.status}`);
    return Buffer.from(await response.arrayBuffer());
  };
  const sums = (await fetchFile("SHA256SUMS", CONNECT_MS)).toString();
  const archive = await fetchFile(`${name}.tar.gz`, DOWNLOAD_MS);
  const sum = createHash("sha256").update(archive).digest("hex");
  if (!sums.split("\n").some((line) => line.startsWith(sum) && line.trimEnd().endsWith(`${name}.tar.gz`))) {
    throw new Error("its checksum does not match");
  }
  writeFileSync(join(scratch, "release.tar.gz"), archive);
  await run("tar", ["-xzf", "release.tar.gz"], { cwd: scratch });
  return join(scratch, name, "nats-server");
}

async function fromGo(scratch: string, version: string): Promise<string> {
  const module = `github.com/nats-io/nats-server/v2@v${version}`;
  const options = { cwd: scratch, env: { ...process.env, GOBIN: scratch, CGO_ENABLED: "0" } };
  // Asked first, so that a proxy that cannot be reached costs seconds and not the time allowed for the build.
  await run("go", ["list", "-m", module], { ...options, timeout: 2 * CONNECT_MS });
  await run("go", ["install", module], { ...options, timeout: BUILD_MS });
  return join(scratch, "nats-server");
}

async function fromDebian(scratch: string): Promise<string> {
  // Package lists of its own, since the system's may be missing and only root can update them.
  mkdirSync(join(scratch, "lists", "partial"), { recursive: true });
  const own = ["-o", `Dir::State::Lists=${join(scratch, "lists")}`, "-o", `Dir::Cache=${scratch}`];
  const options = { cwd: scratch, timeout: DOWNLOAD_MS };
  await run("apt-get", ["download", "nats-server"], options).catch(async () => {
    await run("apt-get", [...own, "update"], options);
    await run("apt-get", [...own, "download", "nats-server"], options);
  });
  await run("dpkg", ["-x", readdirSync(scratch).find((file) => file.endsWith(".deb")) ?? "", "."], options);
  return join(scratch, "usr", "sbin", "nats-server");
}
