/**
 * One machine's actor. It stands between the jobs and the agent, and keeps the latest word of each on every container:
 * `claims` is what the jobs want, and `seen` what the agent reports. It passes a claim on only where the agent's report
 * differs from it, and every status on to the container's job.
 *
 * Neither map is saved. After a takeover the job shards and the agent report again, and no order goes out before the
 * agent's report has come. Once a container is given up for lost its claim becomes a stop, so it can never start after
 * its task has moved. One that runs without a claim stays charged to the node until it is gone.
 */
import type { ContainerId, NodeName } from "../../src/model/ids.ts";
import { capacityOf, layered, type NodeSettings } from "../../src/model/node-settings.ts";
import { addResources, type Resources } from "../../src/model/resources.ts";
import { describeIgnored, describeMissing, missingCapabilities } from "../../src/protocol/capabilities.ts";
import {
  type Allocation,
  type ContainerEnd,
  type ContainerStatus,
  isChanged,
  type Order,
  type Stop,
} from "../../src/protocol/container.ts";
import { agentPeer, type Peer } from "../../src/protocol/layout.ts";
import { withSoftware } from "../../src/protocol/node-software.ts";
import { DEFAULT_OPPORTUNISTIC_BOUND, type Machine } from "../../src/protocol/nodes.ts";
import type { NodeOffer } from "../../src/protocol/scheduling-terms.ts";
import type { Effects } from "../../src/runtime/actor.ts";
import { evictions } from "./eviction.ts";
import { NameClaim } from "./name-claim.ts";
import type { OperatorSettings } from "./operator-settings.ts";

type Claim = Exclude<Order, { kind: "forget" }>;

export class Node {
  readonly name: NodeName;
  contact: "heard" | "silent" | "lost" = "silent";
  heardAt: number | undefined;
  /** As last reported, perhaps to an earlier owner of this shard. */
  machine: Machine | undefined;
  /** The agent's own, under the operator's. */
  settings: NodeSettings = {};
  readonly claims = new Map<ContainerId, Claim>();
  readonly seen = new Map<ContainerId, ContainerStatus>();
  readonly nameClaim: NameClaim;
  private readonly effects: Effects;
  private readonly operator: OperatorSettings;
  private readonly agent: Peer;
  /** Whether `seen` and `machine` come from the agent's present link. */
  private hasReport = false;
  /** Running containers that no job claims. They stay charged until they are gone. */
  private readonly unclaimed = new Set<ContainerId>();
  /** Those that the node itself is stopping, whatever their jobs want. */
  private readonly evicted = new Map<ContainerId, Stop>();
  /** For containers whose launch went to an agent that ignores a part of it, and so cannot say that itself. */
  private readonly notices = new Map<ContainerId, string>();

  constructor(effects: Effects, operator: OperatorSettings, name: NodeName, machine: Machine | undefined) {
    this.effects = effects;
    this.operator = operator;
    this.name = name;
    this.agent = agentPeer(name);
    this.machine = machine;
    this.nameClaim = new NameClaim(effects);
    this.loadSettings();
  }

  get capacity(): Resources {
    return this.machine ? capacityOf(this.machine, this.settings.capacity) : {};
  }

  get closedBecause(): string | undefined {
    const { drain } = this.settings;
    if (this.contact !== "heard") return "its agent does not answer";
    if (drain) return drain.reason ? `draining: ${drain.reason}` : "draining";
    return this.machine?.unhealthy && `unhealthy: ${this.machine.unhealthy}`;
  }

  /** The containers that have resources or wait for them. */
  *live(): Generator<Allocation> {
    for (const [id, { allocation }] of this.claims) if (!this.seen.get(id)?.end) yield allocation;
    for (const id of this.unclaimed) {
      const status = this.seen.get(id);
      if (status && !this.claims.has(id)) yield status.allocation;
    }
  }

  agentLinked(): void {
    this.hasReport = false;
    if (this.contact === "lost") this.setContact("silent");
  }

  /** Orders wait for this, so that none is sent for another incarnation. */
  agentReported(machine: Machine, statuses: ContainerStatus[]): void {
    this.hasReport = true;
    this.contact = "heard";
    const wereRunning = [...this.seen.values()].filter(isRunning);
    this.seen.clear();
    this.unclaimed.clear();
    for (const status of statuses) this.observe(status);
    this.describe(machine);
    for (const { allocation } of wereRunning) {
      const claim = this.claims.get(allocation.id);
      // An agent that has lost a task's record must not start it a second time.
      if (claim?.kind === "run" && !this.seen.has(allocation.id) && allocation.incarnation === machine.incarnation) {
        this.giveUp(claim, `the agent of node ${this.name} no longer knows it`);
      }
    }
    for (const claim of this.claims.values()) this.forward(claim);
  }

