// The programs that get an image. A job chooses what they read, so any of them can block for ever. Each runs in a process
// group of its own, beside a shell that waits on a pipe from the agent and kills the group when that closes: because the
// task was stopped, or because the agent has died.
import { spawn } from "node:child_process";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { codeOf } from "../../model/errors.ts";
import { type Account, runAsUser } from "../host/accounts.ts";
import { NodeFault } from "../host/node-fault.ts";
import { Interrupted } from "../inputs/shared-work.ts";

const TOOLS = { oci: ["skopeo", "umoci"], sif: ["apptainer"] };
const NOT_FOUND = 127;
const KEPT_ERROR_LENGTH = 8192;
/** The limit that registries set for a manifest. Nothing larger is read into the agent's memory. */
export const LARGEST_OUTPUT_BYTES = 4 * 2 ** 20;
/** For a look at a manifest or a file's size. */
export const QUESTION_MS = 60_000;

/** Descriptor 3 is the pipe. */
const SCRIPT = `
"$@" 3<&- &
tool=$!
{ read -r line <&3; kill -KILL 0; } >/dev/null 2>&1 &
watcher=$!
wait $tool
code=$?
kill $watcher
wait $watcher 2>/dev/null
exit $code
`;

export interface ToolOptions {
  signal: AbortSignal;
  /** Whose rights it has, if not the agent's. */
  account?: Account;
  directory?: string;
  timeoutMs?: number;
  /** An open file, which the program finds at `PASSED_FILE`. */
  file?: number;
}

export const PASSED_FILE = "/proc/self/fd/4";

/** A program ended with an error. The message is its last line of complaint. */
export class ToolFailure extends Error {}

export function missingImageTools(kind: keyof typeof TOOLS): string[] {
  const folders = (process.env.PATH ?? "").split(delimiter);
  return TOOLS[kind].filter((tool) => !folders.some((folder) => existsSync(join(folder, tool))));
}

/** Resolves with the program's output. It settles only when the program has gone, so its files can then be removed. */
export function runTool(command: string[], options: ToolOptions): Promise<Buffer> {
  const { signal, account, directory = "/", timeoutMs, file = "ignore" } = options;
  return new Promise((resolve, reject) => {
    if (signal.aborted) return reject(causeOfAbort(signal));
    const child = spawn("/bin/sh", ["-c", SCRIPT, "heddle-image", ...(account ? runAsUser(account) : []), ...command], {
      cwd: directory,
      env: environmentFor(account),
      detached: true,
      stdio: ["ignore", "pipe", "pipe", "pipe", file],
    });
    const output: Buffer[] = [];
    let outputBytes = 0;
    let errors = "";
    let ending: Error | undefined;
    const end = (cause: Error): void => {
      ending ??= cause;
      for (const stream of child.stdio ?? []) stream?.destroy();
    };
    const abort = (): void => end(causeOfAbort(signal));
    const timer = timeoutMs && setTimeout(() => end(new ToolFailure(`no answer in ${timeoutMs / 1000} s`)), timeoutMs);
    signal.addEventListener("abort", abort);
    child.stdout?.on("data", (chunk: Buffer) => {
      output.push(chunk);
      outputBytes += chunk.length;
      if (outputBytes > LARGEST_OUTPUT_BYTES) end(new ToolFailure("its description is larger than 4 MiB"));
    });
    child.stderr?.setEncoding("utf8").on("data", (text) => (errors = (errors + text).slice(-KEPT_ERROR_LENGTH)));
    child.on("exit", () => child.stdio[3]?.destroy());
    child.on("error", (error) => (ending ??= new NodeFault(`${command[0]} could not be started (${codeOf(error)})`)));
    child.on("close", (code, killer) => {
      clearTimeout(timer);
      signal.removeEventListener("abort", abort);
      if (ending) reject(ending);
      else if (code === 0) resolve(Buffer.concat(output));
      else if (code === NOT_FOUND) reject(new NodeFault(`${command[0]} is not installed`));
      else reject(new ToolFailure(lastLineOf(errors) || `${command[0]} ended with ${code ?? killer}`));
    });
  });
}

/** Aborts a program for a fault of the image or the node, where any other reason means that its task was stopped. */
export class AbortedFor {
  readonly fault: Error;

  constructor(fault: Error) {
    this.fault = fault;
  }
}

function causeOfAbort({ reason }: AbortSignal): Error {
  return reason instanceof AbortedFor ? reason.fault : new Interrupted("its task was stopped");
}

/** A user can read the environment of their own processes, and the agent's may hold a proxy's password. */
function environmentFor(account: Account | undefined): NodeJS.ProcessEnv {
  const own = Object.entries(process.env).filter(([name]) => (account ? name === "PATH" : !name.startsWith("HEDDLE_")));
  return { ...Object.fromEntries(own), LC_ALL: "C" };
}

/** Without the frame that the programs put around a message, or control characters that a registry has sent. */
function lastLineOf(errors: string): string {
  // Apptainer follows its verdict with the output of its own helpers.
  const line = /^FATAL:(.*)/m.exec(errors)?.[1] ?? errors.trim().split("\n").at(-1) ?? "";
  const message = /\bmsg="(.*)"\s*$/.exec(line)?.[1]?.replaceAll('\\"', '"') ?? line.replace(/^\s*⨯/, "");
  return message.replace(/\p{Cc}/gu, " ").trim();
}
