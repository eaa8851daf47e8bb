import type { HookCall } from "../../src/agent/hooks/hook-sequence.ts";
import type { ContainerId } from "../../src/model/ids.ts";
import type { Allocation, ContainerStatus } from "../../src/protocol/container.ts";
import type { Cancel, Clock } from "../../src/runtime/ports.ts";
import type { Random } from "../../src/simulator/clock/random.ts";
import type { Run, Witness } from "../simulation/machine.ts";
import { type NodeScripts, PrologFailure } from "../simulation/scripted-runner.ts";
import { check } from "./check.ts";

/** What became of a prolog. One whose agent died stays `begun`. */
type Outcome = "begun" | "passed" | "failed" | "cancelled";

/**
 * Plays the prologs and epilogs of the nodes that have them, and judges when they are run. That a failed prolog moves
 * its task, and does not fail it, is seen by `ExecutionJudge`, which allows no failure that no process has had.
 */
export class HookJudge implements NodeScripts, Witness {
  /** How often a prolog fails. */
  failureRate = 0.1;
  private readonly random: Random;
  private readonly prologs = new Map<ContainerId, Outcome>();
  /** The containers whose prolog has begun, and whose epilog has not ended. */
  private readonly owed = new Set<ContainerId>();
  private readonly running = new Set<ContainerId>();
  private hasFinished = false;

  constructor(random: Random) {
    this.random = random;
  }

  isEnabled(): boolean {
    return !this.hasFinished;
  }

  prolog({ id }: Allocation, clock: Clock, call: HookCall): Cancel {
    check(!this.prologs.has(id), () => `the prolog of container ${id} began twice`);
    this.prologs.set(id, "begun");
    this.owed.add(id);
    const endAfter = (ms: number, outcome: Outcome): Cancel =>
      clock.after(ms, () => {
        this.prologs.set(id, outcome);
        call.done(outcome === "failed" ? new PrologFailure() : undefined);
      });
    const cancel = endAfter(this.duration(), this.random.chance(this.failureRate) ? "failed" : "passed");
    // A script that is killed takes a moment to go, and may even exit with 0.
    return () => {
      cancel();
      endAfter(this.random.between(0, 50), "cancelled");
    };
  }

  epilog({ id }: Allocation, clock: Clock, call: HookCall): Cancel {
    check(this.prologs.has(id), () => `container ${id} has an epilog without a prolog`);
    check(!this.running.has(id), () => `the epilog of container ${id} began while its task ran`);
    return clock.after(this.duration(), () => {
      this.owed.delete(id);
      call.done();
    });
  }

  started({ allocation: { id } }: Run): void {
    const outcome = this.prologs.get(id) ?? "passed";
    check(outcome === "passed", () => `container ${id} started, though its prolog was ${outcome}`);
    this.running.add(id);
  }

  ended({ allocation: { id } }: Run): void {
    this.running.delete(id);
  }

  /** An agent has reported a container's end, upon which its resources are given to others. */
  released({ allocation: { id } }: ContainerStatus): void {
    check(!this.owed.has(id), () => `the resources of container ${id} were released before its epilog had ended`);
  }

  /** Call it once all work has ended. Later tasks have no scripts, so that the time to their start can be judged. */
  checkEnd(): void {
    const [id] = this.owed;
    check(id === undefined, () => `no epilog followed the prolog of container ${id}`);
    this.hasFinished = true;
  }

  private duration(): number {
    return this.random.pick([0, 30, 600, 3000]);
  }
}
