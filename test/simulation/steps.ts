import type { StepAddress, StepRunner, TaskCondition } from "../../src/agent/steps/steps.ts";
import type { ContainerId } from "../../src/model/ids.ts";
import type { Clock } from "../../src/runtime/ports.ts";
import type { SimulatedMachine } from "./machine.ts";

export interface SimulatedStep extends StepAddress {
  durationMs: number;
  /** It ignores a hang-up, and has to be killed. */
  stubborn: boolean;
}

const keyOf = ({ container, id }: StepAddress): string => `${container}/${id}`;

/** The processes of a machine's steps, and the record of their ids. It starts whatever it is told to. */
export class SimulatedSteps implements StepRunner<SimulatedStep, void> {
  private readonly machine: SimulatedMachine;
  private readonly clock: Clock;
  private readonly started: (step: SimulatedStep) => void;
  private readonly onDisk = new Set<string>();
  private readonly running = new Map<string, SimulatedStep>();

  constructor(machine: SimulatedMachine, clock: Clock, started: (step: SimulatedStep) => void) {
    this.machine = machine;
    this.clock = clock;
    this.started = started;
  }

  conditionOf(container: ContainerId): TaskCondition {
    const run = this.machine.running.get(container);
    if (!run) return "absent";
    if (run.stop) return "stopping";
    return run.paused ? "paused" : "running";
  }

  isRecorded(step: StepAddress): boolean {
    return this.onDisk.has(keyOf(step));
  }

  record(step: StepAddress): void {
    this.onDisk.add(keyOf(step));
  }

  start(step: SimulatedStep): void {
    this.running.set(keyOf(step), step);
    this.started(step);
    this.clock.after(step.durationMs, () => this.running.delete(keyOf(step)));
  }

  signal(step: StepAddress, name: string): void {
    if (name === "SIGKILL" || !this.running.get(keyOf(step))?.stubborn) this.running.delete(keyOf(step));
  }

  leftBehind(): StepAddress[] {
    return this.all();
  }

  /** As on a real machine, its processes are killed with the task's, and its ids are removed. */
  taskEnded(container: ContainerId): void {
    for (const step of this.all()) if (step.container === container) this.running.delete(keyOf(step));
    for (const key of this.onDisk) if (key.startsWith(`${container}/`)) this.onDisk.delete(key);
  }

  all(): SimulatedStep[] {
    return [...this.running.values()];
  }
}
