import type { ReservationRequest, Slot, Stage } from "../../model/reservation.ts";
import { addResources } from "../../model/resources.ts";
import { FreeCapacity } from "./free-capacity.ts";
import { type Step, vectorOf } from "./timeline.ts";

/** A stage whose gangs cannot all run at once is booked in waves, up to this many. */
const MOST_WAVES = 1000;

/** Books the stages into the free steps, each as early as it can be. Undefined if they do not fit. */
export function placeStages(request: ReservationRequest, free: Step[], names: string[]): Slot[] | undefined {
  const { stages, combine } = request;
  let from = free[0]?.startAt ?? 0;
  if (combine === "any") {
    for (const [index, stage] of stages.entries()) {
      const slots = placeStage(new FreeCapacity(free), stage, index, from, names);
      if (slots) return slots;
    }
    return undefined;
  }
  for (;;) {
    const capacity = new FreeCapacity(free);
    const slots: Slot[] = [];
    for (const [index, stage] of stages.entries()) {
      const after = combine === "all" ? from : Math.max(from, ...slots.map(({ endAt }) => endAt));
      const placed = placeStage(capacity, stage, index, after, names);
      if (!placed) return undefined;
      slots.push(...placed);
    }
    const gapMs = combine === "order-no-gap" ? firstGapMs(slots) : 0;
    if (gapMs === 0) return slots;
    // What follows the gap cannot come sooner, so what precedes it has to come later.
    from = (slots[0]?.startAt ?? from) + gapMs;
  }
}

function placeStage(
  capacity: FreeCapacity,
  stage: Stage,
  index: number,
  from: number,
  names: string[],
): Slot[] | undefined {
  const { resources, count, gang, durationMs } = stage;
  const size = vectorOf(addResources({}, resources, gang), names);
  const slots: Slot[] = [];
  for (let left = count / gang; left > 0; ) {
    const startAt = capacity.earliest(size, durationMs, slots.at(-1)?.startAt ?? from);
    if (startAt === undefined || slots.length === MOST_WAVES) return undefined;
    const endAt = startAt + durationMs;
    const gangs = capacity.take(size, left, startAt, endAt);
    slots.push({ stage: index, startAt, endAt, resources: addResources({}, resources, gangs * gang) });
    left -= gangs;
  }
  return slots;
}

/** The slots are in the order of their starts. */
function firstGapMs(slots: Slot[]): number {
  let reached = slots[0]?.startAt ?? 0;
  for (const { startAt, endAt } of slots) {
    if (startAt > reached) return startAt - reached;
    reached = Math.max(reached, endAt);
  }
  return 0;
}
