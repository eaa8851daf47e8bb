import { randomUUID } from "node:crypto";
import { closeSync, existsSync, openSync, unlinkSync, writeSync } from "node:fs";
import { join } from "node:path";
import type { RegistryReference } from "../../formats/values/image.ts";
import type { RegistryCredential } from "../../model/image.ts";
import { hasZstdLayers, type Manifest } from "./manifests.ts";
import { PASSED_FILE, QUESTION_MS, runTool, ToolFailure, type ToolOptions } from "./tools.ts";

const SIGNATURE_POLICY = "/etc/containers/policy.json";
const LOOPBACK = /^(localhost|127(\.\d{1,3}){3}|\[::1\])(:\d+)?$/;
/** After 1 s and after 2 s more, and only for faults of the network. */
const RETRIES = ["--retry-times", "2"];

export interface RegistryAccess {
  reference: RegistryReference;
  credential: RegistryCredential | undefined;
  insecureRegistries: string[];
  /** The agent's own, for a moment's file. */
  privateDirectory: string;
}

/** Speaks to one repository with one user's credentials, and never with those of the agent's own account. */
export class Skopeo {
  private readonly access: RegistryAccess;

  constructor(access: RegistryAccess) {
    this.access = access;
  }

  /** Without a digest, that of the reference's tag. */
  manifest(digest: string | undefined, signal: AbortSignal): Promise<Buffer> {
    return this.run(["inspect", "--raw", ...this.flags("--")], digest, [], { signal, timeoutMs: QUESTION_MS });
  }

  config(manifestDigest: string, signal: AbortSignal): Promise<Buffer> {
    const command = ["inspect", "--raw", "--config", ...this.flags("--")];
    return this.run(command, manifestDigest, [], { signal, timeoutMs: QUESTION_MS });
  }

  /** Each blob is checked against its digest, and becomes a file of that name. Layers in zstd are decompressed. */
  async download(manifest: Manifest, directory: string, signal: AbortSignal): Promise<void> {
    const policy = existsSync(SIGNATURE_POLICY) ? [] : ["--insecure-policy"];
    const decompress = hasZstdLayers(manifest) ? ["--dest-decompress"] : [];
    const command = [...policy, "copy", "--quiet", ...decompress, ...this.flags("--src-")];
    await this.run(command, manifest.digest, [`dir:${directory}`], { signal });
  }

  private flags(prefix: string): string[] {
    const { reference, credential, insecureRegistries } = this.access;
    const isInsecure = LOOPBACK.test(reference.registry) || insecureRegistries.includes(reference.registry);
    return [
      ...RETRIES,
      credential ? `${prefix}authfile=${PASSED_FILE}` : `${prefix}no-creds`,
      ...(isInsecure ? [`${prefix}tls-verify=false`] : []),
    ];
  }

  private async run(
    command: string[],
    digest: string | undefined,
    rest: string[],
    options: ToolOptions,
  ): Promise<Buffer> {
    const { repository, tag } = this.access.reference;
    const image = `docker://${repository}${digest ? `@${digest}` : `:${tag}`}`;
    const file = this.openLoginFile();
    try {
      return await runTool(["skopeo", ...command, image, ...rest], { ...options, file });
    } catch (error) {
      throw error instanceof ToolFailure ? new ToolFailure(explain(error.message, digest, this.access)) : error;
    } finally {
      if (file !== undefined) closeSync(file);
    }
  }

  /** It has no name by the time that it holds the secret, so not even a crash leaves that behind. */
  private openLoginFile(): number | undefined {
    const { reference, credential, privateDirectory } = this.access;
    if (!credential) return undefined;
    const login =
      "identityToken" in credential
        ? { auth: encoded("<token>:"), identitytoken: credential.identityToken }
        : { auth: encoded(`${credential.username}:${credential.password}`) };
    const path = join(privateDirectory, `login-${randomUUID()}`);
    const file = openSync(path, "wx", 0o600);
    try {
      unlinkSync(path);
      writeSync(file, JSON.stringify({ auths: { [reference.registry]: login } }));
      return file;
    } catch (error) {
      closeSync(file);
      throw error;
    }
  }
}

function encoded(text: string): string {
  return Buffer.from(text).toString("base64");
}

/** Others can read a job's message. A registry may repeat a login in its answer, or redirect to a signed address. */
function withoutSecrets(complaint: string, credential: RegistryCredential | undefined): string {
  const text = complaint.replace(/(https?:\/\/)(?:[^\s"/]*@)?([^\s"?]*)(?:\?[^\s"]*)?/g, "$1$2");
  if (!credential) return text;
  const secrets =
    "identityToken" in credential
      ? [credential.identityToken]
      : [encoded(`${credential.username}:${credential.password}`), credential.password];
  return secrets
    .reduce((rest, secret) => rest.replaceAll(secret, "***"), text)
    .replace(/\b(Bearer )[\w.~+/=-]+/g, "$1***");
}

/** What skopeo's complaint means for the user. */
function explain(complaint: string, digest: string | undefined, { reference, credential }: RegistryAccess): string {
  const { registry, repository, tag } = reference;
  // Without the image's name, whose words could be mistaken for a cause.
  const cause = complaint.replaceAll(repository, "").replace(/^.*reading manifest \S+ in : /, "");
  const shown = withoutSecrets(complaint, credential);
  const detail = shown.split(": ").slice(-2).join(": ").slice(0, 300);
  const login = `log in with docker login ${registry} (or podman or skopeo) and submit again`;
  const corrupt = /Digest did not match, expected (sha256:\w+)/.exec(cause)?.[1];
  if (corrupt) return `its layer ${corrupt} is corrupt: what ${registry} sent does not match that digest`;
  if (/Size mismatch|unexpected EOF/i.test(cause)) return `a layer is corrupt, or ${registry} sent only a part of it`;
  if (/blob unknown|fetching blob.*404/.test(cause)) return `${registry} lacks one of its layers; push the image again`;
  if (/manifest unknown|name unknown|not found|\b404 /i.test(cause)) {
    const what = digest ? `digest ${digest}` : `tag ${tag}`;
    return `${registry} has no ${what} in ${repository.slice(registry.length + 1)} (not found); check the name and the tag`;
  }
  if (/toomanyrequests|too many requests/i.test(cause)) return `${registry} limits its pulls; try later, or ${login}`;
  const allow = `give the agent --insecure-registry ${registry}`;
  if (/HTTP response to HTTPS client/.test(cause))
    return `${registry} speaks only plain HTTP; an operator can ${allow}`;
  if (/x509: /.test(cause)) {
    const remedy = `an operator can put its authority's in /etc/containers/certs.d/${registry}/ca.crt, or ${allow}`;
    return `${registry} has no certificate that this node trusts (${detail}); ${remedy}`;
  }
  if (/dial tcp|no answer in|timeout|connection reset/.test(cause)) return `${registry} cannot be reached (${detail})`;
  if (/unauthorized|denied|authentication required|invalid username|\b40[13] /i.test(cause)) {
    return credential
      ? `${registry} denied access with the job's credentials (unauthorized); check the image's name, or ${login}`
      : `${registry} denied access, and the job has no credentials for it (unauthorized); check the image's name, or ${login}`;
  }
  return `skopeo says: ${shown.slice(-500)}`;
}
