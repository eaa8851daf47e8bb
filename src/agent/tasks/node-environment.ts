// The variables that only the node can fill in.
import { userInfo } from "node:os";
import { type Launch, PLACEHOLDERS } from "../../protocol/container.ts";
import type { Account } from "../accounts.ts";
import { attempt } from "../system.ts";

const FALLBACK_PATH = "/usr/local/bin:/usr/bin:/bin";
/** The values by which CUDA sees no GPU. */
const NO_GPUS = new Set(["", "-1"]);

export interface NodeFacts {
  container: number;
  /** What a task gets where its job says nothing. */
  defaults: Record<string, string>;
  work: string;
  temporary: string;
  logDirectory?: string;
  /** Undefined on a node that has none to give. */
  gpus?: string[];
  ports?: Record<string, number>;
}

/** What a login would set for this account, or for the agent's own. */
export function loginVariables(account?: Account): Record<string, string> {
  const { name, home, shell } = account ?? ownAccount();
  return { PATH: FALLBACK_PATH, HOME: home, USER: name, LOGNAME: name, SHELL: shell };
}

/** Changes `launch.env`: the order is this container's alone, and copying a whole environment for each task is slow. */
export function completeLaunch(launch: Launch, facts: NodeFacts): Launch {
  const { env } = launch;
  const { work, logDirectory } = facts;
  // The command leaves out what its shell says about TMPDIR and GPUs, and also these two. Where they are present, a
  // shell's whole environment was copied, as the command of version 0.1.0 does, and it describes another machine.
  const isCopiedShell = env.PWD !== undefined || env._ !== undefined;
  for (const name in facts.defaults) env[name] ??= facts.defaults[name] ?? "";
  env.HEDDLE_CONTAINER_ID = String(facts.container);
  env.HEDDLE_WORK_DIR = work;
  if (isCopiedShell || env.TMPDIR === undefined) env.TMPDIR = facts.temporary;
  env.CUDA_VISIBLE_DEVICES = visibleGpus(isCopiedShell ? undefined : env.CUDA_VISIBLE_DEVICES, facts.gpus);
  if (logDirectory) env.HEDDLE_LOG_DIR = logDirectory;
  for (const name in facts.ports) env[name] = String(facts.ports[name]);
  if (!launch.placeholders) return launch;
  const fill = (text: string): string =>
    text
      .replaceAll(PLACEHOLDERS.workDirectory, () => work)
      .replaceAll(PLACEHOLDERS.logDirectory, () => logDirectory ?? work);
  for (const [name, value] of Object.entries(env)) env[name] = fill(value);
  return { ...launch, env, command: launch.command.map(fill) };
}

/** A job may hide its own GPUs, but not choose ones that may be another task's. */
function visibleGpus(asked: string | undefined, given: string[] | undefined): string {
  if (asked === undefined) return given?.join(",") ?? "";
  if (given === undefined || NO_GPUS.has(asked)) return asked;
  throw new Error("it sets CUDA_VISIBLE_DEVICES, but its node chooses the GPUs; leave that out, and ask for gpu=N");
}

/** In a container, the agent's uid may have no account. */
function ownAccount(): Pick<Account, "name" | "home" | "shell"> {
  const own = { name: process.env.USER ?? String(process.getuid?.()), home: process.env.HOME ?? "/", shell: "/bin/sh" };
  attempt(() => {
    const { username, homedir, shell } = userInfo();
    Object.assign(own, { name: username, home: homedir, shell: shell || own.shell });
  });
  return own;
}
