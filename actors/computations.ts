import type { Computation, Computations } from "../src/protocol/messages.ts";
import { planRound } from "../src/scheduling/preemption/plan.ts";
import { admit } from "../src/scheduling/reservations/admission.ts";
import { replan } from "../src/scheduling/reservations/replanning.ts";

const computations: { [C in Computation]: (input: Computations[C]["input"]) => Computations[C]["output"] } = {
  preemption: planRound,
  reservation: admit,
  replanning: replan,
};

/** What a pool runs, on a worker thread or in the simulation. */
export function compute<C extends Computation>(name: C, input: Computations[C]["input"]): Computations[C]["output"] {
  return computations[name](input);
}
