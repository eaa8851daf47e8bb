// The variables that only the node can fill in.
import { userInfo } from "node:os";
import { type Launch, PLACEHOLDERS } from "../../protocol/container.ts";
import type { Account } from "../host/accounts.ts";
import { attempt } from "../host/system.ts";
import { type GpuFacts, setGpuVariables } from "./gpu-variables.ts";

const FALLBACK_PATH = "/usr/local/bin:/usr/bin:/bin";

export interface NodeFacts extends GpuFacts {
  container: number;
  /** What a task gets where its job says nothing. */
  defaults: Record<string, string>;
  work: string;
  temporary: string;
  logDirectory?: string;
  ports?: Record<string, number>;
}

export interface CompletedLaunch extends Launch {
  /** For the job's owner, where the node has overridden what the job set. */
  notice?: string;
  /** The device of its terminal, as in /dev/pts/3. */
  terminalPath?: string;
  /** Its command is the runtime's own, which gets the start report as descriptor 4, and closes that before the job's runs. */
  keepsReport?: boolean;
}

/** What a login would set for this account, or for the agent's own. */
export function loginVariables(account?: Account): Record<string, string> {
  const { name, home, shell } = account ?? ownAccount();
  return { PATH: FALLBACK_PATH, HOME: home, USER: name, LOGNAME: name, SHELL: shell };
}

/** Changes `launch.env`: the order is this container's alone, and copying a whole environment for each task is slow. */
export function completeLaunch(launch: Launch, facts: NodeFacts): CompletedLaunch {
  const { env } = launch;
  const { work, logDirectory } = facts;
  const isCopied = hasCopiedEnvironment(launch);
  for (const name in facts.defaults) env[name] ??= facts.defaults[name] ?? "";
  env.HEDDLE_CONTAINER_ID = String(facts.container);
  env.HEDDLE_WORK_DIR = work;
  if (isCopied || env.TMPDIR === undefined) env.TMPDIR = facts.temporary;
  const notice = setGpuVariables(env, isCopied ? undefined : env.CUDA_VISIBLE_DEVICES, facts);
  const completed = notice === undefined ? launch : { ...launch, notice };
  if (logDirectory) env.HEDDLE_LOG_DIR = logDirectory;
  for (const name in facts.ports) env[name] = String(facts.ports[name]);
  if (!launch.placeholders) return completed;
  const fill = (text: string): string =>
    text
      .replaceAll(PLACEHOLDERS.workDirectory, () => work)
      .replaceAll(PLACEHOLDERS.logDirectory, () => logDirectory ?? work);
  for (const [name, value] of Object.entries(env)) env[name] = fill(value);
  return { ...completed, env, command: launch.command.map(fill) };
}

/**
 * The command of release 0.1 copies its whole environment, in which TMPDIR and CUDA_VISIBLE_DEVICES describe
 * another machine. It sends a directory, and no umask. Today's command sends a umask, and leaves those two out.
 */
function hasCopiedEnvironment({ env, umask, directory }: Launch): boolean {
  const isFromShell = "PWD" in env || "_" in env;
  return umask === undefined && (isFromShell || (directory !== undefined && "PATH" in env && "HOME" in env));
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
