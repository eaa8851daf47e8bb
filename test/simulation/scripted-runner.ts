import {
  type Hook,
  type HookCall,
  type HookRecord,
  HookSequence,
  isBetweenHooks,
} from "../../src/agent/hooks/hook-sequence.ts";
import type { Adopted, Runner, RunnerEvents } from "../../src/agent/reconciler/runner.ts";
import { describeAdopted } from "../../src/agent/tasks/adoption.ts";
import type { ContainerId } from "../../src/model/ids.ts";
import type { Allocation, ContainerEnd, Launch, Stop } from "../../src/protocol/container.ts";
import type { Cancel, Clock } from "../../src/runtime/ports.ts";
import type { SimulatedMachine } from "./machine.ts";

/** A node's prolog and epilog. Each is given its agent's clock, and so dies with the agent. */
export interface NodeScripts {
  isEnabled(): boolean;
  prolog(allocation: Allocation, clock: Clock, call: HookCall): Cancel;
  epilog(allocation: Allocation, clock: Clock, call: HookCall): Cancel;
}

/** One agent's runner on a machine with a prolog and an epilog, which the production `HookSequence` runs. */
export class ScriptedRunner implements Runner {
  private readonly machine: SimulatedMachine;
  private readonly clock: Clock;
  /** It outlives the agent, and holds only what was saved. */
  private readonly disk: Map<ContainerId, HookRecord>;
  private readonly records = new Map<ContainerId, HookRecord>();
  private readonly paused = new Set<ContainerId>();
  private readonly sequence: HookSequence<{ allocation: Allocation; launch: Launch }, HookRecord>;
  private events: RunnerEvents | undefined;

  constructor(machine: SimulatedMachine, clock: Clock, scripts: NodeScripts, disk: Map<ContainerId, HookRecord>) {
    this.machine = machine;
    this.clock = clock;
    this.disk = disk;
    const hook: Hook<{ allocation: Allocation }, HookRecord> = {
      name: "scripts",
      appliesTo: () => scripts.isEnabled(),
      prepare: ({ allocation }, call) => scripts.prolog(allocation, clock, call),
      complete: ({ allocation }, call) => scripts.epilog(allocation, clock, call),
    };
    this.sequence = new HookSequence<{ allocation: Allocation; launch: Launch }, HookRecord>({
      clock,
      hooks: [hook],
      save: (record, change) => this.save(record, change),
      launch: ({ launch }, record) => this.launch(launch, record),
      endOfFailure(_, error) {
        // The sequence catches what a judge throws during a launch, too.
        if (!(error instanceof PrologFailure)) throw error;
        return { reason: "returned", nodeFault: true, message: error.message, at: clock.now(), commandNeverRan: true };
      },
      report: (id, phase, progress) => this.events?.phase(id, phase, progress),
      completed: ({ allocation }, end) => clock.soon(() => this.events?.ended(allocation.id, end)),
    });
  }

  attach(events: RunnerEvents): Adopted[] {
    this.events = events;
    const launched = this.machine.attach({
      started: (...report) => events.started(...report),
      phase: (...report) => events.phase(...report),
      measured: (uses) => events.measured(uses),
      ended: (id, end) => this.finish(id, end),
    });
    const adopted = new Map(launched.map((one) => [one.status.allocation.id, one]));
    for (const [id, saved] of this.disk) {
      const record = structuredClone(saved);
      const recorded = describeAdopted({ ...record, work: "", gpus: [] });
      const found = adopted.get(id);
      const unseenEnd = found?.status.end;
      this.records.set(id, record);
      if (found) found.status.end = recorded.status.end;
      else adopted.set(id, recorded);
      if (isBetweenHooks(record)) this.sequence.recover(record);
      else if (record.phase === "running" && unseenEnd) this.clock.soon(() => this.finish(id, unseenEnd));
    }
    return [...adopted.values()];
  }

  start(allocation: Allocation, launch: Launch): void {
    const record = { allocation };
    this.records.set(allocation.id, record);
    this.sequence.start({ allocation, launch }, record);
  }

  stop(id: ContainerId, stop: Stop): void {
    this.sequence.stop(id, { reason: stop.reason, message: stop.message, at: this.clock.now(), commandNeverRan: true });
    this.machine.stop(id, stop);
  }

  signal(id: ContainerId, name: string, serial?: number): void {
    this.machine.signal(id, name, serial);
  }

  resize(allocation: Allocation): void {
    const record = this.records.get(allocation.id);
    if (record?.phase) this.save(record, { allocation });
    this.machine.resize(allocation);
  }

  pause(id: ContainerId, paused: boolean): void {
    if (paused) this.paused.add(id);
    else this.paused.delete(id);
    this.machine.pause(id, paused);
  }

  forget(id: ContainerId): void {
    this.disk.delete(id);
    this.records.delete(id);
    this.machine.forget(id);
  }

  freePorts(count: number): number[] {
    return this.machine.freePorts(count);
  }

  private save(record: HookRecord, change: Partial<HookRecord>): void {
    Object.assign(record, change);
    const { id } = record.allocation;
    if (record.phase) this.disk.set(id, structuredClone(record));
  }

  private launch(launch: Launch, record: HookRecord): void {
    const { allocation } = record;
    if (record.phase) this.save(record, { phase: "running" });
    this.machine.start(allocation, launch);
    if (this.paused.has(allocation.id)) this.machine.pause(allocation.id, true);
  }

  private finish(id: ContainerId, end: ContainerEnd): void {
    const record = this.records.get(id);
    if (!record) {
      this.events?.ended(id, end);
      return;
    }
    this.sequence.recordEnd(record, end);
    this.sequence.complete(record, end);
  }
}

export class PrologFailure extends Error {
  override readonly message = "its node's prolog failed";
}
