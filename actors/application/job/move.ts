import { isRefusal, type Refusal, refusal } from "../../../src/model/errors.ts";
import type { AdmissionRequest, Verdict } from "../../../src/protocol/control.ts";

type Change = NonNullable<AdmissionRequest["change"]>;

/** A job's request for another queue or priority, until the queues have decided. The caller repeats it, so it is not saved. */
export class Move {
  change: Change | undefined;
  private readonly done: ((refused?: Refusal) => void)[] = [];
  private serial = 0;

  /** Returns false if there is nothing new to ask the queues. */
  open(change: Omit<Change, "serial">, now: number, done: (refused?: Refusal) => void): boolean {
    if (this.change) {
      // A repeated call waits for the same verdict.
      if (this.change.queue === change.queue && this.change.priority === change.priority) this.done.push(done);
      else done(refusal("unavailable", "an earlier change of the job awaits its queue"));
      return false;
    }
    // From the clock, so that a verdict for an earlier owner of the shard is not taken for this one's.
    this.serial = Math.max(this.serial + 1, now);
    this.change = { ...change, serial: this.serial };
    this.done.push(done);
    return true;
  }

  decide({ serial, outcome }: Verdict): void {
    if (serial === this.change?.serial) this.close(isRefusal(outcome) ? outcome : undefined);
  }

  close(refused?: Refusal): void {
    this.change = undefined;
    for (const done of this.done.splice(0)) done(refused);
  }
}
