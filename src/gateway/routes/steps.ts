import type { stepOperations } from "../../api/steps.ts";
import { HeddleError } from "../../model/errors.ts";
import type { FromStep, ToStep } from "../../protocol/steps.ts";
import { relay } from "../../runtime/streams/relay.ts";
import type { Stream } from "../../runtime/streams/stream.ts";
import type { Audit } from "../auth/audit.ts";
import type { ClusterAccess } from "../cluster/cluster-access.ts";
import type { Handlers } from "../http/route.ts";
import type { AgentStreams } from "../streams/agent-streams.ts";
import { runningContainer } from "../streams/running-container.ts";

export function stepHandlers(
  cluster: ClusterAccess,
  agents: AgentStreams,
  audit: Audit,
): Handlers<typeof stepOperations> {
  return {
    async execInContainer({ params: { id: job, container }, principal, request }) {
      const { node, task } = await runningContainer(cluster, job, container);
      return async (client) => {
        const first = await client.receive();
        if (first?.kind !== "start") throw new HeddleError("invalid", "the first message must be a start");
        const { id, command, terminal } = first;
        audit.record({
          user: principal.user,
          token: request.identity.tokenId,
          address: request.ip,
          action: "exec",
          // Without the arguments, which may hold a secret.
          details: JSON.stringify({ job, task, node, program: command[0], terminal: terminal && true }),
          outcome: "done",
        });
        const agent = await agents.open(node, "exec", { container, id, command, terminal });
        // The agent refuses a second start.
        await relay(client as Stream<ToStep, FromStep>, agent);
      };
    },
  };
}
