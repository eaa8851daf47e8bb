import { type Refusal, refusal } from "../../src/model/errors.ts";
import type { QueueConfig } from "../../src/model/queue-config.ts";
import type { AdmissionRequest } from "../../src/protocol/control.ts";
import { formatBytes, type Holdings } from "../shared/heap-budget.ts";

const MIB = 2 ** 20;

/** Why the managers cannot keep one more job of this user. `held` counts the unfinished jobs of every shard. */
export function refuseJobMemory(
  { maxJobMemory, maxJobMemoryPerUser }: QueueConfig,
  defaultBudget: number,
  held: Holdings,
  { user, bytes = 0 }: AdmissionRequest,
): Refusal | undefined {
  const budget = maxJobMemory === undefined ? defaultBudget : maxJobMemory * MIB;
  const own = held.of(user);
  const share = held.allowanceOf(user, budget);
  const userLimit = (maxJobMemoryPerUser ?? Infinity) * MIB;
  if (own + bytes <= Math.min(share, userLimit)) return undefined;

  const use = `the unfinished jobs of ${user} take ${formatBytes(own)} of the managers' memory, and this one needs ${formatBytes(bytes)}`;
  const others = `other users hold ${formatBytes(held.total - own)} of the cluster's ${formatBytes(budget)}`;
  const raiseBudget =
    maxJobMemory === undefined ? "give the managers a larger heap (--max-old-space-size)" : "raise maxJobMemory";
  const [limit, operatorRemedy] =
    userLimit <= share
      ? [formatBytes(userLimit), "raise maxJobMemoryPerUser"]
      : [`${formatBytes(share)} while ${others}`, raiseBudget];
  const remedy = "wait for jobs to end or cancel some, use an array, or move large data into a --file";
  return refusal("limit", `${use}, but one user may have ${limit}; ${remedy}; an operator can ${operatorRemedy}`);
}
