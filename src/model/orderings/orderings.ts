import type { Ordering } from "./ordering.ts";

import * as registered from "./registered.ts";

/** In alphabetical order, as the queue file's error message lists them. */
export const ORDERINGS: readonly Ordering[] = Object.values(registered).sort((a, b) => (a.name < b.name ? -1 : 1));

/** During an upgrade, the configuration can name an ordering that only newer managers have. Until then it is `fifo`. */
export function orderingNamed(name: string): Ordering {
  return ORDERINGS.find((ordering) => ordering.name === name) ?? registered.fifo;
}
