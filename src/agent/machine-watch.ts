import { hostname } from "node:os";
import { parseResources } from "../formats/values/resources.ts";
import { messageOf } from "../model/errors.ts";
import type { Resources } from "../model/resources.ts";
import type { Machine } from "../protocol/nodes.ts";
import type { Cancel } from "../runtime/ports.ts";
import { detectResources, offeredResources } from "./devices/detect.ts";
import { GpuInventory } from "./devices/gpu-inventory.ts";
import type { Gpus } from "./devices/gpus.ts";
import { NumaPlacer, readNumaNodes } from "./devices/numa.ts";
import { checkScript } from "./health/health-script.ts";
import type { Readiness } from "./health/readiness.ts";
import { type Directories, directoriesFor } from "./host/directories.ts";
import type { Settings } from "./host/settings.ts";
import type { StateDirectory } from "./host/state-directory.ts";
import { repeatEvery, runCommand } from "./host/system.ts";
import { Isolation } from "./isolation/isolation.ts";

const COMMAND_MS = 30_000;
const NOTHING: Resources = { memory: 0, vcores: 0 };

/** The machine under a real agent: what it has, and how it is. */
export class MachineWatch {
  readonly host: string;
  readonly directories: Directories;
  readonly isolation: Isolation;
  readonly gpus: Gpus;
  readonly numa: NumaPlacer;
  private readonly settings: Settings;
  private readonly state: StateDirectory;
  private readonly inventory: GpuInventory;
  private declared: Resources = {};
  /** Whether the GPUs are real ones, of which nobody can declare more. */
  private hasFixedGpus = false;
  private whyNoFence: string | undefined;
  private readonly warnings: Record<"start" | "hardware" | "capacity", string[]> = {
    start: [],
    hardware: [],
    capacity: [],
  };
  private polled: Resources | undefined;
  private rack: string | undefined;
  private scriptFault: string | undefined;
  private readiness: Readiness | undefined;

  static async open(settings: Settings, state: StateDirectory): Promise<MachineWatch> {
    const watch = new MachineWatch(settings, state, await GpuInventory.open(settings));
    await Promise.all([watch.findRack(), watch.pollCapacity(), watch.checkHealth()]);
    return watch;
  }

  private constructor(settings: Settings, state: StateDirectory, inventory: GpuInventory) {
    const numaNodes = settings.numa ? readNumaNodes() : [];
    this.settings = settings;
    this.state = state;
    this.host = settings.host ?? hostname();
    this.directories = directoriesFor(settings, state);
    this.inventory = inventory;
    this.gpus = inventory.gpus;
    this.isolation = new Isolation(settings, state.id, {
      cpuset: numaNodes.filter(({ cpus }) => cpus.length > 0).length > 1,
      devices: this.gpus.minors.length > 0 || inventory.fault !== undefined,
    });
    this.numa = new NumaPlacer([]);
    this.warnings.start = [...(settings.warnings ?? [])];
    this.surveyHardware();
  }

  describe(): Machine {
    const { maxResources, capacityCommand, capacityEvict, label, attributes, opportunisticQueue, yarn } = this.settings;
    const { devices, working } = this.gpus;
    const capacity = capacityCommand === undefined ? this.declared : this.lent();
    const gpuCeiling = this.hasFixedGpus && { gpu: Math.min(working.length, maxResources?.gpu ?? working.length) };
    const warnings = [
      ...Object.values(this.warnings).flat(),
      ...(this.readiness?.warnings ?? []),
      ...this.inventory.warnings,
    ];
    const placement = {
      partition: label,
      rack: this.rack,
      attributes: { ...this.inventory.attributes, ...attributes },
    };
    return {
      kind: "machine",
      incarnation: this.state.incarnation,
      host: this.host,
      capacity,
      ceiling: maxResources || gpuCeiling ? { ...maxResources, ...gpuCeiling } : undefined,
      evict: capacityEvict,
      placement,
      unhealthy: this.scriptFault ?? this.readiness?.fault,
      warnings: warnings.length > 0 ? warnings : undefined,
      isolation: [this.isolation.describe(), ...this.describeFence()].join("; "),
      gpus:
        devices.length > 0
          ? devices.map(({ id, model, memoryMiB, failed }) => ({ id, model, memoryMiB, failed }))
          : undefined,
      opportunisticBound: opportunisticQueue,
      yarn,
    };
  }

  /** From now on the node is unhealthy whenever it cannot start tasks. */
  consult(readiness: Readiness): void {
    this.readiness = readiness;
    void readiness.check();
  }

