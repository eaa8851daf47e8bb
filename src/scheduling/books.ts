import { invariant } from "../model/errors.ts";
import { parentPath } from "../model/queue-config.ts";
import { add, MEMORY, type Vector, zero } from "../model/resource-vector.ts";
import type { Queue, User, UserCap } from "./accounts.ts";
import type { ClusterState } from "./cluster-state.ts";
import { type Container, type Job, Stake } from "./ledger.ts";
import type { Partition } from "./partition.ts";
import { RecentUse } from "./recent-use.ts";
import { leafPathOf } from "./reservations/shares.ts";
import { rerankAsks, rerankQueue } from "./waiting.ts";

const NO_CAPS: readonly UserCap[] = [];

function capKey(path: string, user: string): string {
  return `${path}\0${user}`;
}

/** Charges what jobs hold to their queues and users. Every total moves with the container that it counts. */
export class Books {
  readonly recentUse = new RecentUse();
  /** By queue path and user. */
  readonly caps = new Map<string, UserCap>();
  private readonly state: ClusterState;
  /** Users whose last stake in a leaf has been closed. A job that is only restated opens it again at once. */
  private readonly leaving: { leaf: Queue; user: User }[] = [];
  private origin: number | undefined;

  constructor(state: ClusterState) {
    this.state = state;
  }

  /** Since the first charge, so that products with amounts stay exact enough. */
  get seconds(): number {
    this.origin ??= this.state.now;
    return (this.state.now - this.origin) / 1000;
  }

  /** Call it when the queues or the partitions have changed. */
  findUsageLeaves(): void {
    const queues = this.state.partitionList.flatMap((partition) => [...partition.queues.values()]);
    this.recentUse.leaves = queues.filter(({ isLeaf, spec }) => isLeaf && spec.ordering === "usage");
  }

  stakeOf(job: Job, partition: Partition): Stake {
    for (const stake of job.stakes) if (stake.partition === partition) return stake;
    const stake = new Stake(job, partition);
    // Unlike a push, this leaves no spare capacity in an array that every job has.
    job.stakes = job.stakes.concat(stake);
    this.open(stake);
    return stake;
  }

  /** Puts the stake on the accounts that its job's standing names. */
  open(stake: Stake): void {
    const { queue: named, reservation, user } = stake.job.standing;
    const path = leafPathOf(this.state.config, named, reservation);
    const queue = stake.partition.queues.get(path);
    if (!queue?.isLeaf) return;
    stake.queue = queue;
    stake.user = queue.user(user);
    stake.user.jobs++;
    stake.caps = this.capsOf(stake.partition, path, user);
    if (queue.spec.ordering === "usage" && stake.user.jobs === 1) {
      stake.user.recentUse = this.recentUse.weightedUseOf(queue, stake.user, this.state.now);
    }
    this.transfer(stake, 1);
  }

  /** Call `retireIdleUsers` afterwards, once any stakes that are to be opened again have been. */
  close(stake: Stake): void {
    const { queue: leaf, user, caps } = stake;
    this.transfer(stake, -1);
    if (leaf && user && --user.jobs === 0) this.leaving.push({ leaf, user });
    for (const cap of caps) if (--cap.stakes === 0) this.caps.delete(capKey(cap.path, cap.user));
    stake.queue = undefined;
    stake.user = undefined;
    stake.caps = NO_CAPS;
  }

  retireIdleUsers(): void {
    for (const { leaf, user } of this.leaving) if (user.jobs === 0) leaf.retire(user);
    this.leaving.length = 0;
  }

  charge({ stake, shape, terms }: Container, sign: 1 | -1): void {
    add(stake.used, shape.vector, sign);
    stake.containers += sign;
    invariant(stake.containers >= 0 && (stake.used[MEMORY] ?? 0) >= 0, "a job's usage is not negative");
    if (terms.master) {
      add(stake.masters, shape.vector, sign);
      this.postMasters(stake, shape.vector, sign);
    }
    this.post(stake, shape.vector, sign, sign);
    if (stake.queue) rerankAsks(stake, stake.queue);
  }

  private transfer(stake: Stake, sign: 1 | -1): void {
    if (stake.containers === 0) return;
    this.postMasters(stake, stake.masters, sign);
    this.post(stake, stake.used, sign, sign * stake.containers);
  }

  private post({ queue: leaf, user, caps }: Stake, amount: Vector, sign: 1 | -1, containers: number): void {
    if (!leaf || !user) return;
    add(user.used, amount, sign);
    add(user.timedChanges, amount, sign * this.seconds);
    user.containers += containers;
    invariant(user.containers >= 0 && (user.used[MEMORY] ?? 0) >= 0, "a user's usage is not negative");
    leaf.division = undefined;
    for (const cap of caps) add(cap.used, amount, sign);
    if (leaf.spec.ordering === "usage") this.recentUse.note(leaf, user, this.state.now);
    for (let queue: Stake["queue"] = leaf; queue; queue = queue.parent) {
      add(queue.used, amount, sign);
      queue.containers += containers;
      invariant(queue.containers >= 0, "a queue's usage is not negative");
      rerankQueue(queue);
    }
  }

  private postMasters({ queue, user }: Stake, amount: Vector, sign: 1 | -1): void {
    if (!queue || !user) return;
    add(queue.masters, amount, sign);
    add(user.masters, amount, sign);
  }

  private capsOf({ queues }: Partition, leaf: string, user: string): readonly UserCap[] {
    const { dimensions } = this.state;
    const caps: UserCap[] = [];
    for (let path: string | undefined = leaf; path; path = parentPath(path)) {
      const most = queues.get(path)?.spec.userMaximum;
      if (!most) continue;
      const key = capKey(path, user);
      for (const name in most) dimensions.indexOf(name);
      const maximum = dimensions.names.map((name) => most[name] ?? Number.POSITIVE_INFINITY);
      const cap = this.caps.get(key) ?? { path, user, stakes: 0, maximum, used: zero() };
      cap.stakes++;
      this.caps.set(key, cap);
      caps.push(cap);
    }
    return caps.length > 0 ? caps : NO_CAPS;
  }
}
