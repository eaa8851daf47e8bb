// What the agent owes with real processes. `npm test` runs these on the kernel at hand, and `npm run test:kernel` on one
// with cgroups v2 and two NUMA nodes. Each gets a `heddle up` with its own flags.
import assert from "node:assert/strict";
import { existsSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { birthOf } from "../../dist/src/runtime/processes.js";
import { standInNvidiaSmi } from "../support/nvidia-smi.mjs";
import { until } from "./rig.mjs";

export { rigOf, until } from "./rig.mjs";

const node = (code) => [process.execPath, "-e", code];
const sh = (code) => ["sh", "-c", code];
const touching = (mib) => node(`globalThis.kept = Buffer.alloc(${mib} * 2 ** 20, 1); setInterval(() => {}, 1000)`);
const FOR_EVER = ["sleep", "100000"];

const killsForMemory = async ({ run }) => {
  const { job, end } = await run(touching(300), "memory=100Mi");
  assert.equal(job.state, "failed");
  assert.equal(job.exitCode, 137);
  assert.equal(end.reason, "memory");
  assert.equal(end.memoryLimitMiB, 100);
  assert.ok(end.use.peakMemoryMiB >= 90, `its peak was ${end.use.peakMemoryMiB}`);
  assert.match(job.message, /its limit was 100Mi and its peak \d+Mi/);
};

// Each of these memories reserves several GiB of address space.
const MAPPING = `globalThis.kept = [1, 2, 3].map(() => new WebAssembly.Memory({ initial: 1 }));
  console.log(/VmSize:\\s*(\\d+)/.exec(require("fs").readFileSync("/proc/self/status", "utf8"))[1]);
  setTimeout(() => {}, 800)`;

// Scenario 16, with the check above.
const sparesAddressSpace = async ({ run }) => {
  const { job, output } = await run(node(MAPPING), "memory=100Mi");
  assert.equal(job.state, "succeeded", job.message);
  assert.ok(Number(output) >= 10 * 2 ** 20, `it mapped only ${output} KiB`);
};

const killsDaemons = async ({ submit, started, said, cancel, run }) => {
  const daemon = (trap) => `(setsid sh -c '${trap} echo $$; exec sleep 100000' &)`;
  const id = await submit(sh(`${daemon("")}; sleep 100000`), "memory=64Mi");
  const pid = Number(await said(await started(id)));
  assert.ok(birthOf(pid));
  await cancel(id);
  // A dying process leaves its cgroup a moment before it becomes a zombie.
  await until("the daemon's end", () => !birthOf(pid));
  const { output } = await run(sh(`${daemon('trap "" TERM;')} | head -1`), "memory=64Mi");
  assert.ok(Number(output) > 1);
  await until("the end of one that is left behind by a task that ends by itself", () => !birthOf(Number(output)));
};

export const SUITES = [
  {
    name: "with cgroups",
    needsCgroups: true,
    flags: () => ["--resources", `memory=4Gi,vcores=${availableParallelism() * 2}`, "--process-limit", "40"],
    checks: {
      "a container that touches three times its memory is killed, and says so": killsForMemory,
      "one that only maps 10 GiB lives": sparesAddressSpace,
      "a daemonised child is gone after a cancel, and after a plain end": killsDaemons,
      async "a task is in its own group from its first instruction"({ run }) {
        assert.match((await run(["cat", "/proc/self/cgroup"], "memory=64Mi")).output, /\/heddle-\w+\/\w+$/m);
      },
      async "a task cannot have more processes than the limit"({ run }) {
        const { job, output } = await run(sh("for i in $(seq 60); do sleep 100 & echo $i; done"), "memory=256Mi");
        assert.equal(job.state, "failed");
        assert.equal(output.trim().split("\n").length, 39);
      },
      async "a running container's memory limit can be raised"({ client, submit, started, directory, node: view }) {
        const wait =
          'const t = setInterval(() => require("fs").existsSync("grown") && Buffer.alloc(2e8, 1) && clearInterval(t), 50)';
        const id = await submit(node(wait), "memory=100Mi");
        const container = await started(id);
        const path = `/v1/jobs/${id}/containers/${container.id}`;
        await client.transport.json({ method: "PATCH", path, body: { resources: "memory=400Mi,vcores=1" } });
        await until("the resize", async () => (await view()).used.memory === 400);
        // The agent is told in the turn in which the node's view changes, and a later task's order comes after that.
        await client.wait(await submit(["touch", join(directory, "grown")], "memory=64Mi"));
        assert.equal((await client.wait(id)).state, "succeeded");
      },
    },
  },
  {
    name: "with a strict quota and a ratio for virtual memory",
    needsCgroups: true,
    flags: () => [
      "--resources",
      `vcores=${availableParallelism() * 10}`,
      "--strict-cpu",
      "--virtual-memory-ratio",
      "2.1",
    ],
    checks: {
      async "address space counts only where the ratio is asked for"({ run }) {
        assert.match((await run(touching(1), "memory=100Mi,vcores=10")).end.message, /of virtual memory.*: 210Mi/);
      },
      async "a vcore that is a tenth of a core gets no more"({ run }) {
        const { end, container } = await run(sh("(while :; do :; done) & sleep 1.5"), "memory=64Mi,vcores=1");
        const seconds = (end.at - container.startedAt) / 1000;
        assert.ok(end.use.cpuSeconds > 0.02, "its use is measured");
        assert.ok(end.use.cpuSeconds < 0.1 * seconds + 0.06, `it used ${end.use.cpuSeconds} s in ${seconds} s`);
      },
    },
  },
  {
    name: "with a limit on the CPU of all tasks",
    needsCgroups: true,
    flags: () => ["--resources", "memory=4Gi,vcores=4", "--cpu-limit", "5"],
    checks: {
      async "two busy tasks together get no more than that share of the machine"({ client, submit, containers }) {
        const id = await submit(sh("(while :; do :; done) & sleep 2"), "memory=64Mi,vcores=2", { count: 2 });
        assert.equal((await client.wait(id)).state, "succeeded");
        const both = await containers(id);
        const used = both[0].end.use.cpuSeconds + both[1].end.use.cpuSeconds;
        const seconds =
          (Math.max(...both.map(({ end }) => end.at)) - Math.min(...both.map((one) => one.startedAt))) / 1000;
        assert.ok(used > 0.02, "their use is measured");
        assert.ok(used < 0.05 * availableParallelism() * (seconds + 0.5) + 0.05, `they used ${used} s in ${seconds} s`);
      },
    },
  },
  {
    name: "without cgroups",
    flags: () => ["--resources", "memory=4Gi,vcores=4", "--no-cgroups"],
    checks: {
      "the node says that it only watches": async (rig) => assert.match((await rig.node()).isolation, /no cgroups/),
      "a container that touches three times its memory is killed, and says so": killsForMemory,
      "one that only maps 10 GiB lives": sparesAddressSpace,
      "a daemonised child is gone after a cancel, and after a plain end": killsDaemons,
    },
  },
  {
    name: "with elastic memory and a capacity that is polled",
    flags(directory) {
      writeFileSync(join(directory, "capacity"), "0");
      const polled = ["--capacity-command", `cat ${join(directory, "capacity")}`, "--capacity-interval", "100ms"];
      return [...polled, "--elastic-memory"];
    },
    checks: {
      async "the node takes work only while it has slots"({ client, submit, started, cancel, directory, node: view }) {
        const offer = async (text, vcores) => {
          writeFileSync(join(directory, "capacity.new"), text);
          renameSync(join(directory, "capacity.new"), join(directory, "capacity"));
          await until(`${vcores} slots`, async () => (await view()).capacity.vcores === vcores);
        };
        const id = await submit(sh("until [ -e done ]; do sleep 0.1; done"), "memory=100Mi", { count: 6 });
        const tasks = async () => (await client.job(id)).tasks;
        await delay(300);
        assert.equal((await tasks()).pending, 6);
        await offer("memory=400Mi,vcores=4", 4);
        await started(id, 4);
        await offer("0", 0);
        assert.equal((await tasks()).running, 4, "shrinking kills nothing");
        writeFileSync(join(directory, "done"), "");
        await until("the four to end", async () => (await tasks()).succeeded === 4);
        await delay(300);
        assert.equal((await tasks()).pending, 2);
        await cancel(id);
        await offer("memory=400Mi,vcores=2", 2);
      },
      async "an opportunistic task makes way for a guaranteed one, and runs again"(rig) {
        const id = await rig.submit(FOR_EVER, "memory=100Mi,vcores=2", { opportunistic: true });
        await rig.started(id);
        assert.equal((await rig.run(["true"], "memory=100Mi")).job.state, "succeeded");
        await rig.started(id, 2);
        assert.equal((await rig.containers(id))[0].end.reason, "displaced");
        await rig.cancel(id);
      },
      async "containers may pass their request until the node runs short, and then the newest goes"(rig) {
        const older = await rig.submit(touching(200), "memory=100Mi");
        await until("it to pass its request", async () => (await rig.client.use(older)).memoryMiB > 200);
        const { end } = await rig.run(touching(250), "memory=100Mi");
        assert.equal(end.reason, "memory");
        assert.match(end.message, /its node ran short of memory/);
        assert.equal((await rig.client.job(older)).state, "running");
        await rig.cancel(older);
      },
    },
  },
  {
    name: "on two NUMA nodes of two cores",
    needsCgroups: true,
    onlyInGuest: true,
    flags: () => [],
    env(directory) {
      standInNvidiaSmi(join(directory, "tools"));
      return { PATH: `${join(directory, "tools")}:${process.env.PATH}` };
    },
    checks: {
      async "the kernel has cgroups v2"(rig) {
        assert.ok(existsSync("/sys/fs/cgroup/cgroup.controllers"));
        assert.equal((await rig.node()).isolation, "cgroups v2; GPUs fenced");
        assert.equal(readFileSync("/sys/devices/system/node/online", "utf8").trim(), "0-2");
      },
      async "a container stays on one node where it fits, and spans two where it does not"(rig) {
        const where = "echo $(sed -n 's/^[CM].*s_allowed_list://p' /proc/self/status)";
        const ids = [];
        const places = [];
        for (const _ of [1, 2]) {
          ids.push(await rig.submit(sh(`${where}; sleep 100000`), "memory=200Mi,vcores=2"));
          places.push(await rig.said(await rig.started(ids.at(-1))));
        }
        assert.deepEqual(places.sort(), ["0-1 0", "2-3 1"]);
        await rig.cancel(...ids);
        assert.equal((await rig.run(sh(where), "memory=200Mi,vcores=3")).output, "0-3 0-1\n");
      },
      async "only a task with GPUs may use the node without CPUs, as the GPUs' own memory is"({ run }) {
        const memoryNodes = sh("echo $(sed -n 's/^Mems_allowed_list://p' /proc/self/status)");
        assert.equal((await run(memoryNodes, "memory=200Mi,gpu=2")).output, "0,2\n");
        assert.match((await run(memoryNodes, "memory=200Mi")).output, /^[01]\n$/);
      },
    },
  },
];
