import { normalise, refuseOversized } from "../../src/model/allocation.ts";
import { type Refusal, refusal } from "../../src/model/errors.ts";
import type { ContainerId } from "../../src/model/ids.ts";
import { addResources, formatResources, type Resources, shortResource } from "../../src/model/resources.ts";
import type { ContainerEnd, Order, Stop } from "../../src/protocol/container.ts";
import type { ContainerRecord } from "../../src/protocol/jobs.ts";
import type { Changed } from "../../src/protocol/scheduler.ts";
import type { ContainerChange } from "../../src/protocol/scheduling-terms.ts";
import { CONTAINER_PREFIX } from "../../src/protocol/stored-values.ts";
import type { Job } from "./job.ts";
import { addResourceSeconds, containerView } from "./views.ts";

const SIGNALS_KEPT = 16;

type Size = Pick<ContainerChange, "resources" | "opportunistic">;

function isSameSize(a: Size, b: Size): boolean {
  const fits = !shortResource(a.resources, b.resources) && !shortResource(b.resources, a.resources);
  return fits && !a.opportunistic === !b.opportunistic;
}

/** One job's containers, from grant to end. Whatever is saved of one is also said to its node. */
export class Containers {
  private readonly job: Job;
  private readonly byId = new Map<ContainerId, ContainerRecord>();
  private changing: Set<ContainerRecord> | undefined;

  constructor(job: Job) {
    this.job = job;
  }

  get size(): number {
    return this.byId.size;
  }

  get(id: ContainerId): ContainerRecord | undefined {
    return this.byId.get(id);
  }

  values(): Iterable<ContainerRecord> {
    return this.byId.values();
  }

  /** Takes in a saved one, or a new one that is yet to be saved. */
  keep(container: ContainerRecord): void {
    this.byId.set(container.allocation.id, container);
    this.job.lastGrant = Math.max(this.job.lastGrant, container.allocation.id);
    if (container.change) this.changing = (this.changing ?? new Set()).add(container);
  }

  save(container: ContainerRecord): void {
    this.job.effects.save(CONTAINER_PREFIX + container.allocation.id, container);
    this.order(container);
  }

  order(container: ContainerRecord): void {
    const { allocation, stop, signals } = container;
    const { driver, record } = this.job;
    if (stop) this.tellNode(container, { kind: "stop", allocation, stop });
    else {
      const { launch, index, attempt, ports } = driver.instructions(container);
      const { nodeLossMs } = record.spec;
      this.tellNode(container, { kind: "run", allocation, launch, index, attempt, ports, signals, nodeLossMs });
    }
  }

  stop(container: ContainerRecord, stop: Stop): void {
    if (container.stop) return;
    container.stop = stop;
    if (container.ask && !container.launch) {
      const logBytes = { stdout: 0, stderr: 0 };
      this.close(container, { reason: stop.reason, message: stop.message, at: this.job.now, logBytes });
    } else this.save(container);
  }

  stopAll(stop: Stop): void {
    for (const container of [...this.byId.values()]) this.stop(container, stop);
  }

  signal(container: ContainerRecord, name: string): void {
    const earlier = container.signals ?? [];
    container.signals = [...earlier.slice(1 - SIGNALS_KEPT), { serial: (earlier.at(-1)?.serial ?? 0) + 1, name }];
    this.save(container);
  }

  /** What `resources` leaves out stays as it is. */
  sizeFor({ allocation }: ContainerRecord, resources: Resources): Resources | Refusal {
    const { terms, queue } = this.job.progress.admission;
    const wanted = Object.fromEntries(
      Object.entries({ ...allocation.resources, ...resources }).filter(([, n]) => n > 0),
    );
    if (!wanted.memory) return refusal("invalid", "a container needs some memory");
    if (wanted.gpu !== allocation.resources.gpu) return refusal("invalid", "a container's GPUs cannot be changed");
    return refuseOversized(wanted, terms?.allocation, queue) ?? normalise(wanted, terms?.allocation);
  }

  /** Asking for its present size withdraws a change that still waits. */
  resize(container: ContainerRecord, size: Size): void {
    const { id, version = 0 } = container.allocation;
    container.change = isSameSize(size, container.allocation) ? undefined : { ...size, id, version: version + 1 };
    this.changing?.delete(container);
    this.keep(container);
    this.job.demandChanged = true;
    this.save(container);
  }

  /** Returns false for a repeat. */
  changed(container: ContainerRecord, { version, resources, opportunistic }: Changed): boolean {
    const { allocation, change } = container;
    if (version <= (allocation.version ?? 0)) return false;
    container.earlier = [...(container.earlier ?? []), { resources: allocation.resources, until: this.job.now }];
    container.allocation = { ...allocation, version, resources, opportunistic };
    this.job.timeline.add("changed", `container ${allocation.id} now holds ${formatResources(resources)}`);
    this.resize(container, change ?? container.allocation);
    return true;
  }

  changes(): ContainerChange[] | undefined {
    return this.changing && [...this.changing].flatMap(({ change, stop }) => (change && !stop ? [change] : []));
  }

  used(): Resources {
    const used: Resources = {};
    for (const { allocation } of this.byId.values()) addResources(used, allocation.resources);
    return used;
  }

  close(container: ContainerRecord, end: ContainerEnd): void {
    const { effects, progress, driver } = this.job;
    const view = containerView(this.job, container, end);
    this.drop(container);
    effects.archive({ kind: "container", container: view });
    progress.resourceSeconds = addResourceSeconds(progress.resourceSeconds ?? {}, container, end.at);
    if (end.use) {
      const { cpuSeconds = 0, peakMemoryMiB = 0 } = progress.measured ?? {};
      progress.measured = {
        cpuSeconds: cpuSeconds + end.use.cpuSeconds,
        peakMemoryMiB: Math.max(peakMemoryMiB, end.use.peakMemoryMiB),
      };
    }
    driver.ended(container, end);
    this.job.save();
  }

  private drop(container: ContainerRecord): void {
    const { id, node } = container.allocation;
    this.byId.delete(id);
    this.changing?.delete(container);
    this.job.effects.erase(CONTAINER_PREFIX + id);
    this.job.effects.send("scheduler", id, { kind: "release", id });
    this.tellNode(container, { kind: "forget", id, node });
  }

  private tellNode({ allocation: { id, node } }: ContainerRecord, order: Order): void {
    const { effects } = this.job;
    effects.send(effects.layout.nodeShard(node), id, order);
  }
}
