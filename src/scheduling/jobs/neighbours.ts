import type { Node } from "../nodes/node.ts";
import type { Job, Terms } from "./job.ts";

function bump<K>(counts: Map<K, number>, key: K, by: number): void {
  const count = (counts.get(key) ?? 0) + by;
  if (count === 0) counts.delete(key);
  else counts.set(key, count);
}

/** Where a set of containers is. */
export class Tally {
  total = 0;
  readonly byNode = new Map<Node, number>();
  readonly byRack = new Map<string, number>();

  count(node: Node, by: number): void {
    this.total += by;
    bump(this.byNode, node, by);
    bump(this.byRack, node.rack, by);
  }
}

/** Whether a rule about this tag counts a container with these terms. Without a tag it counts all. */
export function isCounted(tag: string | undefined, { tags }: Terms): boolean {
  return tag === undefined || tags?.includes(tag) === true;
}

/** Counts containers by tag, node and rack, for affinity, anti-affinity and cardinality. */
export class Neighbours {
  readonly byTag = new Map<string, Tally>();

  count(job: Job, terms: Terms, node: Node, by: 1 | -1): void {
    if (job.tallies) for (const [tag, tally] of job.tallies) if (isCounted(tag, terms)) tally.count(node, by);
    if (!terms.tags) return;
    for (const tag of new Set(terms.tags)) {
      const tally = this.byTag.get(tag) ?? new Tally();
      tally.count(node, by);
      if (tally.total > 0) this.byTag.set(tag, tally);
      else this.byTag.delete(tag);
    }
  }

  /** Starts counting the job's containers with this tag, or all of them. */
  track(job: Job, tag: string | undefined): void {
    job.tallies ??= new Map();
    if (job.tallies.has(tag)) return;
    const tally = new Tally();
    for (let held = job.newest; held; held = held.older) if (isCounted(tag, held.terms)) tally.count(held.node, 1);
    job.tallies.set(tag, tally);
  }
}
