import { type Constraint, formatConstraint } from "../model/constraints.ts";
import { formatDuration } from "../model/duration.ts";
import { mayUseLabel } from "../model/queue-config.ts";
import type { Reason, ReasonCode } from "../model/reasons.ts";
import { exceeded, fits, plus, raise, timesIn, type Vector, zero } from "../model/resource-vector.ts";
import { formatResources } from "../model/resources.ts";
import type { Queue } from "./accounts.ts";
import type { ClusterState } from "./cluster-state.ts";
import { precedes } from "./collections/sorted-list.ts";
import { describe, LimitExplanation } from "./explain-limits.ts";
import { explainUnknown } from "./explain-unknown.ts";
import { forecast } from "./forecast.ts";
import { isHolder } from "./holds.ts";
import type { Ask, Job, Node } from "./ledger.ts";
import { barredBy, capInTheWay, gangTotal, limitOn, limitOnAsk, wantedBy } from "./limits.ts";
import type { Partition } from "./partition.ts";

/** How many lanes are searched for a job that is ahead, and how many of a job's asks are explained. */
const MOST_LOOKED_AT = 100;
const MOST_NAMED = 3;
const WAIT = "wait for running tasks to end";

function reason(code: ReasonCode, message: string, remedy: string): Reason {
  return { code, message, remedy };
}

function forbiddenLabel(path: string, label: string): Reason {
  return reason("queue", `${path} may not use partition ${label}`, `add ${label} to its labels, or move the job`);
}

function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

function within({ name }: Partition): string {
  return name === "" ? "" : ` in partition ${name}`;
}

/** A node gives its reason as a state ("draining") or as a clause ("its agent does not answer"). */
function closure({ name, offer }: Node): string {
  const because = offer?.closedBecause ?? "closed";
  return because.startsWith("its ") ? `${name} is closed, as ${because}` : `${name} is ${because}`;
}

function closures(nodes: readonly Node[]): string {
  const named = nodes.slice(0, MOST_NAMED).map(closure);
  return named.join("; ") + (nodes.length > MOST_NAMED ? `; ${nodes.length - MOST_NAMED} more are closed` : "");
}

/** Says why jobs wait, with the checks that a pass makes. One is made for each question, as it remembers answers. */
export class Why {
  private readonly state: ClusterState;
  private readonly remembered = new Map<string, Reason | undefined>();

  constructor(state: ClusterState) {
    this.state = state;
    for (const partition of state.partitions) {
      partition.index.forgetRoom();
      partition.heldIndex.forgetRoom();
    }
  }

  /** The main reason is first. */
  of(job: Job, mainOnly: boolean): Reason[] {
    const reasons = this.ofParked(job);
    for (const ask of job.asks.filter(({ count }) => count > 0).slice(0, MOST_LOOKED_AT)) {
      const found = this.ofAsk(ask, mainOnly);
      // What keeps one member of a gang out matters more than the room that all of them lack.
      if (job.isGang && !found.some(({ code }) => code === "gang")) reasons.unshift(...found);
      else reasons.push(...found);
      if (mainOnly && !job.isGang) break;
    }
    reasons.push(...this.ofChanges(job));
    const distinct = [...new Map(reasons.map((one) => [one.message, one])).values()];
    return mainOnly ? distinct.slice(0, 1) : distinct;
  }

  private ofParked(job: Job): Reason[] {
    const { state } = this;
    const path = job.standing.queue;
    const queue = state.defaultPartition.queues.get(path)?.spec;
    const waiting = state.parked.byJob.get(job)?.parked.filter(({ count }) => count > 0) ?? [];
    return waiting.slice(0, MOST_LOOKED_AT).flatMap((spec) => {
      if (queue && spec.partition && !mayUseLabel(queue, spec.partition)) return [forbiddenLabel(path, spec.partition)];
      // A name can become known with no node, and the ask then stays parked until one has it.
      const unknown = state.parked.byJob.get(job)?.unknown ?? [];
      const own = unknown.filter(({ kind, name }) =>
        kind === "partition" ? name === spec.partition : spec.resources[name],
      );
      return own.slice(0, MOST_NAMED).map((name) => explainUnknown(state, name, spec.resources));
    });
  }

