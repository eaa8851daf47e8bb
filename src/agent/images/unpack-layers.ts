// umoci unpacks an image with the rights of the task's user and no others, so whatever its layers hold, they cannot make
// a device, a file of another owner, or a file where that user could not write. It is given a layout made for the
// purpose, which has only the chosen manifest and links to its blobs.
import { chmodSync, chownSync, mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { makeDirectory } from "../host/directories.ts";
import { removeTree } from "../host/system.ts";
import type { Draft, Reader } from "./image-source.ts";
import { type Descriptor, digestOf, hasZstdLayers, hexOf, type Manifest, readManifest } from "./manifests.ts";
import { runTool, ToolFailure } from "./tools.ts";
import { lookAt } from "./user-files.ts";

const OCI = "application/vnd.oci.image";
export const TAG_ANNOTATION = "org.opencontainers.image.ref.name";
const DAMAGE =
  /(digest|size|diffid) mismatch|digest did not match|gzip: |flate: |happened during read|invalid tar header|unexpected EOF/i;

/** Makes the blob with this hex digest appear at `path`. */
export type LinkBlob = (hex: string, path: string) => void;

export async function unpackLayers(manifest: Manifest, link: LinkBlob, draft: Draft, account: Reader): Promise<void> {
  if (hasZstdLayers(manifest)) return unpackZstdLayers(manifest, link, draft, account);
  const unpack = ["umoci", "raw", "unpack", "--rootless", "--image", "layout:image", "content/image"];
  await runOnLayout(unpack, manifest, link, draft, account);
}

/** skopeo decompresses them first. It does so beneath `content`, where they count towards the draft's size. */
async function unpackZstdLayers(manifest: Manifest, link: LinkBlob, draft: Draft, account: Reader): Promise<void> {
  const plain = join(draft.directory, "content/plain");
  const copy = [
    "skopeo",
    "--insecure-policy",
    "copy",
    "--quiet",
    "--dest-decompress",
    "oci:layout:image",
    `dir:${plain}`,
  ];
  await runOnLayout(copy, manifest, link, draft, account);
  const copied = readManifest(await lookAt(join(plain, "manifest.json"), ["cat"], account, draft.signal));
  if (hasZstdLayers(copied)) throw new Error("one of its layers is corrupt (it is not in zstd, as its type says)");
  await unpackLayers(copied, (hex, path) => symlinkSync(join(plain, hex), path), draft, account);
  await removeTree(plain);
}

/** The command finds the image as `layout:image` in its directory. */
async function runOnLayout(
  command: string[],
  manifest: Manifest,
  link: LinkBlob,
  draft: Draft,
  account: Reader,
): Promise<void> {
  const { directory, signal } = draft;
  const layout = join(directory, "layout");
  writeLayout(layout, manifest, link);
  if (account) chownSync(layout, account.uid, account.gid);
  try {
    await runTool(command, { signal, account, directory });
  } catch (error) {
    if (!(error instanceof ToolFailure)) throw error;
    const what = DAMAGE.test(error.message) ? "one of its layers is corrupt" : "it could not be unpacked";
    throw new ToolFailure(`${what} (${error.message})`);
  }
  await removeTree(layout);
}

function writeLayout(layout: string, { config, layers }: Manifest, link: LinkBlob): void {
  const blobs = join(layout, "blobs/sha256");
  mkdirSync(layout, 0o700);
  makeDirectory(blobs, 0o755);
  for (const hex of new Set([config, ...layers].map(({ digest }) => hexOf(digest)))) link(hex, join(blobs, hex));
  // umoci knows only OCI's names for the media types. Docker's blobs have the same bytes.
  const retyped = ({ digest, size }: Descriptor, type: string): object => ({
    mediaType: `${OCI}.${type}`,
    digest,
    size,
  });
  const manifest = JSON.stringify({
    schemaVersion: 2,
    config: retyped(config, "config.v1+json"),
    layers: layers.map((layer) =>
      retyped(layer, ["layer.v1.tar", ...(/(gzip|zstd)$/.exec(layer.mediaType)?.slice(1) ?? [])].join("+")),
    ),
  });
  const listed = {
    mediaType: `${OCI}.manifest.v1+json`,
    digest: digestOf(manifest),
    size: manifest.length,
    annotations: { [TAG_ANNOTATION]: "image" },
  };
  writeReadable(join(blobs, hexOf(listed.digest)), manifest);
  writeReadable(join(layout, "index.json"), JSON.stringify({ schemaVersion: 2, manifests: [listed] }));
  writeReadable(join(layout, "oci-layout"), JSON.stringify({ imageLayoutVersion: "1.0.0" }));
}

/** Whatever the agent's umask. */
function writeReadable(path: string, text: string): void {
  writeFileSync(path, text);
  chmodSync(path, 0o644);
}
