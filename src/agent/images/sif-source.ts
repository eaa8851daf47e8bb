import { chownSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { removeTree } from "../host/system.ts";
import type { ImageCache } from "./image-cache.ts";
import type { Draft, ImageSource, Reader } from "./image-source.ts";
import { NODE_PLATFORM, otherPlatform } from "./manifests.ts";
import { runTool, ToolFailure } from "./tools.ts";
import { lookAt } from "./user-files.ts";

/** After a line for the shell, a SIF's header has its magic word, its version, and a number for its architecture. */
const HEADER = /^.{32}SIF_MAGIC\0.{3}(\d\d)/s;
const HEADER_BYTES = 48;
const ARCHITECTURES: Record<string, string> = { "02": "amd64", "04": "arm64", "06": "ppc64le", "11": "s390x" };
/** As root, Apptainer would keep the image's owners and devices, and fail where root lacks any capability. */
const AS_ORDINARY_USER = ["unshare", "--map-user=65534", "--map-group=65534"];
const DIGESTS_KEPT = 1000;

/** By a file's path, size and times. Hashing gigabytes at every start would take too long. */
const knownDigests = new Map<string, string>();

/** An Apptainer image in a file of the node. It is unpacked, since mounting it would take a privilege or /dev/fuse. */
export function sifSource(path: string, account: Reader, cache: ImageCache, progress: Draft["progress"]): ImageSource {
  async function hashOf(file: string, signal: AbortSignal): Promise<string> {
    const output = await runTool(["sh", "-c", 'exec sha256sum <"$0"', file], { signal, account });
    return `sha256:${output.toString().slice(0, 64)}`;
  }

  async function presentDigest(version: string, signal: AbortSignal): Promise<string> {
    const key = `${account?.uid} ${version} ${path}`;
    if (!knownDigests.has(key)) progress("reading its image");
    const digest = knownDigests.get(key) ?? (await hashOf(path, signal));
    if (knownDigests.size >= DIGESTS_KEPT) knownDigests.clear();
    knownDigests.set(key, digest);
    return digest;
  }

  /** From a copy, so that the file cannot change between the check of its digest and its use. */
  async function unpack(digest: string, { directory, signal }: Draft): Promise<void> {
    const scratch = join(directory, "scratch");
    const copy = join(scratch, "image.sif");
    const options = { signal, account, directory };
    mkdirSync(scratch, 0o700);
    if (account) chownSync(scratch, account.uid, account.gid);
    await runTool(["cp", "--", path, copy], options);
    if ((await hashOf(copy, signal)) !== digest) {
      throw new Error("the file is no longer the one that the job's first task found; submit the job again");
    }
    const variables = ["HOME", "APPTAINER_TMPDIR", "APPTAINER_CACHEDIR"].map((name) => `${name}=${scratch}`);
    const build = ["apptainer", "--silent", "--nocolor", "build", "--sandbox", join(directory, "content/image"), copy];
    const isRoot = !account && process.getuid?.() === 0;
    await runTool([...(isRoot ? AS_ORDINARY_USER : []), "env", ...variables, ...build], options).catch((error) => {
      throw error instanceof ToolFailure
        ? new ToolFailure(
            `it is corrupt, or cannot be unpacked (${error.message.replace(/.*extract command failed: /, "")})`,
          )
        : error;
    });
    await removeTree(scratch);
  }

  return {
    async prove(pinned, signal) {
      const [header, version] = await Promise.all([
        lookAt(path, ["head", "-c", String(HEADER_BYTES)], account, signal),
        lookAt(path, ["stat", "-L", "-c", "%s %i %y %z"], account, signal).then(String),
      ]);
      checkHeader(header);
      const bytes = Number.parseInt(version, 10);
      cache.checkSize(bytes);
      const digest = pinned ?? (await presentDigest(version, signal));
      return {
        digest,
        origin: "sif",
        async fill(draft) {
          await cache.makeSpaceFor(bytes);
          await cache.watch(draft, "unpacking its image", (watched) => unpack(digest, watched));
          return { env: [], entrypoint: [], cmd: [] };
        },
      };
    },
  };
}

function checkHeader(header: Buffer): void {
  const number = HEADER.exec(header.toString("latin1"))?.[1];
  if (number === undefined) throw new Error("the file is not a SIF; make one with apptainer build");
  const architecture = ARCHITECTURES[number];
  if (architecture && `linux/${architecture}` !== NODE_PLATFORM) throw otherPlatform(`linux/${architecture}`);
}
