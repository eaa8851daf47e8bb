/** Of all sets of `size` items, the one whose costs are least, compared in order. Undefined costs rule a set out. */
export function cheapestSet<T>(items: T[], size: number, costsOf: (set: T[]) => number[] | undefined): T[] | undefined {
  let best: { set: T[]; costs: number[] } | undefined;
  const extend = (set: T[], from: number): void => {
    if (set.length < size) {
      for (let at = from; at <= items.length - size + set.length; at++) extend([...set, items[at] as T], at + 1);
      return;
    }
    const costs = costsOf(set);
    if (costs && (!best || isLess(costs, best.costs))) best = { set, costs };
  };
  extend([], 0);
  return best?.set;
}

function isLess(costs: number[], others: number[]): boolean {
  const at = costs.findIndex((cost, index) => cost !== others[index]);
  return (costs[at] ?? 0) < (others[at] ?? 0);
}
