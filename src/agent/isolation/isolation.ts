import { realpathSync } from "node:fs";
import { availableParallelism } from "node:os";
import type { Resources } from "../../model/resources.ts";
import type { Allocation } from "../../protocol/container.ts";
import type { Settings } from "../host/settings.ts";
import { ParentGroup } from "./cgroup.ts";
import { claimOwnGroup, claimUnitGroup } from "./hierarchy.ts";
import { tagOf } from "./leftovers.ts";
import type { Limits } from "./process-set.ts";

/** The kernel's cap is a backstop. It lies above the capacity, so that the agent chooses who goes before it must. */
const BACKSTOP = { factor: 1.1, extraMiB: 256 };

/** How this agent holds containers to what they asked for. */
export class Isolation {
  /** Undefined where processes are only watched. */
  readonly parent: ParentGroup | undefined;
  /** Starts the name of each supervisor, so that a later agent can find it without its record. */
  readonly tag: string;
  private readonly settings: Settings;
  private readonly whyNoGroups: string | undefined;
  /** The unit that should hold the tasks, if it does not run. */
  private readonly absentUnit: string | undefined;
  private readonly cpuCapCores: number | undefined;
  private mostMiB = 0;
  private vcores = 0;

  /** `id` keeps the groups of several agents apart. */
  constructor(settings: Settings, id: string, needs: { cpuset: boolean; devices: boolean }) {
    const { cgroups, cpuLimitPercent, taskUnit } = settings;
    const ofUnit = cgroups && taskUnit ? claimUnitGroup(taskUnit) : undefined;
    const own = cgroups ? (ofUnit ?? claimOwnGroup()) : "they are turned off";
    const isWanted = (controller: string): boolean =>
      controller === "cpuset" || controller === "devices" ? needs[controller] : true;
    this.settings = settings;
    this.tag = tagOf(settings.name, realpathSync(settings.directory));
    this.absentUnit = ofUnit ? undefined : taskUnit;
    this.whyNoGroups = typeof own === "string" ? own : undefined;
    this.parent = typeof own === "string" ? undefined : new ParentGroup(own, `heddle-${id}`, isWanted);
    // The agents of one heddle up divide the limit, since it is the machine's.
    const cores = availableParallelism() / (settings.share?.count ?? 1);
    this.cpuCapCores = cpuLimitPercent === undefined ? undefined : (cores * cpuLimitPercent) / 100;
  }

  describe(): string {
    if (!this.parent) return `no cgroups (${this.whyNoGroups}): it watches process trees, and does not limit CPU`;
    const withoutCpu = this.parent.has("cpu") ? "" : ", without a CPU controller";
    const withoutUnit = this.absentUnit
      ? `, in the agent's own group, since ${this.absentUnit} is not in its slice`
      : "";
    return `cgroups v${this.parent.paths.version}${withoutCpu}${withoutUnit}`;
  }

  /** The cap on memory only ever rises, since a smaller capacity must kill nothing. */
  setCapacity({ memory = 0, vcores = 0 }: Resources): void {
    this.vcores = vcores;
    if (memory <= this.mostMiB && this.mostMiB > 0) return;
    this.mostMiB = memory;
    const hardMiB = this.settings.memoryCheck ? Math.ceil(memory * BACKSTOP.factor + BACKSTOP.extraMiB) : undefined;
    this.parent?.setCap({ hardMiB, quotaCores: this.cpuCapCores });
  }

  hardLimitMiB({ resources }: Allocation): number | undefined {
    const { memoryCheck, elasticMemory } = this.settings;
    return (memoryCheck && !elasticMemory && resources.memory) || undefined;
  }

  limitsOf(allocation: Allocation): Limits {
    const { memory = 0, vcores = 0 } = allocation.resources;
    return {
      hardMiB: this.hardLimitMiB(allocation),
      softMiB: allocation.opportunistic ? 0 : memory,
      cores: allocation.opportunistic ? 0 : vcores,
      quotaCores: this.settings.strictCpu ? this.quotaOf(Math.max(vcores, 1)) : undefined,
      processes: this.settings.processLimit,
    };
  }

  /** A vcore is a core, unless the node offers more vcores than its containers may use cores. */
  private quotaOf(vcores: number): number {
    const cores = this.cpuCapCores ?? availableParallelism();
    return Math.min(cores, vcores * Math.min(1, cores / Math.max(this.vcores, 1)));
  }
}
