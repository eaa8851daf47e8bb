import type { outputOperations } from "../../api/output.ts";
import { HeddleError } from "../../model/errors.ts";
import type { ContainerId, JobId } from "../../model/ids.ts";
import type { JobView } from "../../protocol/jobs.ts";
import type { LogOffsets } from "../../protocol/task-io.ts";
import { authorize } from "../auth/authorization.ts";
import type { ClusterAccess } from "../cluster/cluster-access.ts";
import type { LogReader } from "../files/container-logs.ts";
import type { Handlers } from "../http/route.ts";
import { withFinalFailures } from "../jobs/failed-tasks.ts";
import { feedInput } from "../output/input-feed.ts";
import { JobChanges } from "../output/job-changes.ts";
import { OutputFeed } from "../output/output-feed.ts";
import { PieceReader } from "../output/piece-reader.ts";
import { oneContainer, oneTask, type Subject, wholeJob } from "../output/subjects.ts";
import type { AgentStreams } from "../streams/agent-streams.ts";

const MOST_POSITIONS = 100_000;

export function outputHandlers(
  cluster: ClusterAccess,
  readLog: LogReader,
  agents: AgentStreams,
): Handlers<typeof outputOperations> {
  const changes = new JobChanges(cluster);
  const present = (job: JobView): Promise<JobView> => withFinalFailures(cluster, job);
  return {
    async streamOutput({ params: { id: job }, query }) {
      const subject = subjectOf(cluster, job, query);
      return async (client) => {
        const resumed = new Map<ContainerId, LogOffsets>();
        for await (const message of client) {
          if (message.kind === "start") {
            const pieces = new PieceReader(cluster.caller, readLog);
            const parts = { job, subject, follow: query.follow, client, pieces, changes, agents, present };
            return new OutputFeed(parts, resumed, message.from).run();
          }
          resumed.set(message.container, { stdout: message.stdout, stderr: message.stderr });
          if (resumed.size > MOST_POSITIONS) {
            throw new HeddleError("limit", `output can resume in at most ${MOST_POSITIONS} containers`);
          }
        }
      };
    },

    async streamInput({ params: { id }, query: { from }, request }) {
      // Input can make a task do anything, so being allowed to cancel it is not enough.
      await authorize(cluster, request.identity.principal, { to: "read", job: id });
      return (client) => feedInput({ cluster, changes, agents }, id, from, client);
    },
  };
}

function subjectOf(
  cluster: ClusterAccess,
  id: JobId,
  { task, group, container }: { task?: number; group?: string; container?: ContainerId },
): Subject {
  if (task === undefined && group !== undefined) throw new HeddleError("invalid", "a group needs a task");
  if (task !== undefined && container !== undefined) {
    throw new HeddleError("invalid", "give a task or a container, not both");
  }
  if (task !== undefined) return oneTask(cluster, id, { task, group });
  return container === undefined ? wholeJob(cluster, id) : oneContainer(cluster, id, container);
}
