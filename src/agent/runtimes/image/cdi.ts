// Reads the files of the Container Device Interface, in which a vendor says what a container needs to use a device.
import { readFile } from "node:fs/promises";
import { parse } from "yaml";
import { z } from "zod";
import { messageOf } from "../../../model/errors.ts";
import { namesIn } from "../../host/system.ts";

const absolutePath = z.string().startsWith("/");

/** Hooks are left out: they are programs for an OCI runtime to run as root. */
const editsSchema = z.object({
  env: z.array(z.string()).nullish(),
  deviceNodes: z.array(z.object({ path: absolutePath, hostPath: absolutePath.optional() })).nullish(),
  mounts: z
    .array(z.object({ hostPath: z.string(), containerPath: absolutePath, options: z.array(z.string()).nullish() }))
    .nullish(),
});

const specSchema = z.object({
  kind: z.string(),
  devices: z.array(z.object({ name: z.coerce.string(), containerEdits: editsSchema.nullish() })),
  containerEdits: editsSchema.nullish(),
});

export type CdiEdits = z.infer<typeof editsSchema>;
type CdiSpec = z.infer<typeof specSchema>;

/**
 * The edits for some GPUs, each given as the names under which a file may list it, the best first. Undefined if no file
 * lists GPUs. It rejects if one of them is not listed. Later directories win.
 */
export async function cdiEditsFor(directories: string[], gpus: string[][]): Promise<CdiEdits[] | undefined> {
  const { specs, faults } = await readSpecs(directories);
  if (specs.length === 0 && faults.length === 0) return undefined;
  const listed = specs.flatMap((spec) => spec.devices.map((device) => ({ spec, device })));
  const chosen = gpus.map((names) => {
    const [match] = names.flatMap((name) => listed.findLast(({ device }) => device.name === name) ?? []);
    if (match) return match;
    throw new Error(faults[0] ?? `its CDI files list no GPU ${names[0]}; make them anew with nvidia-ctk cdi generate`);
  });
  const common = [...new Set(chosen.map(({ spec }) => spec))];
  return [...common, ...chosen.map(({ device }) => device)].flatMap(({ containerEdits }) => containerEdits ?? []);
}

/** A faulty file matters only if it may be about GPUs, and no other lists the one that is wanted. */
async function readSpecs(directories: string[]): Promise<{ specs: CdiSpec[]; faults: string[] }> {
  const paths = directories.flatMap((directory) =>
    namesIn(directory)
      .filter((name) => /\.(json|yaml)$/.test(name))
      .sort()
      .map((name) => `${directory}/${name}`),
  );
  const specs: CdiSpec[] = [];
  const faults: string[] = [];
  for (const path of paths) {
    try {
      const text = await readFile(path, "utf8");
      const spec = text.includes("/gpu") ? specSchema.parse(parse(text)) : undefined;
      if (spec?.kind.endsWith("/gpu")) specs.push(spec);
    } catch (error) {
      const cause = error instanceof z.ZodError ? z.prettifyError(error) : messageOf(error);
      faults.push(`its CDI file ${path} cannot be read: ${cause.replaceAll(/\s+/g, " ").slice(0, 200)}`);
    }
  }
  return { specs, faults };
}
