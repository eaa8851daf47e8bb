import { expect, test } from "vitest";
import { DeviceAllocator } from "../../src/agent/devices/device-allocator.ts";
import { chooseGpus } from "../../src/agent/devices/gpu-choice.ts";
import { Gpus } from "../../src/agent/devices/gpus.ts";
import { NumaPlacer } from "../../src/agent/devices/numa.ts";
import { readGpus, readTopology } from "../../src/agent/devices/nvidia-listings.ts";
import { setGpuVariables } from "../../src/agent/launch/gpu-variables.ts";
import { Admission } from "../../src/agent/reconciler/admission.ts";
import { namesGpuModel, sharedGpuModel } from "../../src/model/gpu-model.ts";
import { describeIgnored, missingCapabilities } from "../../src/protocol/capabilities.ts";
import { card, listing, TOPOLOGY } from "../support/nvidia-smi.mjs";

const cards = (...indexes) => readGpus(listing(...indexes.map((index) => card(index))));
const allocation = (id, job, gpu, more) => ({ id, job, resources: { memory: 1, vcores: 1, gpu }, ...more });

/** The stand-in's four cards, of which 0 and 2 are the best pair. Their minor numbers are 1 to 4. */
function machine({ isFenced = true, found, numaNodes = [] } = {}) {
  const topology = readTopology(TOPOLOGY);
  const gpus = new Gpus(found ?? cards(0, 1, 2, 3).map((gpu) => ({ ...gpu, ...topology.get(gpu.index) })));
  gpus.isFenced = isFenced;
  const devices = new DeviceAllocator(gpus, new NumaPlacer(numaNodes));
  const revoked = [];
  devices.revoked = (id, minors) => revoked.push([id, minors]);
  const start = (id, job, count, gangGpus) => {
    const own = devices.takeGpus(allocation(id, job, count), gangGpus);
    const { deniedGpus, cpuset } = devices.bind(allocation(id, job, count), own).limits;
    return { own: own.join(), denied: deniedGpus, numbers: devices.numbersOf(id)?.numbers.join(), mems: cpuset?.mems };
  };
  return { gpus, devices, revoked, start };
}

test.each([
  ["NVIDIA A100-SXM4-80GB", "A100 a100 a100_80gb A100-SXM4-80GB nvidia-a100", "A10 A1 100 a100-40gb 80gb-a100 - H100"],
  ["NVIDIA A10", "a10", "A100 A10G"],
  ["Tesla P100-PCIE-12GB", "p100 tesla_p100 nvidia-tesla-p100", "P10 P1000"],
  ["GeForce RTX 2080 Ti", "2080ti rtx2080ti RTX_2080_Ti rtx2080 nvidia_geforce_rtx_2080_ti", "208 2080s nvidia"],
  ["NVIDIA RTX 4000 SFF Ada Generation", "rtx4000 rtx4000ada", "rtxa4000 rtx400"],
  ["NVIDIA L40S", "l40s", "L4 L40"],
])("the model %s is named by %s, and not by %s", (model, named, others) => {
  const all = `${named} ${others}`.split(" ");
  expect(all.filter((wanted) => namesGpuModel(wanted, model))).toEqual(named.split(" "));
});

test.each([
  [["Stand-in", "Stand-in"], "Stand-in"],
  [["Tesla P100-PCIE-12GB", "Tesla P100-PCIE-12GB_2"], "Tesla P100-PCIE-12GB"],
  [["NVIDIA A100-SXM4-80GB", "NVIDIA A100 80GB PCIe"], "NVIDIA A100"],
  [["NVIDIA A100", "NVIDIA A10"], undefined],
  [["Tesla K80", ""], undefined],
])("a node with the cards %j has the model %s", (models, shared) => {
  expect(sharedGpuModel(models)).toBe(shared);
});

