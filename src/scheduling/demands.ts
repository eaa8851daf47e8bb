import type { ContainerId } from "../model/ids.ts";
import { DEFAULT_PARTITION } from "../model/queue-config.ts";
import type { Resources } from "../model/resources.ts";
import type { AskSpec, JobInfo, NodeOffer } from "../protocol/scheduling-terms.ts";
import type { ClusterState } from "./cluster-state.ts";
import { Ask, Job, type Node, type Stake } from "./ledger.ts";
import { rulesOf } from "./rules.ts";
import { joinLane, leaveLane, rerankBySize, startWaiting, stopWaiting } from "./waiting.ts";

function isSameList(a: readonly unknown[] | undefined, b: readonly unknown[] | undefined): boolean {
  return a === b || JSON.stringify(a ?? []) === JSON.stringify(b ?? []);
}

function isSameSize(a: Resources, b: Resources): boolean {
  for (const name in a) if (a[name] !== b[name]) return false;
  for (const name in b) if (a[name] === undefined) return false;
  return true;
}

function isSameStanding(a: JobInfo, b: JobInfo): boolean {
  return (
    a.queue === b.queue &&
    a.reservation === b.reservation &&
    a.user === b.user &&
    a.submittedAt === b.submittedAt &&
    a.priority === b.priority &&
    a.gang === b.gang &&
    isSameList(a.blocklist, b.blocklist) &&
    isSameList(a.shunned, b.shunned)
  );
}

/** All but the count and the partition. */
function isSameAsk(a: AskSpec, b: AskSpec): boolean {
  return (
    a.id === b.id &&
    a.priority === b.priority &&
    a.master === b.master &&
    a.opportunistic === b.opportunistic &&
    a.timeLimitMs === b.timeLimitMs &&
    isSameSize(a.resources, b.resources) &&
    isSameList(a.tags, b.tags) &&
    isSameList(a.constraints, b.constraints)
  );
}

/** The count less the grants that had not reached the job when it counted. */
function stillWanted(job: Job, { id, count }: AskSpec, lastGrant: ContainerId): number {
  let left = count;
  for (let granted = job.newest; granted && granted.id > lastGrant; granted = granted.older) {
    if (granted.ask === id) left--;
  }
  return Math.max(0, left);
}

/** Keeps each job's asks, and their places in line, as its last demand has them. */
export class Demands {
  private readonly state: ClusterState;
  /** Asks whose required attributes no node has had. Each would otherwise be tried again after every release. */
  private readonly unmatched = new Set<Ask>();

  constructor(state: ClusterState) {
    this.state = state;
  }

  set(standing: JobInfo, specs: readonly AskSpec[], lastGrant: ContainerId): Job {
    const { state } = this;
    let job = state.jobs.get(standing.id);
    if (!job) {
      job = new Job(standing);
      state.jobs.set(job.id, job);
    } else if (!isSameStanding(job.standing, standing)) this.restate(job, standing);
    const sorted = specs.length > 1 ? specs.toSorted((a, b) => (a.priority ?? 0) - (b.priority ?? 0)) : specs;
    let known = sorted;
    if (state.parked.has(job) || !this.hasAsks(job, sorted)) {
      known = this.parkUnknown(job, sorted, lastGrant);
      if (!this.hasAsks(job, known)) this.replaceAsks(job, known);
    }
    for (let at = 0; at < known.length; at++) {
      this.setCount(job.asks[at] as Ask, stillWanted(job, known[at] as AskSpec, lastGrant));
    }
    rerankBySize(job);
    return job;
  }

  /** States the demands of jobs with parked asks again, since their names may have become known. */
  wake(jobs: readonly Job[]): void {
    for (const job of jobs) {
      const counts = new Map(job.asks.map(({ id, count }) => [id, count]));
      const all = this.state.parked.byJob.get(job)?.all ?? [];
      const specs = all.map((spec) => ({ ...spec, count: counts.get(spec.id) ?? spec.count }));
      this.set(job.standing, specs, Number.POSITIVE_INFINITY);
    }
  }

  /** Call it when a node has joined or changed. Puts the asks in line that waited for a name or attribute that it has. */
  wakeFor(node: Node, offer: NodeOffer): void {
    this.wake(this.state.parked.waitingFor(offer));
    for (const ask of this.unmatched) {
      if (!ask.rules || !this.state.rules.hasRequiredAttributes(ask, node)) continue;
      this.unmatched.delete(ask);
      ask.rules.isMatched = true;
      this.line(ask, ask.job.asks.indexOf(ask));
    }
  }

  setCount(ask: Ask, count: number): void {
    const { state } = this;
    const { lane, rules, count: earlier } = ask;
    if (count === earlier) return;
    ask.count = count;
    if (earlier === 0 && rules) rules.waitingSince = state.now;
    if (count < earlier && !state.kept.isEmpty) state.kept.trim(ask);
    if (lane && earlier === 0) startWaiting(ask, lane);
    else if (lane && count === 0) stopWaiting(ask, lane);
    else if (!lane && ask.isOpportunistic && rules?.isMatched !== false) state.opportunists.recount(ask);
  }

