import type { ContainerId } from "../../model/ids.ts";
import { addResources, type Resources, shortResource } from "../../model/resources.ts";
import type { Allocation } from "../../protocol/container.ts";
import type { LiveUse } from "../../protocol/nodes.ts";

/** A container that was started and has not ended, as far as resources go. */
export interface StartedContainer {
  allocation: Allocation;
  paused?: boolean;
  /** It has been told to stop, so its resources will soon be free. */
  stopping?: boolean;
  use?: LiveUse;
}

/** Measured cores are counted in steps that add up exactly. */
const CORE_STEPS = 16;

export function needOf({ resources, overcommit }: Allocation): Resources {
  return overcommit ? { ...resources, vcores: 0 } : resources;
}

/** A node's capacity, the containers that use it in the order of their starts, and which must go when it runs short. */
export class NodeResources {
  capacity: Resources;
  private readonly byUse: boolean;
  private readonly containers = new Map<ContainerId, StartedContainer & { charge: Resources }>();
  private readonly guaranteed: Resources = {};
  private readonly charged: Resources = {};

  /** With `byUse`, memory and cores that a container leaves unused count as free for opportunistic ones. */
  constructor(capacity: Resources, byUse: boolean) {
    this.capacity = capacity;
    this.byUse = byUse;
  }

  get(id: ContainerId): Readonly<StartedContainer> | undefined {
    return this.containers.get(id);
  }

  all(): Readonly<StartedContainer>[] {
    return [...this.containers.values()];
  }

  /** Adds a container, or changes one, which keeps its place in the order. */
  put(container: StartedContainer): void {
    const { allocation, paused, stopping, use } = container;
    this.count(allocation.id, -1);
    this.containers.set(allocation.id, { allocation, paused, stopping, use, charge: this.chargeOf(container) });
    this.count(allocation.id, 1);
  }

  change(id: ContainerId, change: Partial<StartedContainer>): void {
    const container = this.containers.get(id);
    if (container) this.put({ ...container, ...change });
  }

  remove(id: ContainerId): void {
    this.count(id, -1);
    this.containers.delete(id);
  }

  get free(): Resources {
    return addResources({ ...this.capacity }, this.charged, -1);
  }

  /** The resource for lack of which it cannot start now. */
  shortFor(allocation: Allocation): string | undefined {
    const need = needOf(allocation);
    const short = shortResource(need, this.free);
    if (short !== undefined || !this.byUse || allocation.opportunistic) return short;
    return shortResource(need, addResources({ ...this.capacity }, this.guaranteed, -1));
  }

  /**
   * The opportunistic containers that must go for `need` to fit: the newest, and no more than are needed. `grown` names
   * the container whose need it is, if it already runs.
   */
  toDisplace(need: Resources, grown?: ContainerId): StartedContainer[] {
    const available = addResources(this.free, this.containers.get(grown ?? -1)?.charge ?? {});
    const containers = [...this.containers.values()];
    for (const { stopping, charge } of containers) if (stopping) addResources(available, charge);
    const candidates = containers.filter(({ allocation, stopping }) => allocation.opportunistic && !stopping);
    for (const { charge } of candidates) addResources(available, charge);
    if (shortResource(need, available) !== undefined) return [];
    return candidates.filter(({ charge }) => {
      if (shortResource(need, addResources(available, charge, -1)) === undefined) return false;
      addResources(available, charge);
      return true;
    });
  }

  /**
   * Who must go because the containers together use more memory than the node has: those over their request first,
   * opportunistic before guaranteed, newest first.
   */
  overflow(): StartedContainer[] {
    const staying = this.all().filter(({ stopping }) => !stopping);
    // A node that was made smaller still owes what it has promised.
    const limitMiB = Math.max(this.capacity.memory ?? 0, this.guaranteed.memory ?? 0);
    let excessMiB = staying.reduce((sum, { use }) => sum + (use?.memoryMiB ?? 0), -limitMiB);
    const rank = (one: StartedContainer): number =>
      (isOverRequest(one) ? 2 : 0) + (one.allocation.opportunistic ? 1 : 0);
    const candidates = staying.filter((one) => one.use && rank(one) > 0).reverse();
    return candidates
      .sort((a, b) => rank(b) - rank(a))
      .filter(({ use }) => {
        const mustGo = excessMiB > 0;
        excessMiB -= use?.memoryMiB ?? 0;
        return mustGo;
      });
  }

  private chargeOf({ allocation, paused, use }: StartedContainer): Resources {
    if (!paused && !use) return needOf(allocation);
    const charge = { ...needOf(allocation) };
    if (this.byUse && use) {
      charge.memory = Math.min(charge.memory ?? 0, Math.ceil(use.memoryMiB));
      charge.vcores = Math.min(charge.vcores ?? 0, Math.round(use.cpus * CORE_STEPS) / CORE_STEPS);
    }
    if (paused) charge.vcores = 0;
    return charge;
  }

  private count(id: ContainerId, times: number): void {
    const container = this.containers.get(id);
    if (!container) return;
    addResources(this.charged, container.charge, times);
    if (!container.allocation.opportunistic) addResources(this.guaranteed, needOf(container.allocation), times);
  }
}

export function isOverRequest({ allocation, use }: StartedContainer): boolean {
  return (use?.memoryMiB ?? 0) > (allocation.resources.memory ?? 0);
}