  private ofAsk(ask: Ask, mainOnly: boolean): Reason[] {
    const lasting = this.ofQueue(ask) ?? this.once("nodes", ask, () => this.ofNodes(ask)) ?? this.ofRules(ask);
    if (lasting) return [lasting];
    if (ask.isOpportunistic) return [this.ofOpportunist(ask)];
    const limit = this.ofLimit(ask);
    if (limit) return [limit];
    if (ask.job.isGang && limitOn(ask)) return [];
    const ahead = this.ofTurn(ask);
    const room = this.ofRoom(ask, ahead === undefined && !mainOnly);
    const reasons = [this.ofPreemption(ask), ...(ask.job.isGang ? [room, ahead] : [ahead, room])];
    const found = reasons.filter((one) => one !== undefined);
    return found.length > 0 ? found : [reason("starting", "there is room for it, and it is about to start", "wait")];
  }

  /** For answers that depend only on the ask's shape and partition. */
  private once(topic: string, { shape, stake, spec }: Ask, answer: () => Reason | undefined): Reason | undefined {
    const key = `${topic}/${shape.vector}/${spec.master}/${spec.opportunistic}/${stake.partition.name}`;
    if (!this.remembered.has(key)) this.remembered.set(key, answer());
    return this.remembered.get(key);
  }

  private size(vector: Vector): string {
    return describe(this.state.dimensions, vector);
  }

  /** Its own partition's, and those that it may borrow. */
  private nodesFor({ stake: { partition }, spec, isOpportunistic }: Ask): Node[] {
    const mayBorrow = partition === this.state.defaultPartition && !spec.master && !isOpportunistic;
    const usable = this.state.partitionList.filter((other) => other === partition || (mayBorrow && other.isShareable));
    return usable.flatMap(({ nodes }) => [...nodes]);
  }

  private ofQueue(ask: Ask): Reason | undefined {
    if (this.state.isServed(ask)) return undefined;
    const path = ask.job.standing.queue;
    const label = ask.stake.partition.name;
    return ask.queue
      ? forbiddenLabel(path, label)
      : reason("queue", `there is no leaf queue ${path} at present`, "wait for it, or move the job to another queue");
  }

  private ofNodes(ask: Ask): Reason | undefined {
    const { shape, stake } = ask;
    const size = formatResources(shape.resources);
    const nodes = this.nodesFor(ask);
    const large = nodes.filter(({ capacity }) => fits(shape.counted, capacity));
    if (large.some(({ isOpen }) => isOpen)) return undefined;
    if (nodes.length === 0) {
      const message = `there are no healthy nodes${within(stake.partition)} for its request of ${size}`;
      const unlabelled = this.state.nodes.size > 0 ? "start an agent that has no label" : "start an agent";
      return reason("no-nodes", message, stake.partition.name ? "give a node that label" : unlabelled);
    }
    if (large.length > 0) {
      const message = `there are no healthy nodes${within(stake.partition)} for its request of ${size}: ${closures(large)}`;
      return reason("no-nodes", message, "wait for a node to return, or start another agent");
    }
    const most = zero();
    for (const { capacity } of nodes) raise(most, capacity);
    const at = exceeded(zero(), shape.counted, most);
    const name = this.state.dimensions.names[at];
    const short = name
      ? `the most that one has is ${formatResources({ [name]: most[at] ?? 0 })}`
      : "none has all of it";
    const message = `no node${within(stake.partition)} is large enough for ${size}: ${short}`;
    const remedy =
      name && !most[at] ? `leave ${name} out, or add a node that has it` : "ask for less, or add a larger node";
    return reason("no-nodes", message, remedy);
  }

  /** Names the rule that leaves no node, whatever room they have. */
  private ofRules(ask: Ask): Reason | undefined {
    if (!ask.rules) return undefined;
    let nodes = this.nodesFor(ask).filter(({ capacity }) => fits(ask.shape.counted, capacity));
    for (const rule of ask.rules.required) {
      const left = nodes.filter((node) => this.state.rules.holds(rule, ask, node));
      if (left.length === 0) return this.unmet([rule], `none of the ${counted(nodes.length, "possible node")} meets`);
      nodes = left;
    }
    if (nodes.some(({ isOpen }) => isOpen)) return undefined;
    const message = `no node that meets its constraints takes work: ${closures(nodes)}`;
    return reason("constraint", message, "wait for such a node to return, or loosen the constraints");
  }

  private unmet(rules: readonly Constraint[], opening: string): Reason {
    const message = `${opening} the constraint ${rules.map(formatConstraint).join(", ")}`;
    return reason("constraint", message, "loosen the constraint, or wait for a node that meets it");
  }

