import { invariant } from "../../model/errors.ts";
import type { ContainerId } from "../../model/ids.ts";
import type { Container } from "./job.ts";

const FIRST_SIZE = 1024;

/**
 * The live containers by id, chained through the containers themselves. Ids rise by one, so a grant writes next to the
 * last and a release reads one slot. A Map costs several cache misses for each, and rehashes as entries come and go.
 */
export class ContainerTable {
  size = 0;
  private slots = new Array<Container | undefined>(FIRST_SIZE).fill(undefined);

  get(id: ContainerId): Container | undefined {
    let container = this.slots[this.slotOf(id)];
    while (container && container.id !== id) container = container.nextInSlot;
    return container;
  }

  add(container: Container): void {
    invariant(this.get(container.id) === undefined, "no two containers have one id");
    if (++this.size * 2 > this.slots.length) {
      const all = this.values();
      this.slots = new Array(this.slots.length * 2).fill(undefined);
      for (const earlier of all) this.link(earlier);
    }
    this.link(container);
  }

  remove(container: Container): void {
    const slot = this.slotOf(container.id);
    let before = this.slots[slot];
    if (before === container) this.slots[slot] = container.nextInSlot;
    else {
      while (before && before.nextInSlot !== container) before = before.nextInSlot;
      invariant(before, "a container is released once");
      before.nextInSlot = container.nextInSlot;
    }
    this.size--;
  }

  /** A copy, in no order. */
  values(): Container[] {
    const all: Container[] = [];
    for (const first of this.slots)
      for (let container = first; container; container = container.nextInSlot) all.push(container);
    return all;
  }

  private slotOf(id: ContainerId): number {
    return id & (this.slots.length - 1);
  }

  private link(container: Container): void {
    const slot = this.slotOf(container.id);
    container.nextInSlot = this.slots[slot];
    this.slots[slot] = container;
  }
}
