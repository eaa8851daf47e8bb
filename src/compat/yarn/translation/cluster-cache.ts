import type { ClusterAccess } from "../../../gateway/cluster/cluster-access.ts";
import type { NodeName } from "../../../model/ids.ts";
import type { QueueConfig } from "../../../model/queue-config.ts";
import type { Resources } from "../../../model/resources.ts";
import type { NodeView } from "../../../protocol/nodes.ts";
import { nodeState } from "./states.ts";

const FRESH_MS = 1000;
/** What clients are told while no node has joined and no limit is set. YARN's default. */
const LARGEST_WITHOUT_NODES = { memory: 8192, vcores: 4 };

/** Shares one answer among all who ask within a second. */
export function cachedBriefly<T>(load: () => Promise<T>): (fresh?: boolean) => Promise<T> {
  let latest: { at: number; value: Promise<T> } | undefined;
  return (fresh = false) => {
    const at = performance.now();
    if (!latest || fresh || at - latest.at > FRESH_MS) latest = { at, value: load() };
    return latest.value;
  };
}

export interface Nodes {
  byName: Map<NodeName, NodeView>;
  /** The most that any one node has of each resource. */
  largest: Resources;
  /** Rises whenever a node's state changes. */
  version: number;
  /** For the nodes whose state has changed: the version at which it last did. */
  changes: Map<NodeName, number>;
}

/** The nodes and the configuration, which every heartbeat needs and which seldom change. */
export class ClusterCache {
  readonly config: (fresh?: boolean) => Promise<QueueConfig>;
  readonly nodes: (fresh?: boolean) => Promise<Nodes>;
  private known: Nodes = { byName: new Map(), largest: {}, version: 0, changes: new Map() };

  constructor(cluster: ClusterAccess) {
    this.config = cachedBriefly(async () => (await cluster.caller.ask("control", "queues.config", {})).config);
    this.nodes = cachedBriefly(async () => this.learn(await cluster.nodes()));
  }

  /** The nodes, fetched anew if the cached list lacks one of `names`. */
  async nodesWith(names: NodeName[]): Promise<Nodes> {
    const nodes = await this.nodes();
    return names.every((name) => nodes.byName.has(name)) ? nodes : this.nodes(true);
  }

  async largestContainer(queue = "root"): Promise<Resources> {
    const [{ queues }, { largest, byName }] = await Promise.all([this.config(), this.nodes()]);
    const limit = queues.find(({ path }) => path === queue)?.maximumAllocation ?? {};
    if (byName.size === 0) return { ...LARGEST_WITHOUT_NODES, ...limit };
    return Object.fromEntries(
      Object.entries(largest).map(([name, most]) => [name, Math.min(most, limit[name] ?? most)]),
    );
  }

  private learn(views: NodeView[]): Nodes {
    const before = this.known;
    const nodes: Nodes = { byName: new Map(), largest: {}, version: before.version, changes: new Map() };
    for (const node of views) {
      const earlier = before.byName.get(node.name);
      const changedAt =
        earlier && nodeState(earlier) !== nodeState(node) ? ++nodes.version : before.changes.get(node.name);
      if (changedAt !== undefined) nodes.changes.set(node.name, changedAt);
      nodes.byName.set(node.name, node);
      for (const [name, amount] of Object.entries(node.capacity)) {
        nodes.largest[name] = Math.max(nodes.largest[name] ?? 0, amount);
      }
    }
    this.known = nodes;
    return nodes;
  }
}
