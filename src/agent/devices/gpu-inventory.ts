import { messageOf } from "../../model/errors.ts";
import { GPU_MODEL, sharedGpuModel } from "../../model/gpu-model.ts";
import type { NodeOptions } from "../host/settings.ts";
import { chooseGpus } from "./gpu-choice.ts";
import { type Gpu, Gpus } from "./gpus.ts";
import { readNumaNodes } from "./numa.ts";
import { findGpus, workingGpus } from "./nvidia-smi.ts";

/** Finds the machine's GPUs, and watches them. At boot an agent may start before the driver does. */
export class GpuInventory {
  readonly gpus = new Gpus([]);
  /** How many it gives out before any are made up to reach a declared count. */
  count = 0;
  /** What was wrong with nvidia-smi, for as long as it has never answered. */
  fault: string | undefined;
  private readonly options: NodeOptions;
  private warning: string | undefined;

  static async open(options: NodeOptions): Promise<GpuInventory> {
    const inventory = new GpuInventory(options);
    inventory.stock(await findGpus(readNumaNodes()));
    return inventory;
  }

  private constructor(options: NodeOptions) {
    this.options = options;
  }

  get warnings(): string[] {
    const failed = this.gpus.devices.filter((gpu) => gpu.failed);
    return [
      ...(this.fault ? [`${this.fault}; it is tried again at each health check`] : []),
      ...(this.warning ? [this.warning] : []),
      ...failed.map(({ id }) => `the GPU ${id} has failed and is withdrawn`),
    ];
  }

  /** Only what holds for every device, since a task may get any. */
  get attributes(): Record<string, string> {
    const { devices } = this.gpus;
    const model = sharedGpuModel(devices.map((gpu) => gpu.model ?? ""));
    const memoryMiB = Math.min(...devices.map((gpu) => gpu.memoryMiB ?? 0));
    return {
      ...(model && { [GPU_MODEL]: model }),
      ...(devices.length > 0 && memoryMiB > 0 && { "gpu.memory": String(memoryMiB) }),
    };
  }

  /** Asks nvidia-smi again. If this is its first answer, `found` is called before any of the GPUs can be given out. */
  async check(found: () => void): Promise<void> {
    if (this.fault === undefined) {
      await this.markFailures();
      return;
    }
    const listed = await findGpus(readNumaNodes());
    try {
      if (typeof listed === "string") throw new Error(listed);
      this.stock(listed);
    } catch (error) {
      this.fault = messageOf(error);
      return;
    }
    found();
  }

  private stock(listed: Gpu[] | string): void {
    const { resources, share } = this.options;
    const found = typeof listed === "string" ? [] : listed;
    const { devices, warning } = chooseGpus(found, this.options, process.env.CUDA_VISIBLE_DEVICES);
    // Made-up numbers lie above those of all real cards, and apart from those of the machine's other agents.
    const unused = Math.max(-1, ...[...found, ...devices].map(({ index }) => index)) + 1;
    this.gpus.offer(devices, found, unused && unused + (share?.index ?? 0) * (resources?.gpu ?? 0));
    this.count = devices.length;
    this.warning = warning;
    this.fault = typeof listed === "string" ? listed : undefined;
  }

  private async markFailures(): Promise<void> {
    if (!this.gpus.devices.some(({ card }) => card)) return;
    const working = await workingGpus(this.gpus.ofMachine);
    for (const gpu of this.gpus.ofMachine) if (gpu.card) gpu.failed = !working.has(gpu.id);
  }
}
