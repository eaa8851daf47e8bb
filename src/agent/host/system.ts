import { execFile, spawn } from "node:child_process";
import { closeSync, openSync, readdirSync, readSync, rmdirSync, unlinkSync } from "node:fs";
import { codeOf } from "../../model/errors.ts";
import { signal } from "../../runtime/processes.ts";

const LARGEST_OUTPUT = 16 * 2 ** 20;
const buffer = Buffer.allocUnsafe(16_384);

export interface Outcome {
  /** Why it did not end with 0, as the end of a sentence about the command. */
  failure?: string;
  /** There is no such program. */
  missing?: boolean;
  stdout: string;
  stderr: string;
}

/** The agent's variables, without its credentials. */
export function inheritedEnvironment(): NodeJS.ProcessEnv {
  return Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^HEDDLE_(NATS|TOKEN)/.test(name)));
}

/** Never rejects. At the time-out the command's whole process group is killed. */
export function runCommand([program = "", ...args]: string[], timeoutMs: number, env = {}): Promise<Outcome> {
  return new Promise((resolve) => {
    const output = { stdout: "", stderr: "" };
    const child = spawn(program, args, {
      detached: true,
      stdio: ["ignore", "pipe", "pipe"],
      env: { ...inheritedEnvironment(), ...env },
    });
    const finish = (outcome: Partial<Outcome>): void => {
      clearTimeout(timer);
      resolve({ ...output, ...outcome });
    };
    const timer = setTimeout(() => {
      signal(-(child.pid ?? 0), "SIGKILL");
      finish({ failure: `did not finish in ${timeoutMs / 1000} s` });
    }, timeoutMs);
    for (const name of ["stdout", "stderr"] as const) {
      child[name]?.setEncoding("utf8").on("data", (text: string) => {
        if (output[name].length < LARGEST_OUTPUT) output[name] += text;
      });
    }
    child.on("error", (error) =>
      finish({ failure: `could not be started (${codeOf(error)})`, missing: codeOf(error) === "ENOENT" }),
    );
    child.on("close", (code, killer) => {
      const cause = output.stderr.trim().split("\n")[0]?.slice(0, 200);
      finish(code === 0 ? {} : { failure: `ended with ${code ?? killer}${cause ? `: ${cause}` : ""}` });
    });
  });
}

/** A short file of /proc or /sys, without the allocations of readFileSync. Empty if it cannot be read. */
export function readSmall(path: string): string {
  let file: number | undefined;
  try {
    file = openSync(path, "r");
    return buffer.toString("latin1", 0, readSync(file, buffer));
  } catch {
    return "";
  } finally {
    if (file !== undefined) closeSync(file);
  }
}

/** The number after `name` at the start of a line, or 0. */
export function fieldOf(text: string, name: string): number {
  const at = `\n${text}`.indexOf(`\n${name}`);
  return at < 0 ? 0 : Number.parseInt(text.slice(at + name.length), 10) || 0;
}

export function namesIn(directory: string): string[] {
  try {
    return readdirSync(directory);
  } catch {
    return [];
  }
}

/** For clean-ups and extras, where a failure must not stop the agent. Returns whether it worked. */
export function attempt(action: () => unknown): boolean {
  try {
    action();
    return true;
  } catch {
    return false;
  }
}

export function removeFile(path: string): void {
  attempt(() => unlinkSync(path));
}

/** With `rm`, which is off the event loop and, unlike Node's own, cannot be led astray by a swapped link. */
export async function removeTree(path: string): Promise<void> {
  if (attempt(() => rmdirSync(path))) return;
  const script = 'rm -rf -- "$0" || { chmod -R u+rwX -- "$0"; rm -rf -- "$0"; }';
  const command = process.getuid?.() === 0 ? 'exec rm -rf -- "$0"' : script;
  await new Promise((resolve) => execFile("/bin/sh", ["-c", command, path], resolve));
}

/** Runs `action` again and again, each time `intervalMs` after the last has finished. */
export function repeatEvery(intervalMs: number, action: () => unknown): () => void {
  let isCancelled = false;
  const again = async (): Promise<void> => {
    await action();
    if (!isCancelled) timer = setTimeout(again, intervalMs);
  };
  let timer = setTimeout(again, intervalMs);
  return () => {
    isCancelled = true;
    clearTimeout(timer);
  };
}
