import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { Client } from "../src/client/client.ts";

export const MAIN = fileURLToPath(new URL("../src/cli/main.js", import.meta.url));

/** Runs `work` against a `heddle up` with these flags, in a home of its own. */
export async function withCluster<T>(
  flags: string[],
  work: (client: Client, up: { home: string; pid: number; token: string }) => Promise<T>,
): Promise<T> {
  const home = mkdtempSync(join(tmpdir(), "heddle-bench-"));
  const env = { ...process.env, HEDDLE_HOME: home };
  const up = spawn(process.execPath, [MAIN, "up", "--port", "0", ...flags], {
    env,
    stdio: ["ignore", "pipe", "inherit"],
  });
  const exited = once(up, "exit");
  try {
    await Promise.race([once(up.stdout, "data"), exited]);
    const address = JSON.parse(readFileSync(join(home, "client.json"), "utf8"));
    return await work(new Client(address), { home, pid: up.pid ?? 0, token: address.token });
  } finally {
    up.kill();
    await exited;
    rmSync(home, { recursive: true });
  }
}
