// The runner with real processes, but without a cluster or cgroups.
import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { DeviceAllocator } from "../../src/agent/devices/device-allocator.ts";
import { Gpus } from "../../src/agent/devices/gpus.ts";
import { NumaPlacer } from "../../src/agent/devices/numa.ts";
import { GatewayLink } from "../../src/agent/gateway/gateway-link.ts";
import { directoriesFor } from "../../src/agent/host/directories.ts";
import { withDefaults } from "../../src/agent/host/settings.ts";
import { StateDirectory } from "../../src/agent/host/state-directory.ts";
import { Isolation } from "../../src/agent/isolation/isolation.ts";
import { StepProcesses } from "../../src/agent/steps/step-processes.ts";
import { ProcessRunner } from "../../src/agent/tasks/process-runner.ts";
import { Subjects } from "../../src/protocol/layout.ts";
import { scratch } from "../support/scratch.ts";

const sh = (code) => ["bash", "-c", code];
/** Its shell runs a trap as soon as the signal comes. */
const UNTIL_END = "until [ -e end ]; do sleep 0.05 & wait; done";

function node({ numaNodes = [] } = {}) {
  const directory = scratch();
  const options = { name: "n", directory: join(directory, "agent"), sameUser: true, cgroups: false, diskEnoughMiB: 0 };
  const settings = withDefaults(options);
  const state = new StateDirectory(settings.directory);
  const gateway = new GatewayLink("n", { publish() {}, subscribe: () => () => {} }, new Subjects(""));
  gateway.close();
  const runner = new ProcessRunner({
    settings,
    state,
    directories: directoriesFor(settings, state),
    host: "n",
    isolation: new Isolation(settings, state.id, {}),
    devices: new DeviceAllocator(new Gpus([]), new NumaPlacer(numaNodes)),
    gateway,
    measured() {},
  });
  const ends = new Map();
  runner.attach({ started() {}, phase() {}, ended: (id, end) => ends.set(id, end), measured() {} });
  const stop = (id, graceMs) => runner.stop(id, { reason: "cancelled", graceMs, message: "it was cancelled" });
  let last = 0;
  onTestFinished(async () => {
    for (let id = 1; id <= last; id++) stop(id, 0);
    await expect.poll(() => runner.running).toBe(0);
    await runner.close();
  });
  const has = (file) => existsSync(join(directory, file));
  const until = (file) => expect.poll(() => has(file)).toBe(true);
  return {
    runner,
    ends,
    stop,

    until,
    touch: (file) => writeFileSync(join(directory, file), ""),
    start(code, vcores = 1) {
      const allocation = { id: ++last, job: 1, incarnation: state.incarnation, resources: { memory: 512, vcores } };
      runner.start(allocation, { user: "ana", command: sh(code), env: {}, directory, umask: 0o22 });
      return allocation;
    },
    step({ id }, code) {
      const step = new StepProcesses(runner).start({ container: id, id: "step", command: sh(code) });
      onTestFinished(() => step.io.close());
      return step;
    },
  };
}

test("a signal for a task does not reach its steps", async () => {
  const { runner, start, step, until, touch } = node();
  const task = start("trap 'touch warned' USR1; touch ready; while :; do sleep 600 & wait; done");
  const { exited } = step(task, `trap 'exit 9' USR1; touch entered; ${UNTIL_END}`);
  await Promise.all([until("ready"), until("entered")]);
  runner.signal(task.id, "SIGUSR1");
  await until("warned");
  touch("end");
  expect(await exited).toEqual({ exitCode: 0 });
});

test("a step gets the SIGTERM of a stop, but has the grace only while the task's own processes need it", async () => {
  const { start, step, stop, until, touch, ends } = node();
  const task = start(`trap : TERM; touch ready; ${UNTIL_END}`);
  const { exited } = step(task, "trap 'touch warned' TERM; touch entered; while :; do sleep 600 & wait; done");
  await Promise.all([until("ready"), until("entered")]);
  stop(task.id, 600_000);
  await until("warned");
  touch("end");
  await expect.poll(() => ends.get(task.id)).toMatchObject({ reason: "cancelled", exitCode: 0 });
  expect(await exited).toMatchObject({ exitCode: 137, message: expect.stringContaining("stopped with its task") });
});

test("no step starts in a task that ran as the user of an earlier agent", () => {
  const { start, step } = node();
  const task = start(UNTIL_END);
  const getuid = vi.spyOn(process, "getuid").mockReturnValue(process.getuid() + 1);
  onTestFinished(() => getuid.mockRestore());
  expect(() => step(task, "true")).toThrow("while its node's agent ran as another user");
});

test("a task leaves its NUMA node only for a change of its size", () => {
  const { runner, start } = node({ numaNodes: [0, 1].map((id) => ({ id, cpus: [1, 2, 3, 4], memoryMiB: 4096 })) });
  const [first, , third] = [1, 2, 2].map((vcores) => start(UNTIL_END, vcores));
  const nodesOf = ({ id }) => runner.task(id).record.numa.map(({ node }) => node);
  runner.resize({ ...third, resources: { memory: 512, vcores: 3 }, version: 1 });
  expect([nodesOf(first), nodesOf(third)]).toEqual([[0], [0]]);

  runner.resize({ ...first, changedLimit: { ms: 1e6, warnMs: 0 } });
  runner.resize({ ...first, opportunistic: true, version: 1 });
  expect(nodesOf(first)).toEqual([0]);
  runner.resize({ ...first, resources: { memory: 512, vcores: 2 }, version: 2 });
  expect(nodesOf(first)).toEqual([1]);
});

test("the warning of a time limit that was given after the start goes where that limit says", async () => {
  const { runner, start, until, touch, ends } = node();
  const child = `trap 'touch child-warned' USR1; touch ready; ${UNTIL_END}`;
  const task = start(`trap 'exit 9' USR1; bash -c "${child}"; exit 0`);
  await until("ready");
  runner.resize({ ...task, changedLimit: { ms: 1e6, warnMs: 1, signal: "SIGUSR1", target: "children" } });
  runner.signal(task.id, "SIGUSR1");
  await until("child-warned");
  touch("end");
  await expect.poll(() => ends.get(task.id)).toMatchObject({ exitCode: 0 });
});
