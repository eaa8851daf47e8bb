import type { Capacity, Portion } from "../../model/queue-config.ts";
import { formatAmount } from "../../model/resources.ts";
import { parseAmount, resourceName, splitPairs } from "../values/resources.ts";
import { invalid, parseNumber } from "./codecs.ts";

/** Reads `60%` or `60`, `3w`, or portions by resource such as `memory=512Gi,vcores=50%,gpu=1w`, also in brackets. */
export function parseCapacity(
  written: string,
  amountOf: (name: string, text: string) => number = parseAmount,
): Capacity {
  const text = written.replace(/^\[([\s\S]*)\]$/, "$1").trim();
  if (!text.includes("=")) {
    const portion = parseRelative(/[%w]$/i.test(text) ? text : `${text}%`);
    return { "*": portion ?? invalid(`"${written}" is not a capacity; write it like 60%, 3w or memory=512Gi,gpu=8`) };
  }
  const capacity: Capacity = {};
  for (const [key, value] of splitPairs(text)) {
    const name = key === "*" ? key : resourceName(key);
    if (name in capacity) invalid(`the resource ${name} is given twice`);
    capacity[name] = parseRelative(value) ?? { amount: amountOf(name, value) };
  }
  return capacity;
}

function parseRelative(text: string): Portion | undefined {
  const value = /[%w]$/i.test(text) ? parseNumber(text.slice(0, -1).trim()) : undefined;
  if (value === undefined) return undefined;
  if (!text.endsWith("%")) return value >= 0 ? { weight: value } : invalid(`the weight ${text} is negative`);
  return value >= 0 && value <= 100 ? { percent: value } : invalid(`${text} is not between 0% and 100%`);
}

export function formatCapacity(capacity: Capacity): string {
  const entries = Object.entries(capacity);
  return entries
    .map(([name, portion]) => {
      if ("amount" in portion) return `${name}=${formatAmount(name, portion.amount)}`;
      const text = "percent" in portion ? `${portion.percent}%` : `${portion.weight}w`;
      return name === "*" && entries.length === 1 ? text : `${name}=${text}`;
    })
    .join(",");
}

/** Zero for the kinds that the portion is not. */
export function portionOf(capacity: Capacity, name: string): { amount: number; percent: number; weight: number } {
  return { amount: 0, percent: 0, weight: 0, ...(capacity[name] ?? capacity["*"]) };
}

export function kindOf(capacity: Capacity): "percent" | "weight" | "amount" | "mixed" {
  const kinds = new Set(
    Object.values(capacity).map((one) => ("amount" in one ? "amount" : "weight" in one ? "weight" : "percent")),
  );
  const [kind] = kinds;
  return kind && kinds.size === 1 ? kind : "mixed";
}

/** The resources of which it gives an absolute amount. */
export function amountsOf(capacity: Capacity): Record<string, number> {
  return Object.fromEntries(
    Object.entries(capacity).flatMap(([name, one]) => ("amount" in one ? [[name, one.amount]] : [])),
  );
}

export function isNothing(capacity: Capacity): boolean {
  return Object.values(capacity).every((portion) => Object.values(portion)[0] === 0);
}
