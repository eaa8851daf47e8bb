// Whether this node can run images. Installed programs do not tell, since kernels and security modules can forbid
// what they need, so a sandbox is made for real.
import { chown, mkdir, mkdtemp } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { messageOf } from "../../../model/errors.ts";
import type { Machine } from "../../../protocol/nodes.ts";
import { switchesUsers } from "../../host/accounts.ts";
import type { Settings } from "../../host/settings.ts";
import { removeTree, runCommand } from "../../host/system.ts";
import { missingImageTools } from "../../images/images.ts";
import { createCommand, SETUP_FAULT } from "./sandbox.ts";
import { findSandboxTools, type SandboxTools } from "./sandbox-tools.ts";

const TRIAL_MS = 15_000;
/** An agent that is root tries as nobody, since root may be allowed what its users are not. */
const NOBODY = "65534";
const KINDS = [
  { kind: "oci", capability: "image", name: "OCI" },
  { kind: "sif", capability: "image-sif", name: "SIF" },
] as const;

export class ImageSupport {
  /** Defined once a sandbox has worked. */
  tools: SandboxTools | undefined;
  /** For `heddle nodes`: what runs images here, and what is missing. */
  description = "";
  private readonly settings: Settings;
  private capabilities: string[] = [];
  private fault = "";

  constructor(settings: Settings) {
    this.settings = settings;
  }

  describe(): Pick<Machine, "capabilities" | "imageRuntime"> {
    return { capabilities: this.capabilities, imageRuntime: this.description };
  }

  /** Call it again from time to time, so that a program that was installed since is found. */
  async check(): Promise<void> {
    const kinds = KINDS.map((kind) => ({ ...kind, missing: missingImageTools(kind.kind) }));
    const usable = kinds.filter(({ missing }) => missing.length === 0);
    const lacks = kinds.flatMap(({ name, missing }) =>
      missing.length > 0 ? `${name} needs ${missing.join(" and ")}` : [],
    );
    if (!this.tools && usable.length > 0) await this.findTools();
    this.capabilities = this.tools ? usable.map(({ capability }) => capability) : [];
    const runs = `${usable.map(({ name }) => name).join(" and ")} images run under bubblewrap`;
    const why = usable.length > 0 ? this.fault : lacks.join(", and ");
    this.description = this.capabilities.length > 0 ? [runs, ...lacks].join("; ") : `no image runtime: ${why}`;
  }

  private async findTools(): Promise<void> {
    try {
      const tools = await findSandboxTools();
      await trySandbox(tools, switchesUsers(this.settings));
      this.tools = tools;
    } catch (error) {
      this.fault = messageOf(error);
    }
  }
}

async function trySandbox(tools: SandboxTools, isAsNobody: boolean): Promise<void> {
  const { setpriv, env } = tools.programs;
  const work = await mkdtemp(join(tmpdir(), "heddle-image-trial-"));
  try {
    const image = join(work, "image");
    await mkdir(image);
    if (isAsNobody) for (const path of [image, work]) await chown(path, Number(NOBODY), Number(NOBODY));
    const asUser = isAsNobody ? [setpriv, `--reuid=${NOBODY}`, `--regid=${NOBODY}`, "--clear-groups", "--"] : [];
    const command = createCommand(tools, { image, work, user: { name: "nobody", home: "/" }, mounts: [] }, "");
    const { failure, stderr } = await runCommand([env, "-i", "--chdir=/", ...asUser, ...command], TRIAL_MS);
    const complaint = stderr.replace(`heddle: ${SETUP_FAULT}: `, "");
    if (failure) throw new Error(`a trial failed (${complaint.split("\n")[0] || failure})${adviceFor(complaint)}`);
  } finally {
    await removeTree(work);
  }
}

function adviceFor(complaint: string): string {
  if (/^(unshare|nsenter)|namespace|uid map/.test(complaint)) return "; allow unprivileged user namespaces";
  return complaint.startsWith("mount") ? "; overlays in user namespaces need Linux 5.11" : "";
}
