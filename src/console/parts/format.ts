import { formatDuration } from "../../model/duration.ts";
import { formatAmount, type Resources } from "../../model/resources.ts";

export function count(value: number): string {
  return value.toLocaleString("en", { maximumFractionDigits: value < 10 ? 2 : 0 });
}

export function amount(name: string, value: number): string {
  if (name !== "memory") return count(value);
  if (value >= 2 ** 20) return `${Number((value / 2 ** 20).toFixed(1))}Ti`;
  return value >= 1024 ? `${Number((value / 1024).toFixed(1))}Gi` : formatAmount(name, value);
}

export function resources(held: Resources | undefined): string {
  const parts = Object.entries(held ?? {}).filter(([, value]) => value !== 0);
  const unit = (name: string, value: number): string =>
    name === "vcores" && value === 1 ? " vcore" : name === "memory" ? "" : ` ${name}`;
  return parts.map(([name, value]) => amount(name, value) + unit(name, value)).join(", ") || "–";
}

export function duration(ms: number): string {
  return formatDuration(ms < 1000 ? ms : Math.round(ms / 1000) * 1000, 2);
}

export function clock(at: number): string {
  return new Date(at).toLocaleTimeString("en-GB");
}

export function moment(at: number): string {
  return new Date(at).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "medium" });
}

/** For a CSS length. */
export function percent(part: number): string {
  return `${(100 * Math.min(1, Math.max(0, part || 0))).toFixed(2)}%`;
}

/** The largest part of `whole` that `used` takes in any resource. */
export function shareOf(used: Resources, whole: Resources): number {
  return Math.max(0, ...Object.entries(whole).map(([name, value]) => (value > 0 ? (used[name] ?? 0) / value : 0)));
}