  private ofLimit(ask: Ask): Reason | undefined {
    const { job, stake, shape } = ask;
    const limit = limitOnAsk(ask);
    if (!limit) return undefined;
    if (limit === "not-open") return this.ofReservation(job);
    const isCappedWhole = limit === "user-cap" && !capInTheWay(stake, wantedBy(ask));
    const wanted = limit.endsWith("master-limit") ? shape.counted : isCappedWhole ? gangTotal(job) : wantedBy(ask);
    return new LimitExplanation(this.state.dimensions, stake, wanted).of(limit);
  }

  private ofReservation({ standing: { queue, reservation = "" } }: Job): Reason {
    const opensAt = this.state.config.reserved?.[queue]?.[reservation]?.opensAt ?? this.state.now;
    const message = `it waits for reservation ${reservation}, which starts in ${formatDuration(opensAt - this.state.now, 2)}`;
    return { ...reason("delayed", message, "wait, or submit it without the reservation"), estimatedStart: opensAt };
  }

  private ofPreemption(ask: Ask): Reason | undefined {
    const nodes = new Set(this.state.kept.nodesOf(ask));
    if (nodes.size === 0) return undefined;
    const grace = formatDuration(this.state.config.preemption.graceMs);
    const message = `room is being taken back for it on ${counted(nodes.size, "node")}`;
    return reason("preempting", message, `wait; the tasks in its way have ${grace} to stop`);
  }

  private ofTurn(ask: Ask): Reason | undefined {
    const { path, ordering } = (ask.queue as Queue).spec;
    const remedy = "wait, or raise its priority";
    const barring = barredBy(ask);
    if (barring) {
      return reason("behind", `it is behind job ${barring.job.id}, which waits for room below a maximum`, remedy);
    }
    for (const { first } of ask.queue?.lanes.slice(0, MOST_LOOKED_AT) ?? []) {
      if (!precedes(first, ask)) break;
      const isRival = first.job !== ask.job && first.stake.partition.couldHold(first.shape.counted);
      if (!isRival || limitOn(first) || this.ofRules(first)) continue;
      const order = {
        fifo: "came first",
        fair: "holds less or came first",
        usage: "belongs to a user who has used less",
      };
      const cause =
        first.tier < ask.tier ? "has a higher priority" : first.load < ask.load ? order[ordering] : order.fifo;
      const more = counted(first.count, "more container");
      return reason("behind", `it is behind job ${first.job.id} in ${path}, which ${cause} and wants ${more}`, remedy);
    }
    return undefined;
  }

  private ofRoom(ask: Ask, estimates: boolean): Reason | undefined {
    const { state } = this;
    const found = ask.job.isGang
      ? this.ofGang(ask)
      : (this.once("room", ask, () => this.ofFreeRoom(ask)) ?? this.ofChoice(ask));
    const hold = state.holds.of(ask);
    const startsAt = (hold ?? (found && estimates ? forecast(state, ask, []) : undefined))?.startsAt;
    if (!found || startsAt === undefined) return found;
    const message = hold ? `${found.message}; it holds ${counted(hold.nodes.length, "node")}` : found.message;
    return { ...found, message, estimatedStart: Number.isFinite(startsAt) ? startsAt : undefined };
  }

  private freeIn({ index, heldIndex }: Partition): Vector {
    return plus(index.roomAtMost(), heldIndex.roomAtMost());
  }

  private ofFreeRoom({ shape, stake: { partition } }: Ask): Reason | undefined {
    if (partition.index.hasRoomFor(shape) || partition.heldIndex.find(shape.counted, false)) return undefined;
    const free = this.freeIn(partition);
    const size = formatResources(shape.resources);
    if (fits(shape.counted, free)) {
      const message = `${this.size(free)} is free${within(partition)}, but no one node has ${size}`;
      return reason("fragmented", message, `${WAIT}, or ask for smaller tasks`);
    }
    const closed = [...partition.nodes].filter(({ isOpen }) => !isOpen);
    const whole = partition.name === "" ? "the cluster" : `partition ${partition.name}`;
    const message = `${whole} is full: it needs ${size}, and ${this.size(free)} of ${this.size(partition.total)} is free`;
    return reason(
      "cluster-full",
      closed.length > 0 ? `${message}; ${closures(closed)}` : message,
      `${WAIT}, or add nodes`,
    );
  }

