import type { ContainerId } from "../model/ids.ts";
import { addResources, type Resources, shortResource } from "../model/resources.ts";
import type { Allocation } from "../protocol/container.ts";
import type { LiveUse } from "../protocol/nodes.ts";

/** A container that has processes, as far as room goes. */
export interface Occupant {
  allocation: Allocation;
  paused?: boolean;
  /** It has been told to stop, so its room is on its way back. */
  stopping?: boolean;
  use?: LiveUse;
}

/** Measured cores are counted in steps that add up exactly. */
const CORE_STEPS = 16;

export function needOf({ resources, overcommit }: Allocation): Resources {
  return overcommit ? { ...resources, vcores: 0 } : resources;
}

/** Who occupies a node, in the order of their starts, and who must go when it runs short. */
export class Room {
  capacity: Resources;
  private readonly byUse: boolean;
  private readonly occupants = new Map<ContainerId, Occupant & { charge: Resources }>();
  private readonly guaranteed: Resources = {};
  private readonly charged: Resources = {};

  /** With `byUse`, memory and cores that a container leaves unused are room for opportunistic ones. */
  constructor(capacity: Resources, byUse: boolean) {
    this.capacity = capacity;
    this.byUse = byUse;
  }

  get(id: ContainerId): Readonly<Occupant> | undefined {
    return this.occupants.get(id);
  }

  all(): Readonly<Occupant>[] {
    return [...this.occupants.values()];
  }

  /** Adds an occupant, or changes one, which keeps its place in the order. */
  put(occupant: Occupant): void {
    const { allocation, paused, stopping, use } = occupant;
    this.count(allocation.id, -1);
    this.occupants.set(allocation.id, { allocation, paused, stopping, use, charge: this.chargeOf(occupant) });
    this.count(allocation.id, 1);
  }

  change(id: ContainerId, change: Partial<Occupant>): void {
    const occupant = this.occupants.get(id);
    if (occupant) this.put({ ...occupant, ...change });
  }

  remove(id: ContainerId): void {
    this.count(id, -1);
    this.occupants.delete(id);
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
   * the occupant whose need it is, if it already runs.
   */
  toDisplace(need: Resources, grown?: ContainerId): Occupant[] {
    const room = addResources(this.free, this.occupants.get(grown ?? -1)?.charge ?? {});
    const occupants = [...this.occupants.values()];
    for (const { stopping, charge } of occupants) if (stopping) addResources(room, charge);
    const candidates = occupants.filter(({ allocation, stopping }) => allocation.opportunistic && !stopping);
    for (const { charge } of candidates) addResources(room, charge);
    if (shortResource(need, room) !== undefined) return [];
    return candidates.filter(({ charge }) => {
      if (shortResource(need, addResources(room, charge, -1)) === undefined) return false;
      addResources(room, charge);
      return true;
    });
  }

  /**
   * Who must go because the containers together use more memory than the node has: those over their request first,
   * opportunistic before guaranteed, newest first.
   */
  overflow(): Occupant[] {
    const staying = this.all().filter(({ stopping }) => !stopping);
    // A node that was made smaller still owes what it has promised.
    const limitMiB = Math.max(this.capacity.memory ?? 0, this.guaranteed.memory ?? 0);
    let excessMiB = staying.reduce((sum, { use }) => sum + (use?.memoryMiB ?? 0), -limitMiB);
    const rank = (one: Occupant): number => (isOverRequest(one) ? 2 : 0) + (one.allocation.opportunistic ? 1 : 0);
    const candidates = staying.filter((one) => one.use && rank(one) > 0).reverse();
    return candidates
      .sort((a, b) => rank(b) - rank(a))
      .filter(({ use }) => {
        const mustGo = excessMiB > 0;
        excessMiB -= use?.memoryMiB ?? 0;
        return mustGo;
      });
  }

  private chargeOf({ allocation, paused, use }: Occupant): Resources {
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
    const occupant = this.occupants.get(id);
    if (!occupant) return;
    addResources(this.charged, occupant.charge, times);
    if (!occupant.allocation.opportunistic) addResources(this.guaranteed, needOf(occupant.allocation), times);
  }
}

export function isOverRequest({ allocation, use }: Occupant): boolean {
  return (use?.memoryMiB ?? 0) > (allocation.resources.memory ?? 0);
}
