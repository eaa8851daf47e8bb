/**
 * Decides when the containers that were ordered on this node start, so that it is never overfilled.
 *
 * The scheduler grants a guaranteed container only where it fits, but the container that held those resources may
 * still be dying, or opportunistic ones may be using them. So a container that does not fit waits here. A guaranteed
 * one displaces opportunistic containers, and is given back if it still does not fit after some seconds. Opportunistic
 * ones wait in a bounded queue, and start in the order of their arrival, but never while a guaranteed one waits. The
 * first of a gang's members on this node also waits for the GPUs of its peers, since it picks the cards for them all.
 */
import type { ContainerId } from "../../model/ids.ts";
import { addResources, formatAmount, type Resources, shortResource } from "../../model/resources.ts";
import type { Allocation, Launch, Stop } from "../../protocol/container.ts";
import { DEFAULT_OPPORTUNISTIC_BOUND, type LiveUse, type Machine } from "../../protocol/nodes.ts";
import type { Cancel, Clock } from "../../runtime/ports.ts";
import { isOverRequest, NodeResources, needOf, type StartedContainer } from "./node-resources.ts";

/** How long a guaranteed container may wait for resources that another is still giving up. */
const GUARANTEED_WAIT_MS = 10_000;
const DISPLACEMENT_GRACE_MS = 2000;

export interface SharingPolicy {
  /** Opportunistic containers start in resources that are allocated but not used. */
  admitByUse?: boolean;
  /** Where only cores are short, opportunistic containers are paused instead of killed. */
  pause?: boolean;
}

/** How its decisions are carried out. */
export interface AdmissionActions {
  start(allocation: Allocation, launch: Launch): void;
  stop(allocation: Allocation, stop: Stop): void;
  pause(id: ContainerId, paused: boolean): void;
  /** An opportunistic container has to wait. */
  queued(id: ContainerId): void;
  /** It never started, and waits no longer. */
  giveBack(id: ContainerId, message: string): void;
}

interface Waiting {
  allocation: Allocation;
  launch: Launch;
  /** A member of its gang that had GPUs here has ended meanwhile, and its cards may have gone to another job. */
  hasPeerEnded?: boolean;
  cancelTimer?: Cancel;
}

export class Admission {
  private readonly waiting = new Map<ContainerId, Waiting>();
  private readonly paused = new Set<ContainerId>();
  private readonly resources: NodeResources;
  private readonly queueBound: number;
  private readonly clock: Clock;
  private readonly policy: SharingPolicy;
  private readonly actions: AdmissionActions;

  constructor(clock: Clock, machine: Machine, policy: SharingPolicy, actions: AdmissionActions) {
    this.clock = clock;
    this.policy = policy;
    this.actions = actions;
    this.queueBound = machine.opportunisticBound ?? DEFAULT_OPPORTUNISTIC_BOUND;
    this.resources = new NodeResources(machine.capacity, policy.admitByUse ?? false);
  }

  /** Whether it was started and has not ended. */
  isStarted(id: ContainerId): boolean {
    return this.resources.get(id) !== undefined;
  }

  /** Counts a container that an earlier agent started. */
  adopt(container: StartedContainer): void {
    this.resources.put(container);
    if (container.paused) this.paused.add(container.allocation.id);
  }

  submit(allocation: Allocation, launch: Launch): void {
    if (this.isIdle && this.fits(allocation, launch)) {
      this.start(allocation, launch);
      return;
    }
    this.waiting.set(allocation.id, { allocation, launch });
    this.admit();
    this.limitWait(allocation.id);
  }

  /** The container was resized, promoted or demoted. */
  change(allocation: Allocation): void {
    const { id } = allocation;
    const waiting = this.waiting.get(id);
    if (waiting) waiting.allocation = allocation;
    this.resources.change(id, { allocation });
    if (this.isStarted(id) && !allocation.opportunistic) {
      this.setPaused(id, false);
      this.displaceFor(needOf(allocation), id);
    }
    this.admit();
    this.limitWait(id);
  }

  /** A smaller capacity stops nothing here: that is the node actor's decision. */
  setCapacity(capacity: Resources): void {
    this.resources.capacity = capacity;
    this.admit();
  }

  /** Stops containers if together they use more memory than the node has. */
  measured(uses: ReadonlyMap<ContainerId, LiveUse>): void {
    for (const [id, use] of uses) this.resources.change(id, { use });
    for (const container of this.resources.overflow()) {
      const { allocation, use } = container;
      const used = formatAmount("memory", use?.memoryMiB ?? 0);
      const asked = formatAmount("memory", allocation.resources.memory ?? 0);
      const message = `its node ran short of memory while it used ${used} and had asked for ${asked}`;
      this.actions.stop(allocation, { reason: isOverRequest(container) ? "memory" : "displaced", graceMs: 0, message });
    }
    this.admit();
  }

  /** Its resources will soon be free, so no other container is displaced to get them. */
  markStopping(id: ContainerId): void {
    this.resources.change(id, { stopping: true });
  }

