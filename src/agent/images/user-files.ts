import type { Reader } from "./image-source.ts";
import { QUESTION_MS, runTool, ToolFailure } from "./tools.ts";

/** Runs a program that reads `path`, which a job has named, with the rights of the job's user. */
export async function lookAt(path: string, program: string[], account: Reader, signal: AbortSignal): Promise<Buffer> {
  try {
    return await runTool([...program, "--", path], { signal, account, timeoutMs: QUESTION_MS });
  } catch (error) {
    if (!(error instanceof ToolFailure)) throw error;
    if (error.message.endsWith("No such file or directory")) throw new Error(`this node has no file ${path}`);
    throw new Error(`${account?.name ?? "the agent's user"} cannot read ${path}: ${error.message.split(": ").at(-1)}`);
  }
}