  describe(machine: Machine): void {
    if (JSON.stringify(machine) !== JSON.stringify(this.machine)) this.effects.save(`machine/${this.name}`, machine);
    this.machine = machine;
    this.reconfigure();
  }

  /** The machine or the operator's settings have changed. */
  reconfigure(): void {
    this.loadSettings();
    const { capacity, drain } = this.settings;
    if (this.hasReport) this.effects.send(this.agent, "resizing", { kind: "resizing", capacity });
    const timer = `drain/${this.name}`;
    if (drain?.deadline === undefined) this.effects.clearTimer(timer);
    else this.effects.setTimer(timer, drain.deadline, () => this.evict());
    this.evict();
    this.publish();
  }

  observe(status: ContainerStatus): void {
    const { id, node } = status.allocation;
    // An agent speaks only for its own node.
    if (node !== this.name) return;
    this.seen.set(id, status);
    this.dropLaunch(id);
    this.tellApplication(status);
    this.reviewCharge(id);
  }

  order(order: Order): void {
    if (order.kind === "forget") this.forget(order);
    else {
      this.claims.set(order.allocation.id, order);
      this.evict();
      this.forward(order);
      this.dropLaunch(order.allocation.id);
      this.reviewCharge(order.allocation.id);
    }
  }

  /** The shard has reported all of its claims. What it left out is not stopped: the shard is asked about it. */
  keepClaims(shard: Peer, claimed: ReadonlySet<ContainerId>): void {
    for (const [id, { allocation }] of this.claims) {
      if (claimed.has(id) || this.effects.layout.jobShard(allocation.job) !== shard) continue;
      this.claims.delete(id);
      this.notices.delete(id);
      this.reviewCharge(id);
    }
  }

  reportTo(shard: Peer): void {
    for (const status of this.seen.values()) {
      if (this.effects.layout.jobShard(status.allocation.job) === shard) this.tellApplication(status);
    }
  }

  heard(): void {
    this.heardAt = this.effects.now;
    if (this.contact === "silent" && this.hasReport) this.setContact("heard");
  }

  /** Each container is given up at its own time-out, and the node at the last of them. Returns whether it is lost. */
  silentFor(silenceMs: number): boolean {
    const nodeLossMs = this.operator.nodeLossMs ?? this.effects.timings.nodeLossMs;
    if (this.contact === "heard") this.setContact("silent");
    let isAwaited = silenceMs < nodeLossMs;
    for (const [id, claim] of this.claims) {
      if (isAbandoned(claim) || this.seen.get(id)?.end) continue;
      if (silenceMs < ((claim.kind === "run" ? claim.nodeLossMs : undefined) ?? nodeLossMs)) isAwaited = true;
      else {
        this.dropLink();
        this.giveUp(claim, `node ${this.name} was silent for too long`);
      }
    }
    if (!isAwaited) this.lose();
    return !isAwaited;
  }

  lose(): void {
    this.dropLink();
    this.unclaimed.clear();
    this.setContact("lost");
    for (const claim of this.claims.values()) this.forward(claim);
    this.seen.clear();
  }

  /** If its agent ever returns, it joins as a new node. */
  remove(): void {
    this.machine = undefined;
    this.effects.erase(`machine/${this.name}`);
    this.lose();
    this.reconfigure();
  }

  publish(): void {
    this.effects.send("scheduler", this.name, { kind: "node", name: this.name, offer: this.offer() });
  }

  /** Orders still on their way are dropped with the link, so that none can start after its task has moved. */
  private dropLink(): void {
    this.hasReport = false;
    this.effects.expel(this.agent);
  }

  private loadSettings(): void {
    const { placement, evict, host } = this.machine ?? {};
    this.settings = layered(placement, { evict }, ...this.operator.of(this.name, host));
  }

  private evict(): void {
    for (const [id, stop] of evictions(this, this.evicted, this.effects.now)) {
      const claim = this.claims.get(id);
      if (!claim) continue;
      this.evicted.set(id, stop);
      this.forward(claim);
    }
  }

  private forward(claim: Claim): void {
    const { allocation } = claim;
    const seen = this.seen.get(allocation.id);
    const stop = this.evicted.get(allocation.id);
    if (seen?.end) return;
    if (this.contact === "lost") this.giveUp(claim, `node ${this.name} was silent for too long`);
    else if (!this.hasReport) return;
    else if (!seen && allocation.incarnation !== this.machine?.incarnation)
      this.giveUp(claim, `node ${this.name} was restarted`);
    else if (stop && claim.kind === "run")
      this.effects.send(this.agent, allocation.id, { kind: "stop", allocation, stop });
    else if (isNews(claim, seen)) this.hand(claim, seen);
  }

