import type { Reason } from "../../../model/reasons.ts";
import { exceeded, type Vector } from "../../../model/resource-vector.ts";
import type { JobUsage } from "../../accounts/job-usage.ts";
import type { UserCap } from "../../accounts/queue.ts";
import type { Environment } from "../../common/environment.ts";
import { Excess, type Limit, type Refusal } from "./limit.ts";

class UserMaximumRefusal implements Refusal {
  readonly allowsPreemption = false;
  readonly cap: UserCap;
  readonly excess: Excess;

  constructor(cap: UserCap, excess: Excess) {
    this.cap = cap;
    this.excess = excess;
  }

  explain({ dimensions }: Environment): Reason {
    const { user, path } = this.cap;
    return {
      code: "user-limit",
      message: `user ${user} would pass the most that one user may hold in ${path}: ${this.excess.describe(dimensions)}`,
      remedy: `raise userMaximum of ${path}, or ${this.excess.alternative(`${user}'s tasks`)}`,
    };
  }
}

export function overUserMaximum({ caps }: JobUsage, wanted: Vector): Refusal | undefined {
  for (const cap of caps) {
    const at = exceeded(cap.used, wanted, cap.maximum);
    if (at >= 0 && at < cap.maximum.length)
      return new UserMaximumRefusal(cap, new Excess(at, cap.used, wanted, cap.maximum));
  }
  return undefined;
}

/** `userMaximum`: an absolute amount for one user in a queue and below it, in all partitions together. */
export const userMaximum: Limit = ({ usage, wanted }) => overUserMaximum(usage, wanted);

/** The same for a gang, whose members in other partitions count too. */
export const gangUserMaximum: Limit = ({ usage, wanted, gang }) =>
  gang && (overUserMaximum(usage, wanted) ?? overUserMaximum(usage, gang.inAllPartitions));