  setPaused(id: ContainerId, paused: boolean): void {
    if (paused === this.paused.has(id)) return;
    if (paused) this.paused.add(id);
    else this.paused.delete(id);
    this.resources.change(id, { paused, use: undefined });
    this.actions.pause(id, paused);
  }

  /** Forgets a container, whether it waits or was started. Call `admit` once its end is reported. */
  remove(id: ContainerId): void {
    this.stopWaiting(id);
    const ended = this.resources.get(id)?.allocation;
    if (ended?.resources.gpu) {
      for (const peer of this.waiting.values()) if (peer.allocation.job === ended.job) peer.hasPeerEnded = true;
    }
    this.resources.remove(id);
    this.paused.delete(id);
  }

  giveBackWaiting(message: string): void {
    for (const id of this.waiting.keys()) this.giveBack(id, message);
  }

  /** Starts what now fits: guaranteed containers, then the paused, then the opportunistic queue. */
  admit(): void {
    if (this.isIdle) return;
    const unmet: Resources = {};
    for (const { allocation, launch } of this.queue("guaranteed")) {
      const need = needOf(allocation);
      if (!this.fits(allocation, launch)) this.displaceFor(addResources({ ...unmet }, need));
      if (this.fits(allocation, launch)) this.startWaiting(allocation.id);
      else addResources(unmet, need);
    }
    if (this.queue("guaranteed").length > 0) return;
    for (const id of this.paused) {
      const container = this.resources.get(id);
      const vcores = container ? (needOf(container.allocation).vcores ?? 0) : 0;
      if (shortResource({ vcores }, this.resources.free) === undefined) this.setPaused(id, false);
    }
    for (const { allocation, launch } of this.queue("opportunistic")) {
      const isTooLarge = shortResource(needOf(allocation), this.resources.capacity) !== undefined;
      if (isTooLarge) this.giveBack(allocation.id, "its node was made smaller");
      else if (this.fits(allocation, launch)) this.startWaiting(allocation.id);
      else break;
    }
  }

  private get isIdle(): boolean {
    return this.waiting.size === 0 && this.paused.size === 0;
  }

  private fits(allocation: Allocation, launch: Launch): boolean {
    return this.shortFor(allocation, launch) === undefined;
  }

  private shortFor(allocation: Allocation, { gangGpus }: Launch): string | undefined {
    const short = this.resources.shortFor(allocation);
    if (short !== undefined || gangGpus === undefined || this.hasPeerStarted(allocation)) return short;
    return shortResource({ gpu: gangGpus }, this.resources.free);
  }

  private hasPeerStarted({ id, job }: Allocation): boolean {
    if (this.waiting.get(id)?.hasPeerEnded) return true;
    return this.resources.all().some(({ allocation }) => allocation.job === job && Boolean(allocation.resources.gpu));
  }

  private queue(kind: "guaranteed" | "opportunistic"): Waiting[] {
    const opportunistic = kind === "opportunistic";
    return [...this.waiting.values()].filter(({ allocation }) => Boolean(allocation.opportunistic) === opportunistic);
  }

  private limitWait(id: ContainerId): void {
    const waiting = this.waiting.get(id);
    if (!waiting) return;
    waiting.cancelTimer?.();
    if (!waiting.allocation.opportunistic) {
      const short = this.shortFor(waiting.allocation, waiting.launch) ?? "memory";
      const free = formatAmount(short, Math.max(0, this.resources.free[short] ?? 0));
      const message = `its node had only ${short}=${free} free`;
      waiting.cancelTimer = this.clock.after(GUARANTEED_WAIT_MS, () => this.giveBack(id, message));
    } else if (this.queue("opportunistic").length > this.queueBound) this.giveBack(id, "its node's queue was full");
    else this.actions.queued(id);
  }

  /** `grown` names the container whose need it is, if that already runs. */
  private displaceFor(need: Resources, grown?: ContainerId): void {
    const mayPause = this.policy.pause && this.resources.toDisplace({ ...need, vcores: 0 }, grown).length === 0;
    const message = "it was opportunistic, and made way for a guaranteed container";
    for (const { allocation } of this.resources.toDisplace(need, grown)) {
      if (mayPause) this.setPaused(allocation.id, true);
      else this.actions.stop(allocation, { reason: "displaced", graceMs: DISPLACEMENT_GRACE_MS, message });
    }
  }

  private startWaiting(id: ContainerId): void {
    const waiting = this.waiting.get(id);
    if (!waiting) return;
    this.stopWaiting(id);
    this.start(waiting.allocation, waiting.launch);
  }

  private start(allocation: Allocation, launch: Launch): void {
    this.resources.put({ allocation });
    this.actions.start(allocation, launch);
  }

  private giveBack(id: ContainerId, message: string): void {
    this.stopWaiting(id);
    this.actions.giveBack(id, message);
  }

  private stopWaiting(id: ContainerId): void {
    this.waiting.get(id)?.cancelTimer?.();
    this.waiting.delete(id);
  }
}