  /** A launch never reaches an agent that would ignore a part that it needs. */
  private hand(claim: Claim, seen: ContainerStatus | undefined): void {
    const { id } = claim.allocation;
    const launch = claim.kind === "run" && (!seen || hasOnlyPorts(seen)) ? claim.launch : undefined;
    const missing = launch && missingCapabilities(launch, this.machine?.capabilities);
    if (missing?.length) {
      this.giveUp(claim, describeMissing(this.name, missing), { reason: "returned", nodeFault: true });
      return;
    }
    const notice = launch && describeIgnored(launch, this.machine?.capabilities);
    if (notice) this.notices.set(id, notice);
    else if (launch) this.notices.delete(id);
    this.effects.send(this.agent, id, claim);
  }

  /** Each order brings its own copy of the job's environment, which can be large, and a running task needs it no more. */
  private dropLaunch(id: ContainerId): void {
    const seen = this.seen.get(id);
    const claim = seen && isRunning(seen) ? this.claims.get(id) : undefined;
    if (claim?.kind === "run" && claim.launch) this.claims.set(id, { ...claim, launch: undefined });
  }

  private giveUp({ allocation }: Claim, message: string, end: Omit<ContainerEnd, "at"> = { reason: "lost" }): void {
    // From here on it is never ordered to run, even if the node returns before the application has answered.
    this.claims.set(allocation.id, { kind: "stop", allocation, stop: { reason: "abandoned", graceMs: 0, message } });
    this.tellApplication({ kind: "status", allocation, end: { ...end, at: this.effects.now, message } });
  }

  private forget(order: Extract<Order, { kind: "forget" }>): void {
    const seen = this.seen.get(order.id);
    this.claims.delete(order.id);
    this.evicted.delete(order.id);
    this.notices.delete(order.id);
    if (seen?.end) {
      this.seen.delete(order.id);
      this.effects.send(this.agent, order.id, order);
    } else if (seen) this.tellApplication(seen);
    this.reviewCharge(order.id);
  }

  private reviewCharge(id: ContainerId): void {
    const seen = this.seen.get(id);
    const claim = this.claims.get(id);
    const isUnclaimed = seen !== undefined && !seen.end && (claim === undefined || isAbandoned(claim));
    if (isUnclaimed === this.unclaimed.has(id)) return;
    if (isUnclaimed) this.unclaimed.add(id);
    else this.unclaimed.delete(id);
    this.publish();
  }

  private offer(): NodeOffer | undefined {
    if (!this.machine || this.contact === "lost") return undefined;
    const unclaimed: Resources = {};
    for (const id of this.unclaimed) {
      const allocation = this.seen.get(id)?.allocation;
      if (allocation && !allocation.opportunistic) addResources(unclaimed, allocation.resources);
    }
    const { incarnation, host, opportunisticBound = DEFAULT_OPPORTUNISTIC_BOUND } = this.machine;
    const { partition, rack, attributes } = this.settings;
    const { capacity, closedBecause } = this;
    return {
      incarnation,
      capacity,
      unclaimed,
      open: !closedBecause,
      closedBecause,
      host,
      partition,
      rack,
      attributes: withSoftware(attributes, this.machine.capabilities),
      opportunisticBound,
    };
  }

  private setContact(contact: Node["contact"]): void {
    this.contact = contact;
    this.publish();
  }

  private tellApplication(status: ContainerStatus): void {
    const { id, job } = status.allocation;
    // Unless it was ordered to run here it is keyed by node too, so that no agent can replace another's status.
    const key = this.claims.get(id)?.kind === "run" ? id : `${id}/${this.name}`;
    const notice = status.startedAt === undefined ? undefined : this.notices.get(id);
    this.effects.send(this.effects.layout.jobShard(job), key, notice ? { notice, ...status } : status);
  }
}

function isAbandoned(claim: Claim): boolean {
  return claim.kind === "stop" && claim.stop.reason === "abandoned";
}

function isRunning({ startedAt, end }: ContainerStatus): boolean {
  return startedAt !== undefined && !end;
}

/** So far the agent has only named its ports. */
function hasOnlyPorts({ ports, startedAt }: ContainerStatus): boolean {
  return ports !== undefined && startedAt === undefined;
}

function isNews(claim: Claim, seen: ContainerStatus | undefined): boolean {
  if (claim.kind === "stop") return true;
  if (!seen) return (claim.launch ?? claim.ports) !== undefined;
  if (hasOnlyPorts(seen)) return claim.launch !== undefined;
  // A limit may be changed back while the order with the one in between is on its way, so `seen` says nothing of it.
  const { allocation, signals } = claim;
  return isChanged(allocation, seen.allocation) || allocation.changedLimit !== undefined || Boolean(signals?.length);
}
