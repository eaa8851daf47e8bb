import { HANG_UP_GRACE_MS, Steps } from "../../src/agent/steps/steps.ts";
import { HeddleError } from "../../src/model/errors.ts";
import type { Random } from "../../src/simulator/clock/random.ts";
import type { SimulatedCluster } from "../simulation/cluster.ts";
import type { Run, SimulatedMachine, Witness } from "../simulation/machine.ts";
import type { SimulatedProcess } from "../simulation/process.ts";
import type { SimulatedStep } from "../simulation/steps.ts";
import type { StepJudge } from "./step-judge.ts";

const FOR_EVER_MS = 10 ** 9;

/**
 * Plays users who run `heddle exec`, against the production rules for steps. Each request comes several times, to
 * whichever agent the machine has by then, and often after its task has ended. Some callers vanish.
 */
export class StepCallers implements Witness {
  private readonly cluster: SimulatedCluster;
  private readonly random: Random;
  private readonly judge: StepJudge;
  private readonly agents = new Map<
    SimulatedMachine,
    { process: SimulatedProcess; steps: Steps<SimulatedStep, void> }
  >();
  private requests = 0;

  constructor(cluster: SimulatedCluster, random: Random, judge: StepJudge) {
    this.cluster = cluster;
    this.random = random;
    this.judge = judge;
  }

  agentAdmitted(machine: SimulatedMachine, process: SimulatedProcess): void {
    const runner = this.judge.stepsOn(machine);
    const steps = new Steps(process, runner);
    const left = runner.all();
    this.agents.set(machine, { process, steps });
    steps.recover();
    for (const step of left) process.after(HANG_UP_GRACE_MS + 1, () => this.judge.checkGone(machine, step, "agent"));
  }

  started({ machine, allocation }: Run): void {
    const { random } = this;
    if (!random.chance(0.3)) return;
    const step = {
      container: allocation.id,
      id: `step-${++this.requests}`,
      durationMs: random.pick([0, 1000, FOR_EVER_MS]),
      stubborn: random.chance(0.5),
    };
    for (let copies = random.between(1, 4); copies > 0; copies--) {
      const delayMs = random.between(0, random.pick([50, 2000, 20_000]));
      this.cluster.clock.after(delayMs, () => this.request(machine, step));
    }
  }

  private request(machine: SimulatedMachine, step: SimulatedStep): void {
    const agent = this.agents.get(machine);
    agent?.process.run(() => {
      const { process, steps } = agent;
      try {
        steps.start(step);
      } catch (error) {
        if (error instanceof HeddleError) return;
        throw error;
      }
      if (!this.random.chance(0.5)) return;
      process.after(this.random.between(0, 3000), () => {
        steps.hangUp(step);
        process.after(HANG_UP_GRACE_MS + 1, () => this.judge.checkGone(machine, step, "caller"));
      });
    });
  }
}
