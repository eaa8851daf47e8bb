import { refuseOversized } from "../../../../src/model/allocation.ts";
import { formatDuration } from "../../../../src/model/duration.ts";
import { isRefusal, type Refusal, refusal } from "../../../../src/model/errors.ts";
import type { MasterSpec } from "../../../../src/model/job.ts";
import { refuseTooManyNames } from "../../../../src/model/job-names.ts";
import { formatResources } from "../../../../src/model/resources.ts";
import type { ContainerEnd, Launch } from "../../../../src/protocol/container.ts";
import type { ContainerRecord } from "../../../../src/protocol/jobs.ts";
import type { Allocate, MasterAsk, MasterEvent, MasterNews, MasterRecord } from "../../../../src/protocol/masters.ts";
import type { Grant } from "../../../../src/protocol/scheduler.ts";
import { STOP_GRACE_MS } from "../../state/grace.ts";
import type { DriverContext, Want } from "../driver.ts";
import { EventQueue } from "./event-queue.ts";

const MOST_ASKS = 10_000;
/** Its master has had the grace period already. */
const LAST_GRACE_MS = 250;
/** These containers belong to no task group. */
const NO_GROUP = -1;

type Context = Pick<DriverContext, "now" | "record" | "containers" | "terms" | "timers" | "parts">;

/** The containers that a master asks for, and all that it has yet to hear of them. */
export class Workers {
  private readonly job: Context;
  private readonly record: MasterRecord;
  private readonly events: EventQueue;
  private readonly areKept: boolean;
  private readonly launchExpiryMs: number;
  private readonly save: () => void;
  private readonly wanted = new Set<ContainerRecord>();
  /** Calls that are held until there is news, by their timers. */
  private readonly polls = new Map<string, { heard: number; attempt: number; answer: () => void }>();
  private pollCount = 0;

  constructor(job: Context, record: MasterRecord, spec: MasterSpec, launchExpiryMs: number, save: () => void) {
    this.job = job;
    this.record = record;
    this.areKept = spec.keepContainers === true;
    this.events = new EventQueue(job.parts, record, this.areKept);
    this.launchExpiryMs = launchExpiryMs;
    this.save = save;
  }

  resume(): void {
    for (const container of this.job.containers.values()) {
      if (!container.ask) continue;
      // The master could not launch while nobody held this shard, so its time starts again.
      if (!container.launch) this.awaitLaunch(container);
      if (container.reclaimed) this.awaitDeadline(container);
    }
  }

  wants(): Want[] {
    return this.record.asks.map((ask) => ({ id: ask.id, count: ask.count, shape: ask }));
  }

  accept({ allocation, ask: id }: Grant): boolean {
    const { job, record } = this;
    const ask = record.asks.find((one) => one.id === id);
    if (!ask) return false;
    if (--ask.count === 0) record.asks = record.asks.filter((one) => one !== ask);
    const container: ContainerRecord = {
      allocation,
      group: NO_GROUP,
      task: ++record.granted,
      attempt: record.attempt,
      ask: { key: ask.key, rank: ask.rank, requestId: ask.requestId },
      grantedAt: job.now,
    };
    job.containers.add(container);
    this.awaitLaunch(container);
    this.tell("granted", container);
    return true;
  }

  launch(container: ContainerRecord, launch: Omit<Launch, "user">): void {
    if (container.launch) return;
    container.launch = { ...launch, user: this.job.record.user };
    this.job.timers.clear(`launch/${container.allocation.id}`);
    this.job.containers.save(container);
  }

  warn(container: ContainerRecord): void {
    if (this.wanted.has(container)) return;
    this.awaitDeadline(container);
    this.tell("wanted", container);
  }

  spare(container: ContainerRecord): void {
    if (container.stop || !this.wanted.delete(container)) return;
    container.reclaimed = undefined;
    this.job.timers.clear(`preempt/${container.allocation.id}`);
    this.job.containers.save(container);
    this.tell("spared", container);
  }

  ended(container: ContainerRecord, end: ContainerEnd): void {
    this.wanted.delete(container);
    this.job.timers.clear(`launch/${container.allocation.id}`);
    this.job.timers.clear(`preempt/${container.allocation.id}`);
    if (container.attempt === this.record.attempt || (this.areKept && container.launch))
      this.tell("ended", container, end);
  }

  tell(kind: MasterEvent["kind"], container: ContainerRecord, end?: ContainerEnd): void {
    this.events.add(kind, this.job.containers.view(container, end));
    this.save();
  }

  /** A refused call changes nothing. */
  allocate(call: Allocate, mayAsk: boolean): Refusal | undefined {
    const { record } = this;
    const { heard, serial = record.serial } = call;
    if (heard > record.sequence)
      return refusal("invalid", `heard is ${heard}, but the last event is ${record.sequence}`);
    const refused = this.refuse(call);
    if (refused) return refused;
    const forgotten = record.sequence - record.unheard.length;
    if (heard > forgotten) {
      record.unheard.splice(0, heard - forgotten);
      this.save();
    }
    // Progress alone is not worth a write.
    record.progress = call.progress ?? record.progress;
    if (call.trackingUrl && call.trackingUrl !== record.trackingUrl) {
      record.trackingUrl = call.trackingUrl;
      this.save();
    }
    for (const id of call.release ?? []) this.release(id);
    // From 0 a master states everything anew, once for each registration. Any other step back is a late copy.
    const isLate = heard > 0 ? heard < forgotten : record.opening === "over";
    if (!mayAsk || serial < record.serial || isLate) return undefined;
    record.serial = serial;
    if (heard === 0) record.opening = "begun";
    else if (record.opening) record.opening = "over";
    this.change(call);
    return undefined;
  }

