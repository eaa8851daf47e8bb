import { execFileSync } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { offeredResources } from "../../src/agent/devices/detect.ts";
import { Gpus } from "../../src/agent/devices/gpus.ts";
import { NumaPlacer, readNumaNodes } from "../../src/agent/devices/numa.ts";
import { readGpus, readTopology } from "../../src/agent/devices/nvidia-listings.ts";
import { diskFault } from "../../src/agent/host/disks.ts";
import { DEFAULT_SETTINGS } from "../../src/agent/host/settings.ts";
import { locateGroup } from "../../src/agent/isolation/hierarchy.ts";
import { psSource } from "../../src/agent/isolation/process-table.ts";
import { quote } from "../../src/agent/launch/launch-script.ts";
import { readNodeSite } from "../../src/compat/yarn/config/node-site.ts";
import { UPLOAD_KEEP_MS, Uploads } from "../../src/gateway/files/uploads.ts";
import { LmdbStore } from "../../src/runtime/embedded/lmdb-store.ts";
import { card, listing, TOPOLOGY } from "../support/nvidia-smi.mjs";
import { scratch } from "../support/scratch.ts";

function site(properties) {
  const rows = Object.entries(properties).map(
    ([key, value]) => `<property><name>yarn.nodemanager.${key}</name><value>${value}</value></property>`,
  );
  return readNodeSite({ name: "site.xml", text: `<configuration>${rows.join("")}</configuration>` }, {});
}

test("any text is one word to bash, on one line", () => {
  const unit = fc.constantFrom(..."a \n\r\t'\"\\$`!#&*{}é");
  const words = fc.sample(fc.string({ unit }), { seed: 1, numRuns: 500 });
  const line = words.map(quote).join(" ");
  expect(line).not.toContain("\n");
  expect(execFileSync("bash", ["-c", `printf '%s\\0' ${line}`], { encoding: "utf8" })).toBe(`${words.join("\0")}\0`);
});

test("a card in MIG mode is its instances, named by nvidia-smi -L or else by their numbers", () => {
  const instance = (index) => `<mig_device><index>${index}</index><gpu_instance_id>${index + 5}</gpu_instance_id>
    <compute_instance_id>0</compute_instance_id><fb_memory_usage><total>4000 MiB</total></fb_memory_usage></mig_device>`;
  const mig = `<mig_mode><current_mig>Enabled</current_mig></mig_mode><mig_devices>${instance(0)}${instance(1)}</mig_devices>`;
  const names =
    "GPU 0: Stand-in (UUID: GPU-0)\n  MIG 1g.5gb  Device  0: (UUID: MIG-abc)\nGPU 1: Stand-in (UUID: GPU-1)\n";
  expect(
    readGpus(listing(card(0, mig), card(1)), names).map(({ id, minor, memoryMiB }) => [id, minor, memoryMiB]),
  ).toEqual([
    ["MIG-abc", 1, 4000],
    ["MIG-GPU-0/6/0", 1, 4000],
    ["GPU-1", 2, 16_000],
  ]);
  const oddProcess = "<processes><process_info><process_name>a<b&\x01</process_name></process_info></processes>";
  expect(readGpus(listing(card(0, oddProcess)))).toMatchObject([{ id: "GPU-0", failed: false }]);
  expect(() => readGpus(listing(card(0)).slice(0, -30))).toThrow("not a whole");
});

test("the best-connected GPUs are chosen, a lone task spares the best pair, and none is given twice", () => {
  const topology = readTopology(TOPOLOGY);
  expect(topology.get(1)).toEqual({ links: ["SYS", "X", "SYS", "PHB"], cpus: "4-7", numaNode: 8 });
  const gpus = new Gpus(
    readGpus(listing(...[0, 1, 2, 3].map((at) => card(at)))).map((gpu) => ({ ...gpu, ...topology.get(gpu.index) })),
  );
  const take = (id, count) => gpus.take(id, count)?.map(({ index }) => index);
  expect([take(1, 1), take(2, 2), take(3, 2)]).toEqual([[1], [0, 2], undefined]);
  gpus.release(1);
  expect(take(3, 2)).toEqual([1, 3]);
  expect(gpus.deniedTo(["GPU-1", "GPU-3"])).toEqual([1, 3]);
});

