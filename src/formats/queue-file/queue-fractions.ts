import { childrenByParent, DEFAULT_PARTITION, type QueueConfig, shareIn, WHOLE } from "../../model/queue-config.ts";
import type { Resources } from "../../model/resources.ts";
import { amountsOf } from "./capacity.ts";
import { resolveEntitlements } from "./entitlements.ts";

/** The part of a partition that each queue is guaranteed. Without `total` it is null where that would decide. */
export function guaranteedFractions(
  { queues, calculator }: Pick<QueueConfig, "queues" | "calculator">,
  total?: Resources,
  partition = DEFAULT_PARTITION,
): Map<string, number | null> {
  const unknown = new Set<string>();
  for (const [parent, children] of total ? [] : childrenByParent(queues)) {
    const absolute = children.some((child) => Object.keys(amountsOf(shareIn(child, partition).capacity)).length > 0);
    if (absolute || unknown.has(parent)) for (const child of children) unknown.add(child.path);
  }
  const whole = total ?? { memory: 1, vcores: 1 };
  const counted = Object.keys(whole).filter((name) => whole[name] && (calculator === "dominant" || name === "memory"));
  const unbounded = queues.map((queue) => ({ ...queue, maximum: WHOLE }));
  return new Map(
    Array.from(resolveEntitlements(unbounded, whole, partition), ([path, { guaranteed }]) => {
      const share = Math.max(0, ...counted.map((name) => (guaranteed[name] ?? 0) / (whole[name] ?? 1)));
      return [path, unknown.has(path) ? null : Number(share.toPrecision(12))];
    }),
  );
}
