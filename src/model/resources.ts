/** Whole amounts by name. `memory` is in MiB; a name that is absent counts as zero. */
export type Resources = Record<string, number>;

export const DEFAULT_TASK_RESOURCES: Readonly<Resources> = { memory: 1024, vcores: 1 };

export function formatAmount(name: string, amount: number): string {
  if (name !== "memory") return String(Number(amount.toFixed(2)));
  return amount !== 0 && amount % 256 === 0 && Math.abs(amount) >= 1024
    ? `${amount / 1024}Gi`
    : `${Math.round(amount)}Mi`;
}

export function formatResources(resources: Resources): string {
  return Object.entries(resources)
    .map(([name, amount]) => `${name}=${formatAmount(name, amount)}`)
    .join(",");
}

/** Adds in place; a negative `times` subtracts. */
export function addResources(total: Resources, more: Resources, times = 1): Resources {
  for (const name in more) total[name] = (total[name] ?? 0) + (more[name] ?? 0) * times;
  return total;
}

/** The first resource of which `wanted` holds more than `available`. */
export function shortResource(wanted: Resources, available: Resources): string | undefined {
  for (const name in wanted) {
    const amount = wanted[name] ?? 0;
    if (amount > 0 && amount > (available[name] ?? 0)) return name;
  }
  return undefined;
}
