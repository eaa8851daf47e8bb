// What an image's own settings mean for a task: its command, its variables and its directory. No I/O.
import { withoutStarter } from "../../../formats/job-file/script-command.ts";
import type { Launch } from "../../../protocol/container.ts";
import type { AcquiredImage } from "../../images/images.ts";

type Image = Pick<AcquiredImage, "kind" | "config">;

const DEFAULT_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
const SIF_RUNSCRIPT = "/.singularity.d/runscript";
/** In a submitter's shell they name that machine's programs and libraries, and would hide or break the image's. */
const NOT_INHERITED = new Set([
  "PATH",
  "SHELL",
  "LD_LIBRARY_PATH",
  "LD_PRELOAD",
  "PYTHONHOME",
  "VIRTUAL_ENV",
  "CONDA_PREFIX",
  "JAVA_HOME",
  "CUDA_HOME",
  "SSL_CERT_FILE",
  "SSL_CERT_DIR",
  "CURL_CA_BUNDLE",
  "REQUESTS_CA_BUNDLE",
  "NODE_EXTRA_CA_CERTS",
]);
/** They describe the user's terminal, whatever the image says. */
const ALWAYS_INHERITED = new Set(["TERM", "COLORTERM"]);

/** The weakest first: defaults, the submitter's shell, the image, the GPU driver, and what the job has set itself. */
export function imageEnvironment(
  { env, image }: Pick<Launch, "env" | "image">,
  { config }: Image,
  driver: Record<string, string> = {},
): Record<string, string> {
  const inheritedNames = new Set(image?.inheritedEnv);
  const isInherited = ([name]: [string, string]): boolean => inheritedNames.has(name) && !ALWAYS_INHERITED.has(name);
  const variables = Object.entries(env);
  return {
    PATH: DEFAULT_PATH,
    SHELL: "/bin/sh",
    TMPDIR: "/tmp",
    ...Object.fromEntries(variables.filter((variable) => isInherited(variable) && !NOT_INHERITED.has(variable[0]))),
    ...parseVariables(config.env),
    ...driver,
    ...Object.fromEntries(variables.filter((variable) => !isInherited(variable))),
  };
}

/** The variables that a SIF's scripts may change: all that the job has not set itself. */
export function overridableNames({ env, image }: Pick<Launch, "env" | "image">): string[] {
  const inherited = image?.inheritedEnv?.filter((name) => !ALWAYS_INHERITED.has(name)) ?? [];
  return [...inherited, ...["PATH", "SHELL", "TMPDIR", "HOME"].filter((name) => !Object.hasOwn(env, name))];
}

/** Each text is `NAME=VALUE`. */
export function parseVariables(texts: string[]): Record<string, string> {
  const pairs = texts.map((text) => /^([^=]+)=(.*)$/s.exec(text)?.slice(1) ?? []);
  return Object.fromEntries(pairs.filter((pair) => pair.length > 0));
}

/** As with Docker, a job's command replaces CMD and follows ENTRYPOINT. As with Apptainer, it replaces a runscript. */
export function imageCommand(command: string[], { kind, config }: Image, work: string): string[] {
  const own = withoutStarter(command, work);
  if (kind === "sif") return own.length > 0 ? own : [SIF_RUNSCRIPT];
  const whole = [...config.entrypoint, ...(own.length > 0 ? own : config.cmd)];
  if (whole.length === 0) throw new Error("its image has no ENTRYPOINT or CMD; give the job a command");
  return whole;
}

/**
 * The image's WORKDIR, where the task should start in it. An image's own command expects to, and a user's command expects
 * the user's directory. A task with input files finds them only in its private directory.
 */
export function imageDirectory(launch: Launch, { config }: Image): string | undefined {
  const { command, directory, directoryRequired, files = [] } = launch;
  if (directoryRequired) return undefined;
  const needsWorkdir = command.length === 0 || config.entrypoint.some((word) => word.startsWith("./"));
  const hasNoOther = directory === undefined && files.length === 0;
  return needsWorkdir || hasNoOther ? config.workingDir || undefined : undefined;
}
