import { spawn } from "node:child_process";
import { once } from "node:events";
import { onTestFinished } from "vitest";

/** Starts a unit's command as a plain process, which ends with the test. */
export function startService({ command: [program, ...args], env }) {
  const child = spawn(program, args, { env: { ...process.env, ...env }, stdio: ["ignore", "ignore", "pipe"] });
  const service = { child, stderr: "", exited: once(child, "close") };
  child.stderr.on("data", (text) => (service.stderr += text));
  service.stop = () => child.kill() && service.exited;
  onTestFinished(service.stop);
  return service;
}
