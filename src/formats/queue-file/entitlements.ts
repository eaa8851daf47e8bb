import {
  type Capacity,
  childrenByParent,
  DEFAULT_PARTITION,
  mayUseLabel,
  NOTHING,
  ownValue,
  type QueueSpec,
  shareIn,
} from "../../model/queue-config.ts";
import type { Resources } from "../../model/resources.ts";
import { portionOf } from "./capacity.ts";

export interface Entitlement {
  guaranteed: Resources;
  maximum: Resources;
}

/** Percentages such as 33.33 are rounded by those who write them. */
const SLACK = 1.0005;

/**
 * Turns portions into amounts, by path, for one partition of size `total`. Of a parent's guarantee, absolute amounts
 * are served first, percentages are of what they leave, and weights share the rest. A queue without access to the
 * label is guaranteed nothing there; it keeps a maximum, for what it may borrow of a shareable partition. Once one
 * child lists a label, only those that list it share it; else all with access do, in their usual proportions.
 */
export function resolveEntitlements(
  queues: readonly QueueSpec[],
  total: Resources,
  partition: string = DEFAULT_PARTITION,
): Map<string, Entitlement> {
  const entitlements = new Map<string, Entitlement>([["root", { guaranteed: total, maximum: total }]]);
  const fixed = new Set(queues.filter((queue) => queue.autoCreate?.kind === "fixed").map((queue) => queue.path));
  for (const [path, children] of childrenByParent(queues)) {
    const parent = entitlements.get(path) ?? { guaranteed: {}, maximum: {} };
    const listed = children.some((child) => ownValue(child.partitions, partition));
    const wanted = children.map((child) => {
      const takesPart = mayUseLabel(child, partition) && (!listed || ownValue(child.partitions, partition));
      return takesPart ? shareIn(child, partition).capacity : NOTHING;
    });
    const capacities = fixed.has(path) ? whileCapacityLasts(parent.guaranteed, wanted) : wanted;
    const shares = children.map((child) => ({ child, guaranteed: {} as Resources, maximum: {} as Resources }));
    for (const name in total) {
      const amounts = divide(parent.guaranteed[name] ?? 0, capacities, name);
      const given = amounts.reduce((sum, amount) => sum + amount, 0);
      const stretch =
        partition === DEFAULT_PARTITION || listed || fixed.has(path) || given === 0
          ? 1
          : (parent.guaranteed[name] ?? 0) / given;
      for (const [at, { child, guaranteed, maximum }] of shares.entries()) {
        maximum[name] = ceiling(parent.maximum[name] ?? 0, shareIn(child, partition).maximum, name);
        guaranteed[name] = Math.min((amounts[at] ?? 0) * stretch, maximum[name]);
      }
    }
    for (const { child, guaranteed, maximum } of shares) entitlements.set(child.path, { guaranteed, maximum });
  }
  return entitlements;
}

/** The queues that a `fixed` parent makes get their whole capacity, in order, or none. */
export function whileCapacityLasts(whole: Resources, capacities: Capacity[]): Capacity[] {
  const taken: Resources = {};
  return capacities.map((capacity) => {
    const needs = Object.entries(whole).map(([name, all]) => {
      const { amount, percent } = portionOf(capacity, name);
      return { name, all, after: (taken[name] ?? 0) + amount + (all * percent) / 100 };
    });
    if (needs.some(({ all, after }) => after > all * SLACK)) return NOTHING;
    for (const { name, after } of needs) taken[name] = after;
    return capacity;
  });
}

function divide(whole: number, capacities: Capacity[], name: string): number[] {
  const portions = capacities.map((capacity) => portionOf(capacity, name));
  const sum = (kind: "amount" | "percent" | "weight"): number => portions.reduce((all, one) => all + one[kind], 0);
  const [amounts, percents, weights] = [sum("amount"), sum("percent"), sum("weight")];
  const scale = amounts > whole ? whole / amounts : 1;
  const forPercents = whole - amounts * scale;
  const forWeights = forPercents * Math.max(0, 1 - percents / 100);
  const hundred = percents > 100 * SLACK ? percents : 100;
  return portions.map(
    ({ amount, percent, weight }) =>
      amount * scale + (forPercents * percent) / hundred + (weight > 0 ? (forWeights * weight) / weights : 0),
  );
}

function ceiling(parentMaximum: number, maximum: Capacity, name: string): number {
  const portion = maximum[name] ?? maximum["*"];
  if (portion && "amount" in portion) return Math.min(portion.amount, parentMaximum);
  return portion && "percent" in portion ? (parentMaximum * Math.min(portion.percent, 100)) / 100 : parentMaximum;
}
