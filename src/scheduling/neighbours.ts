import type { NeighbourRule } from "../model/constraints.ts";
import type { Ask, Job, Node, Terms } from "./ledger.ts";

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

const NOBODY = new Tally();

function isCounted(tag: string | undefined, { tags }: Terms): boolean {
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

  /** The first containers of an ask that wants to be near its own kind may go anywhere, or none could ever start. */
  allows({ tag, anyJob, scope, least = 0, most }: NeighbourRule, ask: Ask, node: Node): boolean {
    const tally = (anyJob && tag !== undefined ? this.byTag.get(tag) : ask.job.tallies?.get(tag)) ?? NOBODY;
    const count = (scope === "node" ? tally.byNode.get(node) : tally.byRack.get(node.rack)) ?? 0;
    const needed = isCounted(tag, ask.spec) ? Math.min(least, tally.total) : least;
    return count >= needed && (most === undefined || count <= most);
  }
}
