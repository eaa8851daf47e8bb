/**
 * The capacity of the default partition, against which reservations are planned.
 *
 * A node that takes no new work is *closed*. A new reservation must fit without the closed nodes. But a node also
 * closes for a moment whenever its agent restarts, which must not cost anyone a reservation. So there are two
 * figures: `open` falls at once, and `retained` follows it only after a grace. Both rise at once, and both fall at once
 * when a node leaves the cluster.
 */
import { type Resources, shortResource } from "../../src/model/resources.ts";
import type { Effects } from "../../src/runtime/actor.ts";

const CLOSURE_GRACE_MS = 60_000;

/** Both figures are undefined until the scheduler has reported the capacity. */
export class PlannedCapacity {
  /** Of the nodes that take work now. New bookings must fit in it. */
  open: Resources | undefined;
  /** The same, with the nodes that have only just closed. Bookings that do not fit in it are moved or dropped. */
  retained: Resources | undefined;
  private readonly effects: Effects;
  private readonly changed: () => void;

  constructor(effects: Effects, changed: () => void) {
    this.effects = effects;
    this.changed = changed;
  }

  /** `total` includes the closed nodes. */
  set(total: Resources, open: Resources): void {
    const earlier = this.retained ?? total;
    const wasInGrace = this.open !== undefined && shortResource(earlier, this.open) !== undefined;
    const retained: Resources = {};
    for (const [name, amount] of Object.entries(total)) {
      retained[name] = Math.max(open[name] ?? 0, Math.min(amount, earlier[name] ?? 0));
    }
    this.open = open;
    this.retained = retained;
    if (!wasInGrace && shortResource(retained, open)) {
      this.effects.setTimer("reservations/closure", this.effects.now + CLOSURE_GRACE_MS, () => {
        this.retained = this.open;
        this.changed();
      });
    }
    this.changed();
  }
}
