import { lower, minus, type Vector, zero } from "../../../model/resource-vector.ts";
import type { JobUsage } from "../../accounts/job-usage.ts";
import { currentLimit, type Queue } from "../../accounts/queue.ts";
import { userAllowance } from "./user-limit.ts";

/** What more the job's user could be given now, as YARN tells a master. */
export function headroom({ queue, user, partition, caps }: JobUsage): Vector {
  if (!queue || !user) return zero();
  const left = minus(currentLimit(queue), queue.used);
  const keepWithin = (limit: Vector, used: Vector): void => {
    for (const [at, most] of limit.entries()) left[at] = Math.min(left[at] ?? 0, most - (used[at] ?? 0));
  };
  for (const cap of caps) keepWithin(cap.maximum, cap.used);
  for (let above: Queue | undefined = queue; above; above = above.parent) {
    if (above.limit) keepWithin(above.limit, above.used);
  }
  lower(left, minus(userAllowance(queue, user), user.used));
  return left.map((amount, at) => {
    const step = partition.minimum[at] || 1;
    return Math.max(0, Math.floor(amount / step + 1e-6) * step);
  });
}
