import { HeddleError } from "../../model/errors.ts";
import type { NodeName } from "../../model/ids.ts";
import type { NodeView } from "../../protocol/nodes.ts";
import { STREAMS_CAPABILITY, type StreamKind, type StreamKinds } from "../../protocol/streams.ts";
import type { StreamDialer, StreamToAgent } from "../../runtime/streams/stream-dialer.ts";
import type { ClusterAccess } from "../cluster/cluster-access.ts";

/** Opens streams to the agents that can serve them. While it is connected to one, that needs no manager. */
export class AgentStreams {
  private readonly cluster: ClusterAccess;
  private readonly dialer: StreamDialer;
  /** Those who ask about a node at the same time share one call. */
  private readonly lookups = new Map<NodeName, Promise<NodeView>>();

  constructor(cluster: ClusterAccess, dialer: StreamDialer) {
    this.cluster = cluster;
    this.dialer = dialer;
  }

  /** False for an agent that is older than streams. */
  async supports(node: NodeName): Promise<boolean> {
    return this.dialer.isConnected(node) || hasStreams(await this.lookUp(node));
  }

  /** Rejects if the agent is too old or lost. A refusal by the agent itself comes as the stream's error. */
  async open<K extends StreamKind>(
    node: NodeName,
    kind: K,
    request: StreamKinds[K]["request"],
  ): Promise<StreamToAgent<K>> {
    if (!this.dialer.isConnected(node)) {
      const view = await this.lookUp(node);
      if (view.state === "lost") throw new HeddleError("unavailable", `the agent of node ${node} does not answer`);
      if (!hasStreams(view))
        throw new HeddleError("invalid", `the agent of node ${node} is too old for that; upgrade it`);
    }
    return this.dialer.open(node, kind, request);
  }

  private lookUp(name: NodeName): Promise<NodeView> {
    let lookup = this.lookups.get(name);
    if (!lookup) {
      lookup = this.cluster
        .node(name)
        .then(({ node }) => node)
        .finally(() => this.lookups.delete(name));
      this.lookups.set(name, lookup);
    }
    return lookup;
  }
}

function hasStreams({ capabilities = [] }: NodeView): boolean {
  return capabilities.includes(STREAMS_CAPABILITY);
}
