import type { ContainerStatus } from "../../src/protocol/container.ts";
import type { Clock } from "../../src/runtime/ports.ts";
import type { Run, SimulatedMachine, Witness } from "../simulation/machine.ts";
import { type SimulatedStep, SimulatedSteps } from "../simulation/steps.ts";
import { check } from "./check.ts";

/** Judges the steps by what the machines saw. */
export class StepJudge implements Witness {
  private readonly clock: Clock;
  private readonly byNode = new Map<string, SimulatedSteps>();
  private readonly startedIds = new Set<string>();

  constructor(clock: Clock) {
    this.clock = clock;
  }

  stepsOn(machine: SimulatedMachine): SimulatedSteps {
    const steps =
      this.byNode.get(machine.name) ??
      new SimulatedSteps(machine, this.clock, (step) => this.checkStart(machine, step));
    this.byNode.set(machine.name, steps);
    return steps;
  }

  ended({ machine, allocation }: Run): void {
    this.stepsOn(machine).taskEnded(allocation.id);
  }

  /** An agent has reported a container's end, upon which its resources are given to others. */
  released({ allocation: { id, node } }: ContainerStatus): void {
    const step = this.byNode
      .get(node)
      ?.all()
      .find(({ container }) => container === id);
    check(!step, () => `${step?.id} outlives the allocation of container ${id}`);
  }

  checkGone(machine: SimulatedMachine, step: SimulatedStep, lost: "agent" | "caller"): void {
    check(!this.stepsOn(machine).all().includes(step), () => `${step.id} runs on without its ${lost}`);
  }

  private checkStart(machine: SimulatedMachine, { id, container }: SimulatedStep): void {
    const run = machine.running.get(container);
    check(run, () => `${id} started in container ${container}, whose task does not run`);
    check(!run?.stop && !run?.paused, () => `${id} started in container ${container}, which is stopped or paused`);
    check(!this.startedIds.has(id), () => `${id} started twice`);
    this.startedIds.add(id);
  }
}
