import { chmodSync, linkSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { ImageCache } from "./image-cache.ts";
import type { Draft, ImageConfig, ImageSource, Reader } from "./image-source.ts";
import { digestOf, findManifest, hasZstdLayers, readConfig, readManifest } from "./manifests.ts";
import { type RegistryAccess, Skopeo } from "./skopeo.ts";
import { unpackLayers } from "./unpack-layers.ts";

const STALL_MS = 120_000;

/**
 * An image in a registry. The proof is that the registry gives the user its manifest. The download is an entry of the
 * cache that only the agent can read, and each account that passes the proof gets its own tree unpacked from that.
 */
export function registrySource(
  access: RegistryAccess,
  account: Reader,
  cache: ImageCache,
  stallMs = STALL_MS,
): ImageSource {
  const { repository } = access.reference;
  const skopeo = new Skopeo(access);

  async function fill(digest: string, top: Buffer, draft: Draft): Promise<ImageConfig> {
    const { signal, progress } = draft;
    progress("pulling its image");
    const manifest = await findManifest(digest, async (one) => (one === digest ? top : skopeo.manifest(one, signal)));
    const config = readConfig(await skopeo.config(manifest.digest, signal), manifest);
    const bytes = manifest.layers.reduce((sum, { size }) => sum + size, 0);
    const download = await cache.get({
      key: ["download", repository, manifest.digest],
      signal,
      progress,
      async fill(own) {
        await cache.makeSpaceFor(bytes);
        const pull = (watched: Draft): Promise<void> =>
          skopeo.download(manifest, join(own.directory, "content"), watched.signal);
        const expectedBytes = hasZstdLayers(manifest) ? undefined : bytes;
        await cache.watch(own, "pulling its image", pull, { expectedBytes, stallMs });
        return config;
      },
    });
    try {
      const downloaded = readManifest(readFileSync(join(download.content, "manifest.json")));
      const link = (hex: string, path: string): void => {
        linkSync(join(download.content, hex), path);
        chmodSync(path, 0o644);
      };
      await cache.watch(draft, "unpacking its image", (watched) => unpackLayers(downloaded, link, watched, account));
    } finally {
      download.release();
    }
    return config;
  }

  return {
    async prove(pinned, signal) {
      const wanted = pinned ?? access.reference.digest;
      const top = await skopeo.manifest(wanted, signal);
      const digest = wanted ?? digestOf(top);
      return { digest, origin: repository, fill: (draft) => fill(digest, top, draft) };
    },
  };
}
