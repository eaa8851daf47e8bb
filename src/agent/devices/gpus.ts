import type { ContainerId } from "../../model/ids.ts";
import type { GpuView } from "../../protocol/nodes.ts";
import { cheapestSet } from "./combinations.ts";

/** Every set of this many free devices is compared. */
const MOST_COMPARED = 16;
const MOST_DECLARED = 4096;
const DISTANCES: Record<string, number> = { X: 0, PIX: 100, PXB: 200, PHB: 300, NODE: 400 };
const FARTHEST = 500;

/** A card, or a MIG instance of one. */
export interface Gpu extends GpuView {
  /** The card's place in nvidia-smi's listings. */
  index: number;
  /** The card's UUID, if nvidia-smi found it. */
  card?: string;
  /** The card's place in the order of PCI addresses. */
  busOrder?: number;
  /** The N of its `/dev/nvidiaN`. */
  minor?: number;
  /** The NUMA node of the nearest CPUs. */
  numaNode?: number;
  /** The NUMA node that its own memory is, where nvidia-smi names one. */
  memoryNode?: number;
  links?: string[];
}

function distance(from: Gpu, to: Gpu): number {
  const link = from.links?.[to.index] ?? (from.index === to.index ? "X" : "");
  const lanes = /^NV(\d+)$/.exec(link)?.[1];
  return lanes ? Math.max(1, 50 - Number(lanes)) : (DISTANCES[link] ?? FARTHEST);
}

function sumOfDistances(set: Gpu[], others: Gpu[]): number {
  let sum = 0;
  for (const from of set) for (const to of others) sum += distance(from, to);
  return sum;
}

/** The best-connected set; among equals, the one that leaves the best-connected rest. */
export function bestConnected(among: Gpu[], count: number): Gpu[] | undefined {
  const compared = among.slice(0, Math.max(count, MOST_COMPARED));
  return cheapestSet(compared, count, (set) => [sumOfDistances(set, set), -sumOfDistances(set, compared)]);
}

/** Who holds which device. */
export class Gpus {
  /** Those that this agent gives out. */
  devices: Gpu[] = [];
  /** Whether cgroups keep a task from the cards that it is denied. */
  isFenced = false;
  /** The machine's other GPUs. */
  private others: Gpu[] = [];
  private readonly holders = new Map<string, ContainerId>();
  private firstNumber = 0;

  constructor(devices: Gpu[]) {
    this.offer(devices, [], 0);
  }

  /** Replaces the devices, and keeps their holders. Devices that are only declared are numbered from `firstNumber`. */
  offer(devices: Gpu[], found: Gpu[], firstNumber: number): void {
    this.devices = [...devices];
    this.others = found.filter((gpu) => !devices.includes(gpu));
    this.firstNumber = firstNumber;
  }

  get ofMachine(): Gpu[] {
    return [...this.devices, ...this.others];
  }

  /** Of every card of the machine, also those that this agent does not give out. */
  get minors(): number[] {
    return [...new Set(this.ofMachine.flatMap(({ minor }) => minor ?? []))];
  }

  /** A card that was given out by its number, before nvidia-smi had answered, is held too. */
  get free(): Gpu[] {
    return this.working.filter(({ id, index }) => !this.holders.has(id) && !this.holders.has(String(index)));
  }

  get working(): Gpu[] {
    return this.devices.filter(({ failed }) => !failed);
  }

  /** For a count that the operator has declared without devices to match. They are known by their numbers. */
  declare(count: number): void {
    while (this.devices.length < Math.min(count, MOST_DECLARED)) {
      this.devices.push({ id: String(this.firstNumber), index: this.firstNumber++ });
    }
  }

  /** Takes the best set `among` the free devices. */
  take(id: ContainerId, count: number, among = this.free): Gpu[] | undefined {
    const set = bestConnected(among, count);
    for (const gpu of set ?? []) this.holders.set(gpu.id, id);
    return set;
  }

  assign(id: ContainerId, gpus: string[]): void {
    for (const gpu of gpus) this.holders.set(gpu, id);
  }

  release(id: ContainerId): void {
    for (const [gpu, holder] of this.holders) if (holder === id) this.holders.delete(gpu);
  }

  /** In the order of `ids`. */
  named(ids: string[]): Gpu[] {
    return ids.flatMap((id) => this.devices.find((gpu) => gpu.id === id || String(gpu.index) === id) ?? []);
  }

  /** The cards that a holder of these devices may not open. */
  deniedTo(gpus: string[]): number[] {
    const own = this.named(gpus);
    return this.minors.filter((minor) => !own.some((gpu) => gpu.minor === minor));
  }
}
