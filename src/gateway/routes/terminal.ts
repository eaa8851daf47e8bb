import type { terminalOperations } from "../../api/terminal.ts";
import { HeddleError } from "../../model/errors.ts";
import { relay } from "../../runtime/streams/relay.ts";
import type { ClusterAccess } from "../cluster/cluster-access.ts";
import type { Handlers } from "../http/route.ts";
import type { AgentStreams } from "../streams/agent-streams.ts";

export function terminalHandlers(cluster: ClusterAccess, agents: AgentStreams): Handlers<typeof terminalOperations> {
  return {
    /** Also for a container that has ended, since its terminal keeps the last of the output for a client. */
    async attachToTerminal({ params: { id, container } }) {
      const [found] = await cluster.containers(id, container, 1);
      if (found?.id !== container) throw new HeddleError("not-found", `job ${id} has no container ${container}`);
      return async (client) => relay(client, await agents.open(found.node, "terminal", { container }));
    },
  };
}