test.each([
  { visible: "2,3", offers: "GPU-2,GPU-3" },
  { visible: "GPU-3, 1", offers: "GPU-3,GPU-1" },
  { visible: "2,3", options: { share: { index: 1, count: 2 } }, offers: "GPU-3" },
  { visible: "2,3", options: { gpus: ["0"] }, offers: "GPU-0" },
  { visible: "1,9,2", offers: "GPU-1", warns: true },
  { visible: "", offers: "", warns: true },
  { visible: "-1", offers: "", warns: true },
  { visible: "GPU-b", found: cards(0, "beef"), offers: "GPU-beef" },
  { visible: "GPU-b", found: cards("bad", "beef"), offers: "", warns: true },
  { visible: "2,3", found: [], offers: "" },
  { visible: "2,3,4", found: [], options: { resources: { gpu: 2 } }, offers: "2,3" },
])("an agent with CUDA_VISIBLE_DEVICES=$visible offers $offers", ({ visible, found, options = {}, offers, warns }) => {
  const { devices, warning } = chooseGpus(found ?? cards(0, 1, 2, 3), options, visible);
  expect([devices.map(({ id }) => id).join(), warning !== undefined]).toEqual([offers, warns === true]);
});

test("a card that was given out by number stays held once nvidia-smi has named it", () => {
  const { gpus, devices, start } = machine({ found: [] });
  gpus.declare(2);
  expect(start(1, 1, 1).own).toBe("0");
  gpus.offer(cards(0, 1), [], 2);
  expect(start(2, 2, 1).own).toBe("GPU-1");
  devices.release(1);
  expect(start(3, 3, 1).own).toBe("GPU-0");
});

test("numbers count the cards that a task can open, in the order of their PCI addresses", () => {
  expect(machine().start(1, 1, 2)).toMatchObject({ own: "GPU-0,GPU-2", numbers: "0,1", denied: [2, 4] });
  expect(machine({ isFenced: false }).start(1, 1, 2)).toMatchObject({ numbers: "0,2", denied: undefined });
  expect(machine({ isFenced: false, found: cards(7, 3) }).start(1, 1, 1)).toMatchObject({ own: "GPU-7", numbers: "1" });

  const shared = machine({ isFenced: false });
  shared.gpus.offer(shared.gpus.devices.slice(3), shared.gpus.devices, 4);
  expect(shared.start(1, 1, 1).numbers).toBe("3");
});

test("there are no numbers where a task can open a failed card or a MIG instance", () => {
  const [first, second] = cards(0, 1);
  const found = [{ ...first, failed: true }, second];
  expect(machine({ found }).start(1, 1, 1).numbers).toBe("0");
  expect(machine({ found, isFenced: false }).start(1, 1, 1).numbers).toBeUndefined();
  expect(machine({ found: [{ ...first, id: "MIG-a" }] }).start(1, 1, 1).numbers).toBeUndefined();
});

test.each([
  { env: {}, gets: ["1,3", "PCI_BUS_ID"] },
  { env: { CUDA_VISIBLE_DEVICES: "1" }, gets: ["3", "PCI_BUS_ID"] },
  { env: { CUDA_VISIBLE_DEVICES: "GPU-a" }, gets: ["1", "PCI_BUS_ID"] },
  { env: { CUDA_DEVICE_ORDER: "FASTEST_FIRST" }, gets: ["1,3", "PCI_BUS_ID"], isTold: true },
  { env: { CUDA_DEVICE_ORDER: "FASTEST_FIRST" }, holdInAnyOrder: true, gets: ["1,3", "FASTEST_FIRST"] },
  { env: {}, numbers: "unknown", gets: ["GPU-a,GPU-b", undefined], isTold: true },
])("with numbers, a job that sets $env gets $gets", ({ env, holdInAnyOrder, numbers, gets, isTold = false }) => {
  const gpuNumbers = numbers ?? { numbers: ["1", "3"], holdInAnyOrder };
  const notice = setGpuVariables(env, env.CUDA_VISIBLE_DEVICES, { gpus: ["GPU-a", "GPU-b"], gpuNumbers });
  expect([env.CUDA_VISIBLE_DEVICES, env.CUDA_DEVICE_ORDER, notice !== undefined]).toEqual([...gets, isTold]);
});

