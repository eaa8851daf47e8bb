import { type ChildProcess, spawn } from "node:child_process";
import { closeSync, fstatSync, openSync, readSync } from "node:fs";
import { formatDuration } from "../../model/duration.ts";
import { messageOf } from "../../model/errors.ts";
import { signal } from "../../runtime/processes.ts";
import { attempt, inheritedEnvironment, removeFile } from "../host/system.ts";

/** The command waits until its process is on record, and never runs if the agent dies before that. */
const GATE = 'read -r line && exec /bin/sh -c "$0" </dev/null';
const TAIL_BYTES = 4096;
const LONGEST_CAUSE = 300;

export interface Script {
  command: string;
  timeoutMs: number;
}

export interface ScriptRun {
  env: Record<string, string>;
  /** A free path. The output goes to a file and not a pipe, so a daemon that the script starts may keep it open. */
  outputPath: string;
  abort: AbortSignal;
  /** The command runs once this has returned. */
  started(pid: number): void;
}

/**
 * Runs an operator's shell command. Returns how it has failed, as the end of a sentence about it, and never rejects. At
 * the time-out or an abort its whole process group is killed. What it leaves behind when it exits by itself lives on.
 */
export async function runScript(script: Script, run: ScriptRun): Promise<string | undefined> {
  let output: number | undefined;
  attempt(() => (output = openSync(run.outputPath, "a+", 0o600)));
  removeFile(run.outputPath);
  try {
    const shell = spawn("/bin/sh", ["-c", GATE, script.command], {
      detached: true,
      stdio: ["pipe", output ?? "ignore", output ?? "ignore"],
      env: { ...inheritedEnvironment(), ...run.env },
    });
    const failure = await untilEnded(shell, script.timeoutMs, run);
    const cause = failure && output !== undefined && lastLineOf(output);
    return cause ? `${failure}: ${cause}` : failure;
  } catch (error) {
    return `could not be started: ${messageOf(error)}`;
  } finally {
    if (output !== undefined) closeSync(output);
  }
}

async function untilEnded(
  shell: ChildProcess,
  timeoutMs: number,
  { abort, started }: ScriptRun,
): Promise<string | undefined> {
  let timer: NodeJS.Timeout | undefined;
  const ended = new Promise<string | undefined>((resolve, reject) => {
    shell.on("error", reject);
    shell.on("exit", (code, killer) => resolve(code === 0 ? undefined : `ended with ${code ?? killer}`));
    timer = setTimeout(resolve, timeoutMs, `did not finish in ${formatDuration(timeoutMs)}`);
    abort.addEventListener("abort", () => resolve("was cancelled"));
  });
  try {
    if (shell.pid !== undefined) started(shell.pid);
    shell.stdin?.on("error", () => {}).end("\n");
    return await ended;
  } finally {
    clearTimeout(timer);
    if (shell.pid !== undefined && shell.exitCode === null) signal(-shell.pid, "SIGKILL");
  }
}

function lastLineOf(file: number): string | undefined {
  const tail = Buffer.alloc(TAIL_BYTES);
  const length = readSync(file, tail, 0, TAIL_BYTES, Math.max(0, fstatSync(file).size - TAIL_BYTES));
  return tail.toString("utf8", 0, length).trim().split("\n").at(-1)?.trim().slice(0, LONGEST_CAUSE);
}