  release(id: number, graceMs = STOP_GRACE_MS): void {
    const container = this.job.containers.get(id);
    if (container?.ask)
      this.job.containers.stop(container, { reason: "released", graceMs, message: "its master released it" });
  }

  /** Answers when the turn ends with news, or at `until`. */
  poll(heard: number, until: number, answer: () => void): void {
    const timer = `poll/${++this.pollCount}`;
    this.polls.set(timer, { heard, attempt: this.record.attempt, answer });
    this.job.timers.at(timer, until, () => this.polls.delete(timer) && answer());
  }

  settle(isOver = false): void {
    for (const [timer, { heard, attempt, answer }] of this.polls) {
      if (!isOver && attempt === this.record.attempt && !this.events.hasNews(heard)) continue;
      this.polls.delete(timer);
      this.job.timers.clear(timer);
      answer();
    }
  }

  news(): MasterNews {
    const wanted = [...this.wanted].flatMap(({ allocation, attempt, reclaimed }) =>
      reclaimed
        ? [{ container: allocation.id, attempt, deadline: reclaimed.deadline, message: reclaimed.message }]
        : [],
    );
    if (this.events.advance()) this.save();
    const { sequence, unheard } = this.record;
    const { queue, priority } = this.job.terms;
    return { sequence, events: [...unheard], wanted, queue, priority };
  }

  dismiss(): void {
    this.record.asks = [];
  }

  /** The next attempt starts with no asks, and hears only of kept containers that have ended. */
  handOver(): void {
    this.events.handOver();
    this.record.blocklist = [];
    this.dismiss();
  }

  private refuse({ asks = [], resize = [] }: Allocate): Refusal | undefined {
    const { terms, queue } = this.job.terms.admission;
    if (asks.length + this.record.asks.length > MOST_ASKS)
      return refusal("invalid", `a master may have ${MOST_ASKS} asks`);
    if (asks.length + resize.length > 0) {
      const replaced = new Set(asks.map(({ key }) => key));
      const tooMany = refuseTooManyNames([
        ...this.record.asks.filter(({ key }) => !replaced.has(key)),
        ...asks,
        ...resize,
      ]);
      if (tooMany) return tooMany;
    }
    for (const { resources, placement, count } of asks) {
      const oversized = count > 0 && refuseOversized(resources, terms?.allocation, queue);
      if (oversized) return oversized;
      if (count > 0 && placement?.partition && terms?.labels?.includes(placement.partition) === false) {
        return refusal("invalid", `${queue} may not use the partition ${placement.partition}`);
      }
    }
    for (const { container: id, resources } of resize) {
      const container = this.job.containers.get(id);
      const size = container && this.job.terms.sizeFor(container, resources);
      if (isRefusal(size)) return size;
    }
    return undefined;
  }

  private change({ asks = [], resize = [], block = [], unblock = [] }: Allocate): void {
    const { job, record } = this;
    if (asks.length + resize.length + block.length + unblock.length === 0) return;
    this.setAsks(asks);
    record.blocklist = [...new Set([...record.blocklist, ...block])].filter((node) => !unblock.includes(node));
    for (const { container: id, resources, opportunistic } of resize) {
      const container = job.containers.get(id);
      const size = container && job.terms.sizeFor(container, resources);
      if (!container || !size || isRefusal(size)) continue;
      job.containers.resize(container, {
        resources: size,
        opportunistic: opportunistic ?? container.allocation.opportunistic,
      });
    }
    this.save();
  }

  private setAsks(asks: MasterAsk[]): void {
    const { record } = this;
    const byKey = new Map(record.asks.map((ask) => [ask.key, ask]));
    const unheard = new Map<string | undefined, number>();
    for (const { kind, container } of this.events.all()) {
      if (kind === "granted") unheard.set(container.ask?.key, (unheard.get(container.ask?.key) ?? 0) + 1);
    }
    for (const ask of asks) {
      const before = byKey.get(ask.key);
      // Under a new id, a grant of the old size that is on its way is declined.
      const isSame = before && formatResources(before.resources) === formatResources(ask.resources);
      const count = ask.count - (unheard.get(ask.key) ?? 0);
      if (count > 0) byKey.set(ask.key, { ...ask, count, id: isSame ? before.id : ++record.lastAskId });
      else byKey.delete(ask.key);
    }
    record.asks = [...byKey.values()];
  }

  private awaitLaunch(container: ContainerRecord): void {
    const { job, launchExpiryMs } = this;
    job.timers.at(`launch/${container.allocation.id}`, job.now + launchExpiryMs, () => {
      const message = `its master did not launch it within ${formatDuration(launchExpiryMs)}`;
      job.containers.stop(container, { reason: "expired", graceMs: 0, message });
    });
  }

  private awaitDeadline(container: ContainerRecord): void {
    const { deadline = 0, message = "" } = container.reclaimed ?? {};
    this.wanted.add(container);
    this.job.timers.at(`preempt/${container.allocation.id}`, deadline, () =>
      this.job.containers.stop(container, { reason: "preempted", graceMs: LAST_GRACE_MS, message }),
    );
  }
}
