/**
 * Decides when the scheduler needs a job's demand again.
 *
 * The scheduler counts each grant off the demand that it has, so a job that only takes its grants need send nothing. The
 * tracker does the same subtraction, and so knows what the scheduler believes. At the end of each turn in which the job
 * did anything, that is compared with what the job wants now, and any difference is sent. No code that changes a job has
 * to announce it, so none can forget to and leave the job waiting beside free capacity.
 */
import type { NodeName } from "../../../src/model/ids.ts";
import type { Admission } from "../../../src/protocol/control.ts";
import type { ContainerChange } from "../../../src/protocol/scheduling-terms.ts";
import type { Want } from "../drivers/driver.ts";

/** All that can change in a job's demand. The objects in it are replaced when they change, and compared by identity. */
export interface DemandState {
  /** The queue, the priority and the terms of every ask follow from it. */
  admission: Admission;
  wants: Want[];
  changes: ContainerChange[] | undefined;
  blocklist: NodeName[] | undefined;
  avoided: NodeName[] | undefined;
}

export class DemandTracker {
  private believed: DemandState | undefined;

  /** It takes over `state.wants`, and lowers their counts. */
  sent(state: DemandState): void {
    this.believed = state;
  }

  /** For every grant, whether the job takes it or not. */
  granted(ask: number): void {
    const wants = this.believed?.wants;
    // A group's ask is found at once, since its id is its position.
    const want = wants?.[ask]?.id === ask ? wants[ask] : wants?.find(({ id }) => id === ask);
    if (want && want.count > 0) want.count--;
  }

  isKnownToScheduler(state: DemandState): boolean {
    const { believed } = this;
    return (
      believed?.admission === state.admission &&
      believed.blocklist === state.blocklist &&
      areSameWants(believed.wants, state.wants) &&
      areSame(believed.changes, state.changes, Object.is) &&
      areSame(believed.avoided, state.avoided, Object.is)
    );
  }
}

/** A master drops an ask that its grants have used up, which is no news to the scheduler. */
function areSameWants(believed: Want[], present: Want[]): boolean {
  const open = (wants: Want[]): Want[] => wants.filter(({ count }) => count > 0);
  return areSame(believed, present, isSameWant) || areSame(open(believed), open(present), isSameWant);
}

function isSameWant(a: Want, b: Want | undefined): boolean {
  return a.id === b?.id && a.count === b.count && a.shape === b.shape;
}

function areSame<T>(a: T[] | undefined, b: T[] | undefined, isSame: (a: T, b: T | undefined) => boolean): boolean {
  if (a === undefined || b === undefined) return !a?.length && !b?.length;
  return a.length === b.length && a.every((item, at) => isSame(item, b[at]));
}
