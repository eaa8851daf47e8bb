import type { portOperations } from "../../api/ports.ts";
import { relay } from "../../runtime/streams/relay.ts";
import type { ClusterAccess } from "../cluster/cluster-access.ts";
import type { Handlers } from "../http/route.ts";
import type { AgentStreams } from "../streams/agent-streams.ts";
import { runningContainer } from "../streams/running-container.ts";

export function portHandlers(cluster: ClusterAccess, agents: AgentStreams): Handlers<typeof portOperations> {
  return {
    async watchPorts({ params: { id, container } }) {
      const { node } = await runningContainer(cluster, id, container);
      return async (client) => relay(client, await agents.open(node, "port.watch", { container }));
    },

    async connectToPort({ params: { id, container, port } }) {
      const { node } = await runningContainer(cluster, id, container);
      return async (client) => relay(client, await agents.open(node, "port.connect", { container, port }));
    },
  };
}