test("a gang's members share the best set, and lose a card only when another job needs it", () => {
  const { devices, revoked, start } = machine();
  expect(start(1, 7, 1, 2)).toMatchObject({ own: "GPU-0", denied: [2, 4], numbers: "0" });
  expect(start(2, 8, 1).own).toBe("GPU-1");
  expect(start(3, 7, 1, 2)).toMatchObject({ own: "GPU-2", denied: [2, 4], numbers: "1" });
  devices.release(3);
  expect([start(4, 8, 1).own, revoked]).toEqual(["GPU-3", []]);
  expect([start(5, 8, 1).own, revoked]).toEqual(["GPU-2", [[1, [2, 3, 4]]]]);
});

test("after a restart of the agent, a member joins the set of its adopted peer", () => {
  const { devices, start } = machine();
  devices.adopt({ allocation: allocation(1, 7, 1), gpus: ["GPU-1"], openGpus: ["GPU-1", "GPU-3"] });
  expect(start(2, 7, 1, 2)).toMatchObject({ own: "GPU-3", denied: [1, 3], numbers: "1" });
});

test("no member starts until the cards of all on its node are free", () => {
  const done = [];
  const clock = { after: () => () => {} };
  const actions = { start: ({ id }) => done.push(`start ${id}`), stop: ({ id }) => done.push(`stop ${id}`) };
  const admission = new Admission(clock, { capacity: { memory: 8, vcores: 8, gpu: 2 } }, {}, actions);
  admission.submit(allocation(1, 6, 1, { opportunistic: true }), {});
  admission.submit(allocation(2, 7, 1), { gangGpus: 2 });
  admission.submit(allocation(3, 7, 1), { gangGpus: 2 });
  expect(done).toEqual(["start 1", "stop 1"]);
  admission.remove(1);
  admission.admit();
  expect(done.slice(2)).toEqual(["start 2", "start 3"]);
});

test("a member that still waits does not wait for the card of a peer that has run and ended", () => {
  const started = [];
  const actions = { start: ({ id }) => started.push(id) };
  const admission = new Admission({ after: () => () => {} }, { capacity: { memory: 4, gpu: 2 } }, {}, actions);
  const submit = (id, job, resources, launch = {}) => admission.submit({ id, job, resources }, launch);
  const end = (id) => {
    admission.remove(id);
    admission.admit();
  };
  submit(1, 6, { memory: 2 });
  submit(2, 7, { memory: 1, gpu: 1 }, { gangGpus: 2 });
  submit(3, 7, { memory: 3, gpu: 1 }, { gangGpus: 2 });
  end(2);
  submit(4, 8, { memory: 1, gpu: 1 });
  end(1);
  expect(started).toEqual([1, 2, 4, 3]);
});

test("a task with GPUs may use the NUMA nodes without CPUs, but for those that are known to be other cards'", () => {
  const node = (id, ...cpus) => ({ id, cpus, memoryMiB: 1024 });
  const numaNodes = [node(0, 0, 1), node(8, 4, 5), node(254), node(255)];
  expect(machine({ numaNodes }).start(1, 1, 2).mems).toBe("0,254,255");
  expect(machine({ numaNodes }).start(1, 1, 0).mems).toBe("0");

  const topology = readTopology("GPU0\t X \tSYS\t0-1\t0\t\t255\nGPU1\tSYS\t X \t4-5\t8\t\t254");
  const found = cards(0, 1).map((gpu) => ({ ...gpu, ...topology.get(gpu.index) }));
  const { start } = machine({ numaNodes, found });
  expect([start(1, 1, 1).mems, start(2, 2, 1).mems]).toEqual(["0,255", "8,254"]);
});

test("an agent of the first release gets no job that chose numbers, and runs a Slurm script with a notice", () => {
  expect(missingCapabilities({ gpuIds: "numbers" })).toEqual(["gpu-numbers"]);
  expect(missingCapabilities({ gpuIds: "uuids", prefersGpuNumbers: true, gangGpus: 2 })).toEqual([]);
  expect(describeIgnored({ prefersGpuNumbers: true })).toBe(
    "a node's agent is too old to name a Slurm script's GPUs by number",
  );
});
