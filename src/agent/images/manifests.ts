// The documents of the OCI image format, and Docker's that have the same shape. All of them are a stranger's text.
import { hash } from "node:crypto";
import { endianness } from "node:os";
import { z } from "zod";
import { describeIssues } from "../../formats/text/schema.ts";
import { DIGEST_PATTERN } from "../../model/image.ts";
import type { ImageConfig } from "./image-source.ts";

const GO_NAMES: Record<string, string> = {
  x64: "amd64",
  ia32: "386",
  ppc64: endianness() === "LE" ? "ppc64le" : "ppc64",
};
export const NODE_PLATFORM = `linux/${GO_NAMES[process.arch] ?? process.arch}`;
const DEEPEST_INDEX = 3;

const platformSchema = z.object({ os: z.string().max(64), architecture: z.string().max(64) });
const descriptorSchema = z.object({
  mediaType: z.string().max(256),
  digest: z.string().regex(DIGEST_PATTERN, "only SHA-256 digests are supported"),
  size: z.int().min(0),
  urls: z.array(z.string()).nullish(),
  platform: platformSchema.optional(),
  annotations: z.record(z.string(), z.string()).nullish(),
});
const indexSchema = z.object({ manifests: z.array(descriptorSchema).nullable() });
const manifestSchema = z.object({ config: descriptorSchema, layers: z.array(descriptorSchema).max(1000) });
const words = z.array(z.string().regex(/^[^\0]*$/)).nullish();
const word = z.string().nullish();
const configSchema = platformSchema.extend({
  config: z
    .object({ Env: words, Entrypoint: words, Cmd: words, WorkingDir: word, User: word, StopSignal: word })
    .nullish(),
});

export type Descriptor = z.infer<typeof descriptorSchema>;
/** One platform's image. */
export type Manifest = z.infer<typeof manifestSchema> & { digest: string };

export function digestOf(bytes: Buffer | string): string {
  return `sha256:${hash("sha256", bytes)}`;
}

export function hexOf(digest: string): string {
  return digest.slice("sha256:".length);
}

export function readIndex(bytes: Buffer): Descriptor[] {
  return check(indexSchema, toJson(bytes, "index"), "index").manifests ?? [];
}

/** The manifest for this node's platform, where `digest` may name an index of several. */
export async function findManifest(digest: string, read: (digest: string) => Promise<Buffer>): Promise<Manifest> {
  let wanted = digest;
  for (let depth = 0; depth <= DEEPEST_INDEX; depth++) {
    const bytes = verified(await read(wanted), wanted, "manifest");
    const document = toJson(bytes, "manifest");
    if ("fsLayers" in document)
      throw new Error("it is in Docker's retired schema 1; push it again with a current tool");
    if (!("manifests" in document))
      return { ...checkLayers(check(manifestSchema, document, "manifest")), digest: wanted };
    wanted = forThisPlatform(readIndex(bytes)).digest;
  }
  throw new Error("its indexes are nested too deeply");
}

/** Of a manifest that skopeo has written. */
export function readManifest(bytes: Buffer): Manifest {
  return { ...check(manifestSchema, toJson(bytes, "manifest"), "manifest"), digest: digestOf(bytes) };
}

/** umoci cannot unpack such layers. */
export function hasZstdLayers({ layers }: Manifest): boolean {
  return layers.some(({ mediaType }) => mediaType.endsWith("+zstd"));
}

function forThisPlatform(choices: Descriptor[]): Descriptor {
  const platforms = choices.map(({ platform }) => (platform ? nameOf(platform) : NODE_PLATFORM));
  const chosen = choices[platforms.indexOf(NODE_PLATFORM)];
  if (chosen) return chosen;
  // An index lists attestations as images for an unknown platform.
  const real = new Set(platforms.filter((platform) => platform !== "unknown/unknown"));
  throw otherPlatform([...real].slice(0, 10).join(", ") || "no platform");
}

/** Rejects an image for another platform. */
export function readConfig(bytes: Buffer, { config: descriptor }: Manifest): ImageConfig {
  const document = toJson(verified(bytes, descriptor.digest, "configuration"), "configuration");
  const { config, ...platform } = check(configSchema, document, "configuration");
  if (nameOf(platform) !== NODE_PLATFORM) throw otherPlatform(nameOf(platform));
  return {
    env: config?.Env ?? [],
    entrypoint: config?.Entrypoint ?? [],
    cmd: config?.Cmd ?? [],
    workingDir: config?.WorkingDir || undefined,
    user: config?.User || undefined,
    stopSignal: config?.StopSignal || undefined,
  };
}

export function otherPlatform(built: string): Error {
  return new Error(`it is built for ${built}, and this node's architecture is ${NODE_PLATFORM}; build it for that`);
}

function nameOf({ os, architecture }: z.infer<typeof platformSchema>): string {
  return `${os}/${architecture}`;
}

function checkLayers(manifest: z.infer<typeof manifestSchema>): z.infer<typeof manifestSchema> {
  for (const { urls } of [manifest.config, ...manifest.layers]) {
    if (urls?.length) throw new Error("one of its layers is kept outside its registry, which is not supported");
  }
  const other = manifest.layers.find(({ mediaType }) => !/\.tar([+.]gzip|\+zstd)?$/.test(mediaType));
  if (other) throw new Error(`it is no container image: it has a layer of the type ${other.mediaType}`);
  return manifest;
}

function verified(bytes: Buffer, digest: string, what: string): Buffer {
  if (digestOf(bytes) === digest) return bytes;
  throw new Error(`its ${what} is corrupt: it does not have the digest ${digest}`);
}

function toJson(bytes: Buffer, what: string): object {
  try {
    return Object(JSON.parse(bytes.toString()));
  } catch {
    throw new Error(`its ${what} is corrupt: it is not JSON`);
  }
}

function check<T>(schema: z.ZodType<T>, document: object, what: string): T {
  const result = schema.safeParse(document);
  if (result.success) return result.data;
  throw new Error(`its ${what} is not that of a container image (${describeIssues(result.error)})`);
}
