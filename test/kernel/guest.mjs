// Runs inside the virtual machine, as the only process but init.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync } from "node:fs";
import { release } from "node:os";
import { join } from "node:path";
import { Client } from "../../dist/src/client/index.js";
import { rigOf, SUITES } from "./checks.mjs";
import { GPU_SUITE } from "./gpu-checks.mjs";
import { check, finish, isWanted } from "./tally.mjs";

async function start(command, group, directory, env) {
  const leaf = join(group, "heddle-agent");
  const procs = join(existsSync(leaf) ? leaf : group, "cgroup.procs");
  const up = spawn("sh", ["-c", `echo 0 >${procs}; exec "$@"`, "sh", ...command], {
    env: { ...process.env, ...env, HEDDLE_HOME: join(directory, "home") },
    stdio: ["ignore", "pipe", "inherit"],
  });
  const exited = once(up, "exit");
  await Promise.race([once(up.stdout, "data"), exited]);
  if (up.exitCode === null) return { up, exited };
  throw new Error("heddle up does not start in the guest");
}

console.log(`Linux ${release()}`);
for (const [at, { name, flags, env, checks }] of [...SUITES, GPU_SUITE].entries()) {
  const wanted = Object.entries(checks).filter(([what]) => isWanted(`${name}: ${what}`));
  if (wanted.length === 0) continue;
  const directory = mkdtempSync("/run/heddle-");
  // A group of its own, as a service manager would give it.
  const group = `/sys/fs/cgroup/service-${at}`;
  mkdirSync(group);
  const command = [process.execPath, "dist/cli/main.js", "up", "--port", "0", ...flags(directory)];
  const { up, exited } = await start(command, group, directory, env?.(directory));
  const rig = rigOf(new Client(JSON.parse(readFileSync(join(directory, "home/client.json"), "utf8"))), directory);
  for (const [what, action] of wanted) await check(`${name}: ${what}`, () => action(rig));
  up.kill();
  await exited;
  await check(`${name}: no container's group is left`, () => {
    const left = readdirSync(group).filter((child) => /^heddle-(?!agent$)/.test(child));
    if (left.length > 0) throw new Error(left.join());
  });
}
finish();
