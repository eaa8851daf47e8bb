import type { ContainerId } from "../model/ids.ts";
import { addResources, formatAmount, type Resources, shortResource } from "../model/resources.ts";
import { CAPABILITIES, describeMissing, missingCapabilities } from "../protocol/capabilities.ts";
import {
  type Allocation,
  type ContainerEnd,
  type ContainerStatus,
  type Launch,
  type Order,
  ownLaunch,
  type RunOrder,
  type Stop,
  type TimeLimit,
} from "../protocol/container.ts";
import { DEFAULT_OPPORTUNISTIC_BOUND, type LiveUse, type Machine } from "../protocol/nodes.ts";
import type { Cancel, Clock } from "../runtime/ports.ts";
import { isOverRequest, needOf, Room } from "./room.ts";
import type { Assigned, Runner, RunnerEvents } from "./runner.ts";
import { enforceTimeLimit } from "./time-limit.ts";

/** How long a guaranteed container may wait for room that another is still giving up. */
const ROOM_WAIT_MS = 10_000;
const DISPLACEMENT_GRACE_MS = 2000;

export interface SharingPolicy {
  /** Opportunistic containers start in room that is allocated but not used. */
  admitByUse?: boolean;
  /** Where only cores are short, opportunistic containers are paused instead of killed. */
  pause?: boolean;
}

interface Container {
  status: ContainerStatus;
  timeLimit?: TimeLimit;
  lastSignal?: number;
  /** Of its wait for room, and then of its time limit. */
  cancelTimer?: Cancel;
}

/** Makes the machine follow its node actor's orders. It is the last guard against starting twice or overfilling. */
export class Reconciler implements RunnerEvents {
  /** Every container that the agent has been told of and not told to forget. */
  private readonly containers = new Map<ContainerId, Container>();
  private readonly waiting = new Map<Container, Launch>();
  private readonly paused = new Set<Container>();
  private readonly room: Room;
  private readonly clock: Clock;
  private readonly runner: Runner;
  private readonly machine: Machine;
  private readonly policy: SharingPolicy;
  private readonly report: (status: ContainerStatus) => void;

  constructor(
    { clock, runner, machine, policy = {} }: { clock: Clock; runner: Runner; machine: Machine; policy?: SharingPolicy },
    report: (status: ContainerStatus) => void,
  ) {
    this.clock = clock;
    this.runner = runner;
    this.machine = machine;
    this.policy = policy;
    this.report = report;
    this.room = new Room(machine.capacity, policy.admitByUse ?? false);
    for (const { stopping, ...container } of runner.attach(this)) {
      const { allocation, paused, end } = container.status;
      this.containers.set(allocation.id, container);
      if (end) continue;
      this.room.put({ allocation, paused, stopping });
      if (paused) this.paused.add(container);
      this.limitTime(container);
    }
  }

  statuses(): ContainerStatus[] {
    return Array.from(this.containers.values(), ({ status }) => status);
  }

  follow(order: Order): void {
    if (order.kind === "run") this.run(order);
    else if (order.kind === "stop") this.stop(order.allocation, order.stop);
    else if (this.containers.get(order.id)?.status.end) {
      this.containers.delete(order.id);
      this.runner.forget(order.id);
    }
  }

  /** A smaller capacity stops nothing here: that is the node actor's decision. */
  setCapacity(capacity: Resources): void {
    this.room.capacity = capacity;
    this.admit();
  }

  /** Orders from a link that has ended may be out of date, so what has not started yet goes back. */
  returnWaiting(): void {
    for (const container of this.waiting.keys()) this.giveBack(container, "its node's link started anew");
  }

  close(): void {
    this.returnWaiting();
    for (const container of this.containers.values()) container.cancelTimer?.();
  }

  started(id: ContainerId, startedAt: number, assigned?: Assigned): void {
    const container = this.containers.get(id);
    if (!container) return;
    // It comes again if the task has a notice to add.
    const isFirst = container.status.startedAt === undefined;
    this.update(container, { startedAt, ...assigned });
    if (isFirst) this.limitTime(container);
  }

