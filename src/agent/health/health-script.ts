import type { Settings } from "../host/settings.ts";
import { runCommand } from "../host/system.ts";

/** The script finds a fault by failing, or, as in YARN, by printing a line that starts with ERROR. */
export async function checkScript({ healthScript, healthTimeoutMs, name }: Settings): Promise<string | undefined> {
  if (healthScript === undefined) return undefined;
  const { stdout, failure } = await runCommand(["/bin/sh", "-c", healthScript], healthTimeoutMs, { HEDDLE_NODE: name });
  const lines = stdout.split("\n").map((line) => line.trim().slice(0, 300));
  const error = lines.find((line) => line.startsWith("ERROR"));
  if (error) return `its health script says ${error}`;
  return failure && `its health script ${failure}${lines[0] ? `: ${lines[0]}` : ""}`;
}
