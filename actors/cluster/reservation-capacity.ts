import { type Resources, shortResource } from "../../src/model/resources.ts";
import type { Effects } from "../../src/runtime/actor.ts";

/** A node closes for a moment whenever its agent restarts, which must not cost anyone a reservation. */
const CLOSURE_GRACE_MS = 60_000;

/** The size of the unlabelled nodes, as the plans count it. Both figures are undefined until the scheduler has said. */
export class PlannedSize {
  /** Of the nodes that take work now. New bookings must fit in it. */
  open: Resources | undefined;
  /** The same, with the nodes that have only just closed. Bookings that do not fit in it are moved or dropped. */
  lasting: Resources | undefined;
  private readonly effects: Effects;
  private readonly changed: () => void;

  constructor(effects: Effects, changed: () => void) {
    this.effects = effects;
    this.changed = changed;
  }

  /** `total` includes the closed nodes. */
  set(total: Resources, open: Resources): void {
    const earlier = this.lasting ?? total;
    const wasInGrace = this.open !== undefined && shortResource(earlier, this.open) !== undefined;
    const lasting: Resources = {};
    for (const [name, amount] of Object.entries(total)) {
      lasting[name] = Math.max(open[name] ?? 0, Math.min(amount, earlier[name] ?? 0));
    }
    this.open = open;
    this.lasting = lasting;
    if (!wasInGrace && shortResource(lasting, open)) {
      this.effects.setTimer("reservations/closure", this.effects.now + CLOSURE_GRACE_MS, () => {
        this.lasting = this.open;
        this.changed();
      });
    }
    this.changed();
  }
}