  ended(id: ContainerId, end: ContainerEnd): void {
    const container = this.containers.get(id);
    if (!container || container.status.end) return;
    container.cancelTimer?.();
    this.room.remove(id);
    this.paused.delete(container);
    this.update(container, { end, paused: undefined });
    this.admit();
  }

  measured(uses: ReadonlyMap<ContainerId, LiveUse>): void {
    for (const [id, use] of uses) this.room.change(id, { use });
    for (const occupant of this.room.overflow()) {
      const { allocation, use } = occupant;
      const [used, asked] = [use?.memoryMiB, allocation.resources.memory].map((mib) =>
        formatAmount("memory", mib ?? 0),
      );
      const message = `its node ran short of memory while it used ${used} and had asked for ${asked}`;
      this.stop(allocation, { reason: isOverRequest(occupant) ? "memory" : "displaced", graceMs: 0, message });
    }
    this.admit();
  }

  private run(order: RunOrder): void {
    const { allocation, launch, ports, signals = [] } = order;
    const known = this.containers.get(allocation.id);
    if (known?.status.end) return;
    if (ports && !known) this.offerPorts(allocation, ports);
    if (known && (allocation.version ?? 0) > (known.status.allocation.version ?? 0)) this.change(known, allocation);
    const container = known ?? (launch && this.enqueue(allocation, ownLaunch(order, launch)));
    for (const { serial, name } of signals) {
      if (!container || serial <= (container.lastSignal ?? 0)) continue;
      container.lastSignal = serial;
      this.runner.signal(allocation.id, name, serial);
    }
  }

  /** Nothing runs yet, so nothing is kept: after a restart the order comes again. */
  private offerPorts(allocation: Allocation, names: string[]): void {
    const free = this.runner.freePorts(names.length);
    const ports = Object.fromEntries(names.map((name, at) => [name, free[at] ?? 0]));
    this.report({ kind: "status", allocation, host: this.machine.host, ports });
  }

  private enqueue(allocation: Allocation, launch: Launch): Container {
    const container: Container = { status: { kind: "status", allocation }, timeLimit: launch.timeLimit };
    this.containers.set(allocation.id, container);
    const missing = launch.requires ? missingCapabilities(launch, CAPABILITIES) : [];
    if (allocation.incarnation !== this.machine.incarnation) {
      this.giveBack(container, "its node was restarted");
    } else if (missing.length > 0) {
      this.endUnstarted(container, {
        reason: "returned",
        nodeFault: true,
        message: describeMissing(allocation.node, missing),
      });
    } else if (this.isSettled && this.room.shortFor(allocation) === undefined) this.launch(allocation, launch);
    else {
      this.waiting.set(container, launch);
      this.admit();
      if (this.waiting.has(container)) this.limitWait(container);
    }
    return container;
  }

  private limitWait(container: Container): void {
    const { allocation } = container.status;
    const { opportunisticBound = DEFAULT_OPPORTUNISTIC_BOUND } = this.machine;
    container.cancelTimer?.();
    if (!allocation.opportunistic) {
      const short = this.room.shortFor(allocation) ?? "memory";
      const message = `its node had only ${short}=${formatAmount(short, Math.max(0, this.room.free[short] ?? 0))} free`;
      container.cancelTimer = this.clock.after(ROOM_WAIT_MS, () => this.giveBack(container, message));
    } else if (this.queued(true).length > opportunisticBound) this.giveBack(container, "its node's queue was full");
    // Said, so that a later change of its allocation reaches it as a change.
    else this.report(container.status);
  }

  private change(container: Container, allocation: Allocation): void {
    const before = this.room.get(allocation.id);
    this.update(container, { allocation });
    if (before) {
      this.room.change(allocation.id, { allocation });
      this.runner.resize(allocation);
      if (!allocation.opportunistic) {
        this.setPaused(container, false);
        this.displaceFor(needOf(allocation), allocation.id);
      }
    }
    this.admit();
    if (this.waiting.has(container)) this.limitWait(container);
  }

