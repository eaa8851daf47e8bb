import { HeddleError } from "../../model/errors.ts";
import type { ContainerId } from "../../model/ids.ts";
import type { GpuView } from "../../protocol/nodes.ts";
import type { NodeOptions } from "../host/settings.ts";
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
  minor?: number;
  numaNode?: number;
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

/** The devices that this agent gives out: those that the operator names, or else its part of those found. */
export function chooseGpus(found: Gpu[], { gpus: named, resources, share }: NodeOptions): Gpu[] {
  const all = named
    ? [...new Map(named.flatMap((name) => resolve(name, found)).map((gpu) => [gpu.id, gpu])).values()]
    : found;
  if (!share) return all;
  const each = resources?.gpu ?? Math.ceil(all.length / share.count);
  return all.slice(share.index * each, (share.index + 1) * each);
}

function resolve(name: string, found: Gpu[]): Gpu[] {
  const [id = "", minor] = name.split(":");
  const matching = found.filter((gpu) => [gpu.id, gpu.card, String(gpu.index)].includes(id));
  if (matching.length > 0) return matching;
  if (found.length > 0) throw new HeddleError("invalid", `nvidia-smi lists no GPU ${id}; check --gpus`);
  return [{ id, index: /^\d+$/.test(id) ? Number(id) : -1, minor: minor === undefined ? undefined : Number(minor) }];
}

/** Who holds which device. */
export class Gpus {
  readonly devices: Gpu[];
  /** Of every card of the machine, also those that this agent does not give out. */
  readonly minors: number[];
  private readonly holders = new Map<string, ContainerId>();
  private firstNumber: number;

  /** Devices that are only declared are numbered from `firstNumber`. */
  constructor(devices: Gpu[], others: Gpu[] = [], firstNumber = 0) {
    this.devices = devices;
    this.minors = [...new Set([...devices, ...others].flatMap(({ minor }) => minor ?? []))];
    this.firstNumber = firstNumber;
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

  /** The best-connected set; among equals, the one that leaves the best-connected rest. */
  take(id: ContainerId, count: number): Gpu[] | undefined {
    if (count === 0) return [];
    const free = this.working.filter((gpu) => !this.holders.has(gpu.id)).slice(0, Math.max(count, MOST_COMPARED));
    const set = cheapestSet(free, count, (chosen) => [sumOfDistances(chosen, chosen), -sumOfDistances(chosen, free)]);
    for (const gpu of set ?? []) this.holders.set(gpu.id, id);
    return set;
  }

  assign(id: ContainerId, gpus: string[]): void {
    for (const gpu of gpus) this.holders.set(gpu, id);
  }

  release(id: ContainerId): void {
    for (const [gpu, holder] of this.holders) if (holder === id) this.holders.delete(gpu);
  }

  /** The cards that a holder of these devices may not open. */
  deniedTo(gpus: string[]): number[] {
    const own = this.devices.filter(({ id }) => gpus.includes(id));
    return this.minors.filter((minor) => !own.some((gpu) => gpu.minor === minor));
  }
}