  /** Some node has the room. */
  private ofChoice(ask: Ask): Reason | undefined {
    const { state } = this;
    const { rules, shape, stake } = ask;
    if (state.choice.nodeFor(ask, stake.partition)) return undefined;
    const { index, heldIndex } = stake.partition;
    const suits = (node: Node): boolean => state.mayRunOn(ask, node);
    const node = index.find(shape.counted, false, suits) ?? heldIndex.find(shape.counted, false, suits);
    if (!node) {
      const last = rules ? state.rules.lastChoice(ask, rules, stake.partition).rules : [];
      return this.unmet(last, "no node that has room for it meets");
    }
    return state.holds.lends(node, ask) ? this.ofLocality(ask) : this.ofOthersHold(ask);
  }

  private ofLocality({ rules }: Ask): Reason {
    const message = `it waits a moment for a node that meets: ${rules?.preferred.map(formatConstraint).join(", ")}`;
    const { nodeMs, rackMs } = this.state.config.localityDelay;
    return reason("locality", message, `wait; after at most ${formatDuration(nodeMs + rackMs)} it takes any node`);
  }

  private ofOthersHold(ask: Ask): Reason | undefined {
    const { partition } = ask.stake;
    const hold = this.state.holds.all.find((one) => !isHolder(one, ask) && one.leaf.partition === partition);
    if (!hold) return undefined;
    const left = hold.startsAt - this.state.now;
    const mayBackfill = hold.leaf.spec.backfill && Number.isFinite(left) && left >= 1000;
    const remedy = mayBackfill
      ? `wait, or give it a time limit of at most ${Math.floor(left / 1000)}s`
      : "wait, or raise its priority";
    return reason("behind", `it is behind job ${hold.ask.job.id}, for which the free room is held`, remedy);
  }

  private ofGang(ask: Ask): Reason | undefined {
    const { job, shape, stake } = ask;
    if (this.state.choice.seatsFor(job)) return undefined;
    const { partition } = stake;
    const members = job.asks.reduce((sum, { count }) => sum + count, 0);
    const total = gangTotal(job, stake);
    const needs = `its ${counted(members, "member")} must start together and need ${this.size(total)}${within(partition)}`;
    const nodes = [...partition.nodes].filter((node) => this.state.rules.allows(ask, node));
    const places = (room: (node: Node) => Vector): number =>
      nodes.reduce((sum, node) => sum + timesIn(shape.counted, room(node)), 0);
    if (!fits(total, partition.total) || places(({ capacity }) => capacity) < ask.count) {
      return reason("gang", `${needs}, more than the nodes could ever hold`, "ask for fewer members, or add nodes");
    }
    const now = places(({ free, isOpen }) => (isOpen ? free : zero()));
    const free = `${this.size(this.freeIn(partition))} is free`;
    if (now < ask.count) return reason("gang", `${needs}; ${free}, with room for ${now}`, WAIT);
    const patient = job.asks.find((member) => member.count > 0 && this.state.choice.holdsOut(member));
    if (patient) return this.ofLocality(patient);
    const held = this.ofOthersHold(ask);
    if (held) return reason("gang", `${needs}; ${held.message}`, held.remedy);
    const rules = ask.rules?.required.map(formatConstraint).join(", ");
    return reason("gang", `${needs}; ${free}, but not where all can go${rules ? ` (${rules})` : ""}`, WAIT);
  }

  private ofOpportunist(ask: Ask): Reason {
    if (this.state.opportunists.nodeFor(ask)) return reason("starting", "it is about to be sent to a node", "wait");
    const message = "no node that suits it has a place left for opportunistic tasks";
    return reason("cluster-full", message, `${WAIT}, or let the agents queue more`);
  }

  private *ofChanges(job: Job): Generator<Reason> {
    const { changes, dimensions } = this.state;
    for (const [container, change] of changes.waitingIn(job)) {
      const [name] = dimensions.unknownIn(change.resources);
      if (name !== undefined) {
        yield explainUnknown(this.state, { kind: "resource", name }, change.resources);
        continue;
      }
      const obstacle = changes.obstacleTo(container, change);
      const growth = changes.growthOf(container, change);
      const { id, node, stake } = container;
      if (obstacle === "room") {
        yield reason("fragmented", `container ${id} needs ${this.size(growth)} more on ${node.name}`, `${WAIT} there`);
      } else if (obstacle) yield new LimitExplanation(dimensions, stake, growth).of(obstacle);
    }
  }
}