  private get isSettled(): boolean {
    return this.waiting.size === 0 && this.paused.size === 0;
  }

  /** Guaranteed containers first. Opportunistic ones follow in the order in which they came. */
  private admit(): void {
    if (this.isSettled) return;
    const unmet: Resources = {};
    for (const container of this.queued(false)) {
      const { allocation } = container.status;
      const need = needOf(allocation);
      if (this.room.shortFor(allocation) !== undefined) this.displaceFor(addResources({ ...unmet }, need));
      if (this.room.shortFor(allocation) === undefined) this.start(container);
      else addResources(unmet, need);
    }
    if (this.queued(false).length > 0) return;
    for (const container of this.paused) {
      const { vcores = 0 } = needOf(container.status.allocation);
      if (shortResource({ vcores }, this.room.free) === undefined) this.setPaused(container, false);
    }
    for (const container of this.queued(true)) {
      const { allocation } = container.status;
      if (shortResource(needOf(allocation), this.room.capacity)) this.giveBack(container, "its node was made smaller");
      else if (this.room.shortFor(allocation) === undefined) this.start(container);
      else break;
    }
  }

  private queued(opportunistic: boolean): Container[] {
    return [...this.waiting.keys()].filter(({ status }) => Boolean(status.allocation.opportunistic) === opportunistic);
  }

  private displaceFor(need: Resources, grown?: ContainerId): void {
    const pause = this.policy.pause && this.room.toDisplace({ ...need, vcores: 0 }, grown).length === 0;
    const message = "it was opportunistic, and made way for a guaranteed container";
    for (const { allocation } of this.room.toDisplace(need, grown)) {
      const container = this.containers.get(allocation.id);
      if (container && pause) this.setPaused(container, true);
      else this.stop(allocation, { reason: "displaced", graceMs: DISPLACEMENT_GRACE_MS, message });
    }
  }

  private start(container: Container): void {
    const launch = this.waiting.get(container);
    if (!launch) return;
    this.stopWaiting(container);
    this.launch(container.status.allocation, launch);
  }

  private launch(allocation: Allocation, launch: Launch): void {
    this.room.put({ allocation });
    this.runner.start(allocation, launch);
  }

  private stop(allocation: Allocation, stop: Stop): void {
    const container = this.containers.get(allocation.id) ?? { status: { kind: "status", allocation } };
    this.containers.set(allocation.id, container);
    if (this.room.get(allocation.id)) {
      this.room.change(allocation.id, { stopping: true });
      this.runner.stop(allocation.id, stop);
      this.setPaused(container, false);
    } else if (!container.status.end) {
      this.endUnstarted(container, { reason: stop.reason, message: stop.message });
      this.admit();
    }
  }

  private setPaused(container: Container, paused: boolean): void {
    if (paused === this.paused.has(container)) return;
    const { id } = container.status.allocation;
    if (paused) this.paused.add(container);
    else this.paused.delete(container);
    this.room.change(id, { paused, use: undefined });
    this.runner.pause(id, paused);
    this.update(container, { paused: paused || undefined });
  }

  private limitTime(container: Container): void {
    const { allocation, startedAt } = container.status;
    if (!container.timeLimit || startedAt === undefined) return;
    container.cancelTimer = enforceTimeLimit(this.clock, startedAt, container.timeLimit, {
      signal: (name) => this.runner.signal(allocation.id, name),
      stop: (stop) => this.stop(allocation, stop),
    });
  }

  private giveBack(container: Container, message: string): void {
    this.endUnstarted(container, { reason: "returned", message });
  }

  private endUnstarted(container: Container, end: Omit<ContainerEnd, "at">): void {
    this.stopWaiting(container);
    this.update(container, { end: { ...end, at: this.clock.now(), logBytes: { stdout: 0, stderr: 0 } } });
  }

  private stopWaiting(container: Container): void {
    container.cancelTimer?.();
    this.waiting.delete(container);
  }

  private update(container: Container, change: Partial<ContainerStatus>): void {
    container.status = Object.assign({}, container.status, change);
    this.report(container.status);
  }
}
