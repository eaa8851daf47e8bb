import { atLeastZero, minus, plus, times, type Vector } from "../../../model/resource-vector.ts";
import { type Container, isLeaf, type Job, type Share, shareOf } from "./round.ts";
import { byJobOrder, byOrderInJob, byWarned } from "./victim-order.ts";
import type { Targets, VictimSelection } from "./victim-selection.ts";
import type { Calculator } from "./yarn-calculator.ts";

/** One user in one leaf and partition. */
interface User {
  limit: Vector;
  used: Vector;
  masters: Vector;
  /** By earlier passes. */
  taken: Vector;
  ideal: Vector;
  /** Whether its use above the limit has been promised to a job of equal priority. */
  isExcessMatched: boolean;
}

/** One job in one partition. */
interface Account {
  job: Job;
  user: User;
  /** Its use, less its master and what earlier passes took. */
  holds: Vector;
  pending: Vector;
  ideal: Vector;
  asks: Vector;
  canGive: Vector;
  gives: Vector;
  /** The first job that it gives to. */
  taker: Job | undefined;
}

/** Moves capacity between the jobs of a leaf, by priority and by user limit. `targets` is what goes to other queues. */
export function selectInsideQueues(selection: VictimSelection, competed: Set<Share>, targets: Targets): void {
  const { calculator, round } = selection;
  const earlier = new Map<Share | undefined, Container[]>();
  for (const { container } of selection.choices) {
    const share = shareOf(container);
    if (!earlier.get(share)?.push(container)) earlier.set(share, [container]);
  }
  const plans = [...competed]
    .filter((share) => isLeaf(share) && !share.queue.isProtectedInside && share.queue.jobs.length > 1)
    .filter(
      (share) =>
        calculator.ratio(share.used, share.guaranteed) >= Math.fround(round.settings.intraQueue.minimumThreshold),
    )
    .map((share) => ({ share, accounts: matchedAccounts(selection, share, targets.get(share) ?? calculator.zero) }));
  for (const { share, accounts } of plans) {
    for (const account of accounts) {
      for (const container of earlier.get(share) ?? []) account.gives = selection.carryOver(account.gives, container);
    }
    drain(selection, share, accounts);
  }
}

/** The leaf's jobs from the bottom up, each with what it is to give. */
function matchedAccounts(selection: VictimSelection, share: Share, leaving: Vector): Account[] {
  const { calculator } = selection;
  const { order, maxAllowableLimit } = selection.round.settings.intraQueue;
  const accounts = accountsOf(share, calculator);
  const masters = [...new Set(accounts.map(({ user }) => user))].map((user) => user.masters).reduce(plus);
  assignIdeals(accounts.toReversed(), minus(minus(share.used, leaving), masters), calculator);

  const limit = times(share.guaranteed, maxAllowableLimit);
  const allowed = calculator.compare(limit, leaving) > 0 ? minus(limit, leaving) : calculator.zero;
  const margin = order === "userLimitFirst" ? share.queue.minimumAllocation : calculator.zero;
  let cap = calculator.min(allowed, selection.budget);
  for (const account of accounts) {
    if (!calculator.isPositive(cap)) break;
    account.canGive = calculator.min(atLeastZero(minus(minus(account.holds, account.ideal), margin)), cap);
    cap = atLeastZero(minus(cap, account.canGive));
  }
  const givers = accounts.filter(({ canGive }) => calculator.isPositive(canGive));
  for (const asker of accounts.toReversed()) {
    for (const giver of givers) {
      if (!calculator.isPositive(asker.asks)) break;
      match(asker, giver, order === "userLimitFirst", calculator);
    }
  }
  return givers;
}

function accountsOf(share: Share, { zero }: Calculator): Account[] {
  const users = new Map<number, User>();
  const partition = share.queue.shares.indexOf(share);
  const sum = (containers: Container[]): Vector => containers.reduce((total, { size }) => plus(total, size), zero);
  return share.queue.jobs.toSorted(byJobOrder).map((job) => {
    const limit = share.userLimits.get(job.user) ?? share.maximum;
    const user = users.get(job.user) ?? {
      limit,
      used: zero,
      masters: zero,
      taken: zero,
      ideal: zero,
      isExcessMatched: false,
    };
    users.set(job.user, user);
    const here = job.containers.filter(({ node }) => node.partition === partition);
    const used = sum(here);
    const master = sum(here.filter(({ isMaster }) => isMaster));
    const taken = sum(here.filter(({ isTaken }) => isTaken));
    user.used = plus(user.used, used);
    user.masters = plus(user.masters, master);
    user.taken = plus(user.taken, taken);
    const pending = job.wants
      .flatMap((want) => (want.partition === partition ? want.asks : []))
      .reduce((total, { size, count }) => plus(total, times(size, count)), zero);
    const holds = minus(minus(used, master), taken);
    return { job, user, holds, pending, ideal: zero, asks: zero, canGive: zero, gives: zero, taker: undefined };
  });
}

function assignIdeals(fromTheTop: Account[], whole: Vector, calculator: Calculator): void {
  let pool = whole;
  for (const account of fromTheTop) {
    const { user, holds, pending } = account;
    const limit = minus(user.limit, user.masters);
    if (!calculator.isPositive(pool) || calculator.compare(user.ideal, limit) >= 0) continue;
    account.ideal = calculator.min(pool, calculator.min(plus(holds, pending), minus(limit, user.ideal)));
    user.ideal = plus(user.ideal, account.ideal);
    if (calculator.compare(account.ideal, holds) > 0) account.asks = minus(account.ideal, holds);
    pool = atLeastZero(minus(pool, account.ideal));
  }
}

function match(asker: Account, giver: Account, userLimitFirst: boolean, calculator: Calculator): void {
  const { user } = giver;
  const isAboveLimit = calculator.compare(minus(user.used, user.masters), minus(user.limit, user.masters)) > 0;
  const isAllowed = user === asker.user ? giver.job.priority < asker.job.priority : isAboveLimit || !userLimitFirst;
  if (!isAllowed || calculator.compare(giver.canGive, giver.gives) <= 0) return;
  let offer = minus(giver.canGive, giver.gives);
  if (user !== asker.user && giver.job.priority === asker.job.priority && isAboveLimit) {
    const excess = user.isExcessMatched ? calculator.zero : minus(minus(user.used, user.taken), user.limit);
    if (calculator.compare(excess, offer) < 0) [offer, user.isExcessMatched] = [excess, true];
  }
  if (!calculator.isPositive(offer)) return;
  const amount = calculator.min(asker.asks, offer);
  asker.asks = minus(asker.asks, amount);
  giver.gives = plus(giver.gives, amount);
  giver.taker ??= asker.job;
}

function drain(selection: VictimSelection, share: Share, givers: Account[]): void {
  const { calculator } = selection;
  const { order, conservativeDrf } = selection.round.settings.intraQueue;
  const targets: Targets = new Map([[share, givers.reduce((sum, { gives }) => plus(sum, gives), calculator.zero)]]);
  for (const { job, user, gives, taker } of givers) {
    if (gives.every((amount) => amount === 0)) continue;
    const running = job.containers.filter(
      (one) => !one.isHold && !one.isMaster && !one.isTaken && shareOf(one) === share,
    );
    for (const container of running.sort((a, b) => byWarned(a, b) || byOrderInJob(a, b))) {
      const after = minus(user.used, container.size);
      if (order === "userLimitFirst" && calculator.compare(after, user.limit) <= 0) break;
      if (selection.tryTake(container, targets, "inside-queue", conservativeDrf, taker)) user.used = after;
    }
  }
}
