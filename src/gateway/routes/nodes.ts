import type { nodeOperations } from "../../api/nodes.ts";
import { parseResources } from "../../formats/values/resources.ts";
import type { Principal } from "../../model/job.ts";
import type { NodePatch } from "../../model/node-settings.ts";
import type { NodeView } from "../../protocol/nodes.ts";
import type { ClusterAccess } from "../cluster/cluster-access.ts";
import type { Handlers } from "../http/route.ts";

export function nodeHandlers(cluster: ClusterAccess): Handlers<typeof nodeOperations> {
  return {
    listNodes: async () => ({ nodes: await cluster.nodes() }),

    getNode: ({ params: { name } }) => cluster.node(name),

    configureNode: ({ params: { name }, body, principal }) => configure(cluster, "node", name, body, principal),

    configureHost: ({ params: { name }, body, principal }) => configure(cluster, "host", name, body, principal),

    async removeNode({ params: { name } }) {
      await cluster.caller.ask(cluster.layout.nodeShard(name), "nodes.remove", { name });
      return {};
    },

    async listNodeSettings() {
      const { caller, layout } = cluster;
      const replies = await Promise.all(layout.nodeShards.map((shard) => caller.ask(shard, "nodes.standing", {})));
      return { standing: replies.flatMap(({ standing }) => standing) };
    },

    getFreeCapacity: () => cluster.caller.ask("scheduler", "scheduler.room", {}),
  };
}

async function configure(
  { caller, layout }: ClusterAccess,
  scope: "node" | "host",
  name: string,
  written: NodePatch,
  { user }: Principal,
): Promise<{ nodes: NodeView[] }> {
  const patch = { ...written, capacity: written.capacity && parseResources(written.capacity) };
  const shards = scope === "host" ? layout.nodeShards : [layout.nodeShard(name)];
  const replies = shards.map((shard) => caller.ask(shard, "nodes.configure", { scope, name, patch, by: user }));
  return { nodes: (await Promise.all(replies)).flatMap(({ nodes }) => nodes) };
}
