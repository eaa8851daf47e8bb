import { messageOf } from "../../model/errors.ts";
import { runCommand } from "../host/system.ts";
import type { Gpu } from "./gpus.ts";
import { type NumaNode, parseList } from "./numa.ts";

const TIMEOUT_MS = 30_000;
const smi = (...args: string[]): ReturnType<typeof runCommand> => runCommand(["nvidia-smi", ...args], TIMEOUT_MS);

/** The machine's GPUs, or what is wrong with nvidia-smi. A machine without the program has none. */
export async function findGpus(numaNodes: NumaNode[]): Promise<Gpu[] | string> {
  const listed = await listGpus();
  if (typeof listed === "string" || listed.length === 0) return listed;
  const { readTopology } = await import("./nvidia-listings.ts");
  const topology = readTopology((await smi("topo", "-m")).stdout);
  return listed.map((gpu) => {
    const { links, numaNode, memoryNode, cpus = "" } = topology.get(gpu.index) ?? {};
    const [firstCpu = -1] = parseList(cpus);
    return {
      ...gpu,
      links,
      memoryNode,
      numaNode: numaNode ?? numaNodes.find((node) => node.cpus.includes(firstCpu))?.id,
    };
  });
}

/** The ids of those that work. One dead card can fail the whole listing, so then each is asked by itself. */
export async function workingGpus(gpus: readonly Gpu[]): Promise<Set<string>> {
  const all = await listGpus();
  const cards = new Set(gpus.flatMap(({ card }) => card ?? []));
  const listings = typeof all === "string" ? await Promise.all([...cards].map((card) => listGpus("-i", card))) : [all];
  const listed = listings.flatMap((listing) => (typeof listing === "string" ? [] : listing));
  return new Set(listed.filter(({ failed }) => !failed).map(({ id }) => id));
}

async function listGpus(...only: string[]): Promise<Gpu[] | string> {
  const { stdout, failure, missing } = await smi("-q", "-x", ...only);
  if (missing) return [];
  const { readGpus } = await import("./nvidia-listings.ts");
  try {
    const gpus = readGpus(stdout, stdout.includes("<mig_device>") ? (await smi("-L")).stdout : "");
    return failure && gpus.length === 0 ? `nvidia-smi ${failure}` : gpus;
  } catch (error) {
    return `nvidia-smi ${failure ?? `was not understood: ${messageOf(error)}`}`;
  }
}