  /** Takes the job out of all lines and off all accounts. It keeps its counts. */
  unseat(job: Job): void {
    this.state.holds.endFor(job);
    for (const ask of job.asks) this.unline(ask);
    for (const stake of job.stakes) this.state.books.close(stake);
  }

  seat(job: Job): void {
    for (const stake of job.stakes) this.state.books.open(stake);
    for (const [place, ask] of job.asks.entries()) this.line(ask, place);
  }

  withdraw(job: Job): void {
    this.state.parked.forget(job);
    this.replaceAsks(job, []);
  }

  /** Returns the asks that are not parked. A gang starts whole, so all of it is parked with any member. */
  private parkUnknown(job: Job, specs: readonly AskSpec[], lastGrant: ContainerId): readonly AskSpec[] {
    const { state } = this;
    state.parked.forget(job);
    const isUnknown = (spec: AskSpec): boolean => state.unknownNamesIn(spec).length > 0;
    if (!specs.some(isUnknown)) return specs;
    const all = specs.map((spec) => ({ ...spec, count: stillWanted(job, spec, lastGrant) }));
    const parksAll = job.isGang && all.some((spec) => spec.count > 0 && isUnknown(spec));
    const parked = parksAll ? all : all.filter(isUnknown);
    state.parked.park(job, { all, parked, unknown: parked.flatMap((spec) => state.unknownNamesIn(spec)) });
    return parksAll ? [] : specs.filter((spec) => !isUnknown(spec));
  }

  private restate(job: Job, standing: JobInfo): void {
    const { state } = this;
    this.unseat(job);
    job.standing = standing;
    for (const ask of job.asks) {
      const waitingSince = ask.rules?.waitingSince ?? state.now;
      state.rules.forget(ask.rules);
      ask.rules = rulesOf(ask.spec, standing);
      if (ask.rules) ask.rules.waitingSince = waitingSince;
    }
    this.seat(job);
    state.books.retireIdleUsers();
    for (let held = job.newest; held; held = held.older) state.watcher?.changed(held);
  }

  private hasAsks(job: Job, specs: readonly AskSpec[]): boolean {
    if (job.asks.length !== specs.length) return false;
    for (let at = 0; at < specs.length; at++)
      if (!this.matches(job.asks[at] as Ask, specs[at] as AskSpec)) return false;
    return true;
  }

  private matches(ask: Ask, spec: AskSpec): boolean {
    return ask.askedPartition === spec.partition && isSameAsk(ask.spec, spec);
  }

  private replaceAsks(job: Job, specs: readonly AskSpec[]): void {
    const earlier = new Map(job.asks.map((ask) => [ask.id, ask]));
    const asks = specs.map((spec) => {
      const known = earlier.get(spec.id);
      earlier.delete(spec.id);
      return known && this.matches(known, spec) ? known : this.newAsk(job, spec);
    });
    const staying = new Set(asks);
    for (const ask of job.asks) {
      if (!staying.has(ask)) this.drop(ask);
      this.unline(ask);
    }
    if (job.isGang) this.state.holds.endFor(job);
    job.asks = asks;
    for (const [place, ask] of asks.entries()) this.line(ask, place);
  }

  private drop(ask: Ask): void {
    this.setCount(ask, 0);
    this.state.shapes.release(ask.shape);
    this.state.rules.forget(ask.rules);
  }

  private newAsk(job: Job, spec: AskSpec): Ask {
    const { shapes, neighbours } = this.state;
    const ask = new Ask(this.stakeFor(job, spec.partition), spec, shapes.acquire(spec.resources));
    ask.rules = rulesOf(spec, job.standing);
    for (const { tag, anyJob } of ask.rules?.neighbourRules ?? []) {
      if (!anyJob || tag === undefined) neighbours.track(job, tag);
    }
    return ask;
  }

  private stakeFor(job: Job, asked: string | undefined): Stake {
    const { state } = this;
    const label = asked ?? state.defaultPartition.queues.get(job.standing.queue)?.spec.defaultLabel;
    return state.books.stakeOf(job, state.partition(label ?? DEFAULT_PARTITION));
  }

  private line(ask: Ask, place: number): void {
    ask.stake = this.stakeFor(ask.job, ask.askedPartition);
    const { user, partition } = ask.stake;
    if ((ask.spec.partition ?? DEFAULT_PARTITION) !== partition.name)
      ask.spec = { ...ask.spec, partition: partition.name };
    if (ask.rules?.isMatched === false) ask.rules.isMatched = this.anyNodeMatches(ask);
    if (ask.rules?.isMatched === false) this.unmatched.add(ask);
    else if (ask.isOpportunistic) this.state.opportunists.recount(ask);
    else if (user && this.state.isServed(ask)) joinLane(ask, user, place);
    if (ask.lane && ask.count > 0) startWaiting(ask, ask.lane);
  }

  private anyNodeMatches(ask: Ask): boolean {
    const { nodes, rules } = this.state;
    for (const node of nodes.values()) if (node.offer && rules.hasRequiredAttributes(ask, node)) return true;
    return false;
  }

  private unline(ask: Ask): void {
    if (ask.rules) this.unmatched.delete(ask);
    if (ask.lane && ask.count > 0) stopWaiting(ask, ask.lane);
    leaveLane(ask);
    this.state.opportunists.forget(ask);
  }
}