  resized(capacity: Resources): void {
    this.isolation.setCapacity(capacity);
    if (!this.hasFixedGpus) this.gpus.declare(capacity.gpu ?? 0);
  }

  /** Calls `changed` whenever `describe` may have something new. */
  watch(changed: () => void): Cancel {
    const { healthIntervalMs, capacityIntervalMs, capacityCommand } = this.settings;
    const cancels = [repeatEvery(healthIntervalMs, () => this.checkHealth().then(changed))];
    const { readiness } = this;
    if (readiness) {
      readiness.changed = changed;
      cancels.push(
        repeatEvery(healthIntervalMs, () => readiness.check()),
        () => (readiness.changed = undefined),
      );
    }
    if (capacityCommand) cancels.push(repeatEvery(capacityIntervalMs, () => this.pollCapacity().then(changed)));
    if (this.inventory.fault !== undefined || this.gpus.devices.some(({ card }) => card))
      cancels.push(
        repeatEvery(healthIntervalMs, () => this.inventory.check(() => this.surveyHardware()).then(changed)),
      );
    return () => {
      for (const cancel of cancels) cancel();
    };
  }

  /** Until the command has answered, the machine may be someone else's. */
  private lent(): Resources {
    const isNothing = !this.polled || Object.keys(this.polled).length === 0;
    const none = Object.fromEntries(Object.keys({ ...NOTHING, ...this.declared }).map((name) => [name, 0]));
    return isNothing ? none : { ...this.declared, ...this.polled };
  }

  /** At the start, and again if the GPUs are found later. Their driver may bring NUMA nodes online. */
  private surveyHardware(): void {
    const { resources = {}, oversubscribe } = this.settings;
    const { count } = this.inventory;
    const { parent } = this.isolation;
    const detected = { ...detectResources(), ...(count > 0 && { gpu: count }) };
    const offered = oversubscribe
      ? { capacity: { ...detected, ...resources }, warnings: [] }
      : offeredResources(detected, resources);
    this.declared = offered.capacity;
    this.warnings.hardware = offered.warnings;
    this.hasFixedGpus = count > 0 && count >= (this.declared.gpu ?? 0);
    this.gpus.declare(this.declared.gpu ?? 0);
    const { minors } = this.gpus;
    this.whyNoFence = minors.length > 0 ? parent?.whyNoFence(minors) : undefined;
    this.gpus.isFenced = parent !== undefined && minors.length > 0 && this.whyNoFence === undefined;
    parent?.admitNewNumaNodes();
    this.numa.setNodes(parent?.has("cpuset") ? readNumaNodes() : []);
  }

  private describeFence(): string[] {
    const { devices } = this.gpus;
    if (devices.length === 0) return [];
    if (this.whyNoFence) return [`GPUs not fenced (${this.whyNoFence})`];
    if (!this.gpus.isFenced || devices.some(({ minor }) => minor === undefined)) return ["GPUs not fenced"];
    const hasMig = devices.some(({ id }) => id.startsWith("MIG-"));
    return [hasMig ? "GPUs fenced by card: MIG instances of one card are not fenced from each other" : "GPUs fenced"];
  }

  private async findRack(): Promise<void> {
    const { rack, topologyScript } = this.settings;
    this.rack = rack;
    if (rack !== undefined || topologyScript === undefined) return;
    const { stdout, failure } = await runCommand([topologyScript, this.host], COMMAND_MS);
    this.rack = (!failure && stdout.trim().split(/\s+/)[0]) || undefined;
    if (!this.rack) this.warnings.start.push(`it has no rack: its topology script ${failure ?? "printed nothing"}`);
  }

  private async pollCapacity(): Promise<void> {
    const { capacityCommand, name } = this.settings;
    if (capacityCommand === undefined) return;
    const { stdout, failure } = await runCommand(["/bin/sh", "-c", capacityCommand], COMMAND_MS, { HEDDLE_NODE: name });
    try {
      const text = stdout.trim();
      if (failure || text === "") throw new Error(`it ${failure ?? "printed nothing"}`);
      this.polled =
        text === "0" ? {} : parseResources(text.startsWith("{") ? JSON.parse(text) : text.replaceAll("\n", ","));
      this.warnings.capacity = [];
    } catch (error) {
      this.warnings.capacity = [
        `its capacity command failed, so the last capacity stands: ${messageOf(error).slice(0, 300)}`,
      ];
    }
  }

  private async checkHealth(): Promise<void> {
    this.scriptFault = await checkScript(this.settings);
  }
}
