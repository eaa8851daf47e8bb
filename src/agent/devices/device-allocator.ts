import type { ContainerId } from "../../model/ids.ts";
import type { Allocation } from "../../protocol/container.ts";
import type { Limits } from "../isolation/process-set.ts";
import type { Gpus } from "./gpus.ts";
import type { NumaPlacer, NumaShare } from "./numa.ts";

export interface Binding {
  numa?: NumaShare[];
  /** What keeps the container to its NUMA nodes and its GPUs. */
  limits: Pick<Limits, "cpuset" | "deniedGpus">;
}

/** Which GPUs and NUMA nodes each container has. The scheduler only counts them. */
export class DeviceAllocator {
  private readonly gpus: Gpus;
  private readonly numa: NumaPlacer;

  constructor(gpus: Gpus, numa: NumaPlacer) {
    this.gpus = gpus;
    this.numa = numa;
  }

  get hasGpus(): boolean {
    return this.gpus.devices.length > 0;
  }

  /** The ids of its GPUs, or undefined if too few of the free ones work. */
  takeGpus({ id, resources }: Allocation): string[] | undefined {
    return this.gpus.take(id, resources.gpu ?? 0)?.map((gpu) => gpu.id);
  }

  /** Chooses its NUMA nodes, near its GPUs. */
  bind({ id, resources }: Allocation, gpuIds: string[]): Binding {
    const near = this.gpus.devices.flatMap((gpu) => (gpuIds.includes(gpu.id) ? (gpu.numaNode ?? []) : []));
    const numa = this.numa.place(id, resources, near);
    return { numa, limits: { cpuset: this.numa.cpusetOf(numa), deniedGpus: this.gpus.deniedTo(gpuIds) } };
  }

  /** Takes back what an earlier agent gave out. */
  adopt(id: ContainerId, gpuIds: string[], numa: NumaShare[] | undefined): void {
    this.gpus.assign(id, gpuIds);
    if (numa) this.numa.assign(id, numa);
  }

  release(id: ContainerId): void {
    this.gpus.release(id);
    this.numa.release(id);
  }
}
