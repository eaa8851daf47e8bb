import type { ContainerId } from "../../model/ids.ts";
import {
  type Allocation,
  type ContainerEnd,
  type ContainerStatus,
  type EndReason,
  type Launch,
  ownLaunch,
  type RunOrder,
  type Stop,
} from "../../protocol/container.ts";
import type { Message } from "../../protocol/messages.ts";
import type { Cancel, Clock } from "../../runtime/ports.ts";

export interface RunObserver {
  durationMs(launch: Launch): number;
  started(allocation: Allocation): void;
  ended(allocation: Allocation, startedAt: number, reason: EndReason): void;
}

interface Run {
  allocation: Allocation;
  startedAt: number;
  /** Cancels the timer for the run's natural end. Absent once the run has ended. */
  cancelEnd: Cancel | undefined;
}

/** Nodes that never fail or lag, in place of the node actors and their agents. A task runs as long as its record says. */
export class SimulatedNodes {
  private readonly clock: Clock;
  private readonly observer: RunObserver;
  private readonly report: (statuses: ContainerStatus[]) => void;
  private readonly runs = new Map<ContainerId, Run>();
  private unreported: ContainerStatus[] = [];

  constructor(clock: Clock, observer: RunObserver, report: SimulatedNodes["report"]) {
    this.clock = clock;
    this.observer = observer;
    this.report = report;
  }

  follow(order: Message): void {
    if (order.kind === "run") this.run(order);
    else if (order.kind === "stop") this.stop(order.allocation, order.stop);
    else if (order.kind === "forget") this.runs.delete(order.id);
  }

  private run(order: RunOrder): void {
    const { allocation, launch, ports } = order;
    // Nothing listens, so a gang's members need no real ports.
    if (ports) this.reportSoon({ kind: "status", allocation, ports: {} });
    if (!launch || this.runs.has(allocation.id)) return;
    const { timeLimit } = launch;
    const durationMs = this.observer.durationMs(ownLaunch(order, launch));
    const isCutShort = timeLimit !== undefined && durationMs > timeLimit.ms;
    const cancelEnd = this.clock.after(isCutShort ? timeLimit.ms - timeLimit.warnMs : durationMs, () =>
      this.end(run, { reason: isCutShort ? "time-limit" : "exited", exitCode: 0, at: this.clock.now() }),
    );
    const run: Run = { allocation, startedAt: this.clock.now(), cancelEnd };
    this.runs.set(allocation.id, run);
    this.observer.started(allocation);
  }

  private stop(allocation: Allocation, { reason, message }: Stop): void {
    const run = this.runs.get(allocation.id);
    const end = { reason, message, at: this.clock.now() };
    if (!run) this.reportSoon({ kind: "status", allocation, end });
    else if (run.cancelEnd) this.end(run, end);
  }

  private end(run: Run, end: ContainerEnd): void {
    const { allocation, startedAt } = run;
    run.cancelEnd?.();
    run.cancelEnd = undefined;
    this.observer.ended(allocation, startedAt, end.reason);
    this.reportSoon({ kind: "status", allocation, startedAt, end });
  }

  /** What happens in one instant is reported together, so that the scheduler never sees half of a gang gone. */
  private reportSoon(status: ContainerStatus): void {
    if (this.unreported.push(status) > 1) return;
    this.clock.soon(() => {
      const statuses = this.unreported;
      this.unreported = [];
      this.report(statuses);
    });
  }
}
