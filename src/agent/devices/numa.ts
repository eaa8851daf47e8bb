import type { ContainerId } from "../../model/ids.ts";
import type { Resources } from "../../model/resources.ts";
import { namesIn, readSmall } from "../host/system.ts";
import { cheapestSet } from "./combinations.ts";

/** Beyond it, sets are drawn from the emptiest nodes only. */
const MOST_COMPARED = 12;

export interface NumaNode {
  id: number;
  cpus: number[];
  memoryMiB: number;
}

/** What a container takes of one node. */
export interface NumaShare {
  node: number;
  cores: number;
  memoryMiB: number;
}

/** Reads `0-3,8`. */
export function parseList(text: string): number[] {
  return [...text.matchAll(/(\d+)(?:-(\d+))?/g)].flatMap(([, first, last = first]) =>
    Array.from({ length: Number(last) - Number(first) + 1 }, (_, at) => Number(first) + at),
  );
}

/** The nodes whose memory this process may use, and some of whose CPUs, if they have any. A GPU's memory has none. */
export function readNumaNodes(sysfs = "/sys/devices/system/node", status = readSmall("/proc/self/status")): NumaNode[] {
  const allowed = (name: string): ((id: number) => boolean) => {
    const list = new RegExp(`^${name}_allowed_list:(.*)$`, "m").exec(status)?.[1];
    const ids = new Set(parseList(list ?? ""));
    return (id) => list === undefined || ids.has(id);
  };
  const [isCpuAllowed, isMemoryAllowed] = [allowed("Cpus"), allowed("Mems")];
  return namesIn(sysfs)
    .filter((name) => /^node\d+$/.test(name))
    .map((name) => ({
      id: Number(name.slice("node".length)),
      cpus: parseList(readSmall(`${sysfs}/${name}/cpulist`)),
      memoryMiB: Math.floor(Number(/MemTotal:\s*(\d+)/.exec(readSmall(`${sysfs}/${name}/meminfo`))?.[1] ?? 0) / 1024),
    }))
    .filter(
      ({ id, cpus, memoryMiB }) =>
        memoryMiB > 0 && isMemoryAllowed(id) && (cpus.length === 0 || cpus.some(isCpuAllowed)),
    )
    .map((node) => ({ ...node, cpus: node.cpus.filter(isCpuAllowed) }))
    .sort((a, b) => a.id - b.id);
}

/** Keeps each container on as few NUMA nodes as it fits. */
export class NumaPlacer {
  /** The ids of the nodes without CPUs. No container is placed on them, but a GPU's driver allocates from them. */
  memoryOnly: number[] = [];
  private nodes: NumaNode[] = [];
  private readonly held = new Map<ContainerId, NumaShare[]>();

  constructor(nodes: NumaNode[]) {
    this.setNodes(nodes);
  }

  setNodes(nodes: NumaNode[]): void {
    this.nodes = nodes.filter(({ cpus }) => cpus.length > 0);
    this.memoryOnly = nodes.filter(({ cpus }) => cpus.length === 0).map(({ id }) => id);
  }

  /** The fewest nodes, then those nearest its GPUs, then the emptiest. Undefined leaves it unbound. */
  place(id: ContainerId, { memory = 0, vcores = 0 }: Resources, near: number[]): NumaShare[] | undefined {
    this.held.delete(id);
    if (this.nodes.length < 2) return undefined;
    const isNear = ({ node }: NumaShare): number => Number(near.includes(node));
    const free = this.free().sort((a, b) => isNear(b) - isNear(a) || b.cores - a.cores);
    const costsOf = (set: NumaShare[]): number[] | undefined => {
      const sum = (amount: (share: NumaShare) => number): number => set.reduce((all, one) => all + amount(one), 0);
      const [cores, memoryMiB] = [sum((one) => one.cores), sum((one) => one.memoryMiB)];
      return cores >= vcores && memoryMiB >= memory ? [-sum(isNear), -cores, -memoryMiB] : undefined;
    };
    for (let size = 1; size <= free.length; size++) {
      const set = cheapestSet(free.slice(0, Math.max(size, MOST_COMPARED)), size, costsOf);
      if (set) return this.assign(id, divide(set, vcores, memory));
    }
    return undefined;
  }

  assign(id: ContainerId, shares: NumaShare[]): NumaShare[] {
    this.held.set(id, shares);
    return shares;
  }

  release(id: ContainerId): void {
    this.held.delete(id);
  }

  /** Without shares it is every node that has CPUs. */
  cpusetOf(shares: NumaShare[] | undefined, gpuMemory: number[] = []): { cpus: string; mems: string } | undefined {
    if (this.nodes.length < 2) return undefined;
    const nodes = this.nodes.filter(({ id }) => shares?.some(({ node }) => node === id) ?? true);
    const mems = [...nodes.map(({ id }) => id), ...gpuMemory];
    return { cpus: nodes.flatMap(({ cpus }) => cpus).join(","), mems: mems.join(",") };
  }

  private free(): NumaShare[] {
    const taken = [...this.held.values()].flat();
    return this.nodes.map(({ id, cpus, memoryMiB }) => {
      const free = { node: id, cores: cpus.length, memoryMiB };
      for (const share of taken.filter(({ node }) => node === id)) {
        free.cores -= share.cores;
        free.memoryMiB -= share.memoryMiB;
      }
      return free;
    });
  }
}

/** Fills the nodes in order. */
function divide(free: NumaShare[], cores: number, memoryMiB: number): NumaShare[] {
  const left = { cores, memoryMiB };
  return free.map((node) => {
    const share = {
      ...node,
      cores: Math.min(node.cores, left.cores),
      memoryMiB: Math.min(node.memoryMiB, left.memoryMiB),
    };
    left.cores -= share.cores;
    left.memoryMiB -= share.memoryMiB;
    return share;
  });
}
