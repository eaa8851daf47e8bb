import { symlinkSync } from "node:fs";
import { join } from "node:path";
import type { ImageCache } from "./image-cache.ts";
import type { ImageSource, Reader } from "./image-source.ts";
import { type Descriptor, findManifest, hexOf, readConfig, readIndex } from "./manifests.ts";
import { TAG_ANNOTATION, unpackLayers } from "./unpack-layers.ts";
import { lookAt } from "./user-files.ts";

/** An OCI layout in a directory of the node. Only programs with the user's rights open its files. */
export function layoutSource(path: string, tag: string | undefined, account: Reader, cache: ImageCache): ImageSource {
  const blobs = join(path, "blobs/sha256");
  const read = (file: string, signal: AbortSignal): Promise<Buffer> => lookAt(file, ["cat"], account, signal);
  return {
    async prove(pinned, signal) {
      const index = readIndex(await read(join(path, "index.json"), signal));
      const digest = pinned ?? tagged(index, tag).digest;
      return {
        digest,
        origin: "layout",
        async fill(draft) {
          const readBlob = (wanted: string): Promise<Buffer> => read(join(blobs, hexOf(wanted)), draft.signal);
          const manifest = await findManifest(digest, readBlob);
          const config = readConfig(await readBlob(manifest.config.digest), manifest);
          await cache.makeSpaceFor(manifest.layers.reduce((sum, { size }) => sum + size, 0));
          await cache.watch(draft, "unpacking its image", (watched) =>
            unpackLayers(manifest, (hex, link) => symlinkSync(join(blobs, hex), link), watched, account),
          );
          return config;
        },
      };
    },
  };
}

/** Without a tag: the layout's only image, or else `latest`. */
function tagged(index: Descriptor[], tag: string | undefined): Descriptor {
  const tags = index.map(({ annotations }) => annotations?.[TAG_ANNOTATION]);
  const found = tag === undefined && index.length === 1 ? index[0] : index[tags.indexOf(tag ?? "latest")];
  if (found) return found;
  const known = tags.filter(Boolean).slice(0, 10).join(", ").slice(0, 300) || "none";
  throw new Error(`the layout has no tag ${tag ?? "latest"}; its tags: ${known}`);
}
