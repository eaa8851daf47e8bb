import { spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { Leftovers } from "../../src/agent/isolation/leftovers.ts";
import { processes, SUPERVISOR_VARIABLE } from "../../src/agent/isolation/process-table.ts";
import { setsTrap, TrapSearch } from "../../src/agent/tasks/shell-traps.ts";
import { scratch } from "../support/scratch.ts";

// No signal is sent, so the processes below stand for ones that do not die.
vi.mock("../../src/runtime/processes.ts", async (original) => ({ ...(await original()), signal() {} }));

/** Resolves once bash has printed something. It runs until its input is closed. */
async function startBash(args, env = {}) {
  const child = spawn("bash", args, { env: { PATH: process.env.PATH, ...env }, detached: true });
  onTestFinished(() => child.kill("SIGKILL"));
  await once(child.stdout, "data");
  return child;
}

test.each([
  ["trap 'echo \"x\"' HUP sigusr1", true],
  ['if x; then trap -- "a \\" b" 10; fi', true],
  ["trap save USR1", true],
  ["trap save USR2\necho USR1", false],
  ["trap 'echo USR1' EXIT", false],
  ["  # trap save USR1", false],
])("whether %j traps SIGUSR1", (script, expected) => {
  expect(setsTrap(script, "SIGUSR1")).toBe(expected);
});

test("one signal reads each script once, and no more scripts than its budget allows", async () => {
  const directory = scratch();
  const text = `trap : USR1; echo ready; read x; exit\n${"trap ".repeat(210_000)}`;
  for (const name of ["a", "b", "c"]) writeFileSync(join(directory, name), text);
  const shells = await Promise.all(["a", "a", "b", "c", "a"].map((name) => startBash([join(directory, name)])));
  const search = new TrapSearch("SIGUSR1");
  expect(shells.map(({ pid }) => search.findsTrapOf(pid))).toEqual([true, true, true, false, true]);
});

function leftoverSearch() {
  const tag = randomBytes(5).toString("hex");
  return {
    search: { tag, recordsDirectory: "/nowhere", adopted: new Set() },
    startMarked: () => startBash(["-c", "echo ready; read x"], { [SUPERVISOR_VARIABLE]: `${tag}0123456789ab` }),
  };
}

test("a process that takes an agent's mark after its first look does not keep the node from work", async () => {
  const { search, startMarked } = leftoverSearch();
  const first = await startMarked();
  const leftovers = new Leftovers(() => {});
  const stopped = leftovers.stop(search);
  expect(leftovers.unhealthy).toContain("earlier agent");
  const second = await startMarked();
  first.stdin.end();
  await expect.poll(() => leftovers.unhealthy).toBeUndefined();
  expect([processes.facts(second.pid) !== undefined, leftovers.warning]).toEqual([true, undefined]);
  second.stdin.end();
  await stopped;
});

test("a leftover that does not die becomes a warning at the deadline", async () => {
  const { search, startMarked } = leftoverSearch();
  await startMarked();
  const leftovers = new Leftovers(() => {});
  await leftovers.stop(search, 1);
  expect([leftovers.unhealthy, leftovers.warning]).toEqual([undefined, expect.stringContaining("do not die")]);
});