test("NUMA: nodes without CPUs are left out; a container takes the fewest, near its GPUs", () => {
  const sysfs = scratch();
  for (const [id, cpus] of [
    [0, "0-1,8-9"],
    [8, "4-7"],
    [252, ""],
  ]) {
    mkdirSync(join(sysfs, `node${id}`));
    writeFileSync(join(sysfs, `node${id}/cpulist`), `${cpus}\n`);
    writeFileSync(join(sysfs, `node${id}/meminfo`), `Node ${id} MemTotal:   4194304 kB\n`);
  }
  const placer = new NumaPlacer(readNumaNodes(sysfs, ""));
  const place = (id, memory, vcores, near = []) => placer.cpusetOf(placer.place(id, { memory, vcores }, near));
  expect(place(1, 1024, 1, [8])).toEqual({ cpus: "4,5,6,7", mems: "8" });
  expect(place(2, 1024, 1)).toEqual({ cpus: "0,1,8,9", mems: "0" });
  expect(place(3, 4096, 1).mems).toBe("0,8");
  placer.release(3);
  expect(place(4, 3072, 3, [0]).mems).toBe("0");
});

test("the agent's own cgroup is found in a container, and where controllers share a mount", () => {
  const mount = (root, point, type, options) => `1 1 0:1 ${root} ${point} rw shared:1 - ${type} cgroup ${options}\n`;
  const v1 =
    mount("/box", "/cg/memory", "cgroup", "rw,memory") + mount("/", "/cg/c\\040pu", "cgroup", "rw,cpu,cpuacct");
  expect(locateGroup("2:memory:/box/a\n1:cpu,cpuacct:/\n0::/x\n", v1).directories).toEqual({
    memory: "/cg/memory/a",
    cpu: "/cg/c pu",
    cpuacct: "/cg/c pu",
  });
  expect(locateGroup("0::/a.service\n", mount("/", "/cg", "cgroup2", "rw"))).toEqual({
    version: 2,
    directories: { memory: "/cg/a.service" },
  });
});

test("without /proc, ps tells the processes", () => {
  const source = psSource();
  expect(source.pids()).toContain(process.pid);
  expect(source.facts(process.pid).parent).toBe(process.ppid);
  expect(source.memory(process.pid).residentBytes).toBeGreaterThan(2 ** 20);
});

test("scenario 15: free bytes count as well as the percentage, and a misspelt threshold gets a warning", () => {
  expect(diskFault(4e6, 360_000, DEFAULT_SETTINGS)).toBeUndefined();
  expect(diskFault(10_000, 500, DEFAULT_SETTINGS)).toBe("is 95% full, with about 500Mi free");
  expect(diskFault(1000, 900, DEFAULT_SETTINGS)).toBeUndefined();
  const key = "disk-health-checker.max-disk-utilization-per-disk-percentage";
  expect(site({ [key.replace("z", "s")]: 98, "aux-services": "x" }).warnings).toEqual([
    expect.stringContaining(`did you mean yarn.nodemanager.${key}?`),
  ]);
});

test("scenario 17: a node with slightly less memory than declared offers what it has, with a warning", () => {
  expect(offeredResources({ memory: 63_622, vcores: 8 }, { memory: 64_000 })).toEqual({
    capacity: { memory: 63_622, vcores: 8 },
    warnings: ["memory=62.5Gi is declared, but the machine has 63622Mi; it offers what it has"],
  });
});

test("a site file gives resources, directories and limits, and YARN's ratio only with its check", () => {
  const written = {
    "resource.memory-mb": 8192,
    "resource.cpu-vcores": -1,
    "resource-type.licences": 3,
    "vmem-pmem-ratio": 4,
  };
  expect(site({ ...written, "local-dirs": "file:///a, /b" })).toMatchObject({
    resources: { memory: 8192, licences: 3 },
    workDirectories: ["/a", "/b"],
    virtualMemoryRatio: undefined,
  });
  expect(site({ ...written, "vmem-check-enabled": "true" }).virtualMemoryRatio).toBe(4);
  expect(() => site({ "pmem-check-enabled": "maybe" })).toThrow('pmem-check-enabled is "maybe"; give true or false');
});

test("an upload must match its digest, and is removed a day after no job names it", async ({ onTestFinished }) => {
  const store = new LmdbStore(scratch());
  onTestFinished(() => store.close());
  const uploads = new Uploads(store.blobs);
  const digest = execFileSync("sha256sum", { input: "data", encoding: "utf8" }).slice(0, 64);
  await uploads.put(digest, [Buffer.from("data")]);
  await expect(uploads.put(digest, [Buffer.from("other")])).rejects.toThrow("does not have that SHA-256");
  await uploads.sweep(new Set([digest]), Date.now() + 2 * UPLOAD_KEEP_MS);
  expect(String((await uploads.piece(digest, 0)).bytes)).toBe("data");
  await uploads.sweep(new Set(), Date.now() + 2 * UPLOAD_KEEP_MS);
  expect(await store.blobs.list("")).toEqual([]);
});
