import { shareIn } from "../model/queue-config.ts";
import type { Reason } from "../model/reasons.ts";
import { type Dimensions, dominantShare, exceeded, plus, type Vector } from "../model/resource-vector.ts";
import { formatAmount, formatResources } from "../model/resources.ts";
import type { Queue, User, UserCap } from "./accounts.ts";
import type { Stake } from "./ledger.ts";
import {
  capInTheWay,
  dimensionOverCap,
  dimensionOverLimit,
  type Limit,
  masterLimit,
  queueAtMaximum,
  userCeiling,
  userMasterLimit,
  userPart,
} from "./limits.ts";

export function describe(dimensions: Dimensions, vector: Vector): string {
  return formatResources(dimensions.resourcesOf(vector));
}

function roundUp(value: number): number {
  return Math.ceil(value * 100 - 1e-6) / 100;
}

/** Puts a limit that the scheduler ran into in words and numbers. */
export class LimitExplanation {
  private readonly dimensions: Dimensions;
  private readonly stake: Stake;
  private readonly leaf: Queue;
  private readonly user: User;
  private readonly wanted: Vector;
  /** Of the partition, if it has a label. */
  private readonly where: string;

  /** The stake must have a queue, as any does that meets a limit. */
  constructor(dimensions: Dimensions, stake: Stake, wanted: Vector) {
    this.dimensions = dimensions;
    this.stake = stake;
    this.leaf = stake.queue as Queue;
    this.user = stake.user as User;
    this.wanted = wanted;
    this.where = stake.partition.name === "" ? "" : ` on partition ${stake.partition.name}`;
  }

  of(limit: Limit): Reason {
    if (limit === "queue-maximum") return this.queueMaximum();
    if (limit === "not-open") return { code: "delayed", message: "its reservation is not active", remedy: "wait" };
    if (limit === "user-cap") return this.userCap();
    return limit === "user-limit" ? this.userLimit() : this.masterLimit(limit === "user-master-limit");
  }

  private amount(vector: Vector, at: number): string {
    return formatAmount(this.dimensions.names[at] ?? "", vector[at] ?? 0);
  }

  private sum(used: Vector, limit: Vector, at: number): string {
    return `${this.dimensions.names[at]} ${this.amount(used, at)} + ${this.amount(this.wanted, at)} > ${this.amount(limit, at)}`;
  }

  private orWait(limit: Vector, at: number, what: string): string {
    return (this.wanted[at] ?? 0) > (limit[at] ?? 0) ? ", or ask for less" : `, or wait for ${what} to end`;
  }

  private queueMaximum(): Reason {
    const full = queueAtMaximum(this.leaf, this.wanted) as Queue;
    const at = dimensionOverLimit(full, this.wanted);
    const { path } = full.spec;
    return {
      code: "queue-maximum",
      message: `${path} would pass its maximum${this.where}: ${this.sum(full.used, full.maximum, at)}`,
      remedy: `raise the maximum of ${path}${this.orWait(full.maximum, at, "its tasks")}`,
    };
  }

  private userCap(): Reason {
    const cap = capInTheWay(this.stake, this.wanted) as UserCap;
    const at = dimensionOverCap(cap, this.wanted);
    const { name } = this.user;
    return {
      code: "user-limit",
      message: `user ${name} would pass the most that one user may hold in ${cap.path}: ${this.sum(cap.used, cap.maximum, at)}`,
      remedy: `raise userMaximum of ${cap.path}${this.orWait(cap.maximum, at, `${name}'s tasks`)}`,
    };
  }

  private userLimit(): Reason {
    const { leaf, user, wanted } = this;
    const { measure } = leaf.partition;
    const { path, minimumUserLimitPercent } = leaf.spec;
    const [ceiling, part] = [userCeiling(leaf, user), userPart(leaf, user)];
    const after = plus(user.used, wanted);
    const telling = this.stake.job.isGang ? after : user.used;
    const shares = measure.map((all, at) => (all > 0 ? (telling[at] ?? 0) / all : 0));
    const at = shares.lastIndexOf(Math.max(...shares));
    const isShared = part < ceiling && dominantShare(user.used, measure) + 1e-9 >= part;
    const limit = measure.map((all) => all * (isShared ? part : ceiling));
    const holds = `user ${user.name} holds ${this.amount(user.used, at)} of the ${this.amount(limit, at)} ${this.dimensions.names[at]}`;
    const gang = this.stake.job.isGang ? `; the gang needs ${this.amount(wanted, at)}` : "";
    const others = isShared ? ` while ${leaf.activeUsers} users wait` : "";
    const message = `${holds} that one user may hold in ${path}${this.where}${others}${gang}`;
    const factor = roundUp(dominantShare(after, measure) / (leaf.guaranteedShare * user.weight));
    const remedy = isShared
      ? `raise minimumUserLimitPercent of ${path} above ${minimumUserLimitPercent} or the user's weight, or wait`
      : user.weight === 0
        ? `give ${user.name} a weight above 0 in ${path}`
        : `raise userLimitFactor of ${path} to ${factor}${user.containers > 0 ? ", or wait" : ""}`;
    return { code: "user-limit", message, remedy };
  }

  private masterLimit(ofUser: boolean): Reason {
    const { leaf, user, wanted } = this;
    const used = ofUser ? user.masters : leaf.masters;
    const limit = ofUser ? userMasterLimit(leaf, user) : masterLimit(leaf);
    const at = exceeded(used, wanted, limit);
    const share = shareIn(leaf.spec, leaf.partition.name).maxMasterShare;
    const needed = roundUp((share * ((used[at] ?? 0) + (wanted[at] ?? 0))) / (limit[at] ?? 0));
    const whose = ofUser ? `user ${user.name}'s masters` : "the masters";
    // In MiB, as YARN's own message and settings are.
    const unit = at === 0 ? " MiB" : "";
    const sum = `${this.dimensions.names[at]} ${used[at] ?? 0} + ${wanted[at]} > ${limit[at] ?? 0}${unit}`;
    const setting = `maxMasterShare (maximum-am-resource-percent) of ${leaf.spec.path}`;
    return {
      code: "master-limit",
      message: `${whose} in ${leaf.spec.path}${this.where} would pass their share: ${sum}`,
      remedy: `raise ${setting} from ${share}${needed <= 1 ? ` to ${needed}` : ""}, or wait for a master to end`,
    };
  }
}
