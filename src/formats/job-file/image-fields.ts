/** The fields that put a group's tasks into a container image, and their translation to an `ImageSpec`. */
import { z } from "zod";
import type { ImageSpec, Mount } from "../../model/image.ts";
import { fields, withoutNul } from "../text/schema.ts";
import { formatImage, parseImage, parseMount } from "../values/image.ts";
import { field, refuse } from "./field-errors.ts";

const text = withoutNul.min(1).max(4096);
const secret = z.string().min(1).max(65_536);

export const imageFields = {
  image: text.optional().describe("A container image: [REGISTRY/]NAME[:TAG], oci:DIRECTORY[:TAG] or FILE.sif."),
  mounts: z.array(text).max(100).optional().describe("Paths of the node in the image, each as SOURCE:TARGET[:ro]."),
};

export const registryCredentialsSchema = z
  .record(text, z.union([fields({ username: secret, password: secret }), fields({ identityToken: secret })]))
  .describe("For private images, by registry or repository. The heddle command fills it in. It is never shown.");

interface WrittenImage {
  image?: string;
  mounts?: string[];
  env?: object;
}

/** `inherited` names the job's variables that come from its submitter's shell. */
export function toImageSpec({ image, mounts, env = {} }: WrittenImage, inherited?: string[]): ImageSpec | undefined {
  const reference = field("image", image, toReference);
  if (reference === undefined) {
    return field("mounts", mounts?.[0], () =>
      refuse("a mount needs an image; without one a task sees all of its node"),
    );
  }
  return {
    reference,
    mounts: field("mounts", mounts, toMounts),
    inheritedEnv: inherited?.filter((name) => !Object.hasOwn(env, name)),
  };
}

function toReference(written: string): string {
  const reference = parseImage(written);
  if (reference.kind !== "registry") checkAbsolute(reference.path);
  return formatImage(reference);
}

function toMounts(written: string[]): Mount[] {
  const mounts = written.map(parseMount);
  for (const [at, { source, target }] of mounts.entries()) {
    checkAbsolute(source);
    if (mounts.findIndex((other) => other.target === target) < at) refuse(`two of them have the target ${target}`);
  }
  return mounts;
}

function checkAbsolute(path: string): void {
  if (!path.startsWith("/")) refuse(`give ${path} as an absolute path`);
}
