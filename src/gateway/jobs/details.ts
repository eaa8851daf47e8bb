import { HeddleError } from "../../model/errors.ts";
import type { JobId } from "../../model/ids.ts";
import { isFinished, type Principal } from "../../model/job.ts";
import { commandsOf, type JobCommands } from "../../protocol/job-queries.ts";
import { type JobView, longestLimitOf } from "../../protocol/job-views.ts";
import type { Result } from "../../protocol/messages.ts";
import { isAllowed } from "../auth/authorization.ts";
import type { ClusterAccess } from "../cluster/cluster-access.ts";
import { withAllFailures } from "./failed-tasks.ts";

const NAME_ORDER = new Intl.Collator("en", { numeric: true });

/** A job with what costs too much for a poll or a list: its nodes, all of its failed tasks, and what it runs. */
export async function detailedJob(cluster: ClusterAccess, id: JobId, asker: Principal): Promise<JobView> {
  const { history } = cluster;
  const details = await askDetails(cluster, id);
  const found = details.job ?? (await cluster.job(id));
  if (isFinished(found.state)) await history.catchUp();
  const job = await withAllFailures(cluster, found);
  const earlierNodes = isFinished(job.state) ? history.containers.nodesOf(id) : [];
  const nodes = [...new Set([...details.nodes, ...earlierNodes])].sort(NAME_ORDER.compare);
  const spec = history.spec(id);
  const commands = await readableCommands(cluster, job, asker, details.commands);
  // What release 0.1 put into the history has its time limits only in the specification, and no count of restarts.
  const groups = job.groups?.map((group, at) => ({
    ...group,
    timeLimitMs: group.timeLimitMs ?? spec?.groups[at]?.timeLimitMs,
    command: commands && commands.groups.length > 1 ? commands.groups[at]?.command : undefined,
  }));
  return {
    ...job,
    groups,
    nodes,
    node: nodes.length === 1 ? nodes[0] : undefined,
    timeLimitMs: job.timeLimitMs ?? longestLimitOf(spec?.groups.map(({ timeLimitMs }) => timeLimitMs) ?? []),
    restarts: job.restarts ?? (job.retries ?? 0) + job.preemptions,
    command: commands?.groups.length === 1 ? commands.groups[0]?.command : undefined,
    directory: commands?.directory,
  };
}

/** A command can hold a secret, so it is shown to the same people as the job's output and environment. */
export async function readableCommands(
  cluster: ClusterAccess,
  job: JobView,
  asker: Principal,
  fromShard: JobCommands | undefined,
): Promise<JobCommands | undefined> {
  if (!(await isAllowed(cluster, asker, { to: "read", job }))) return undefined;
  const spec = fromShard ? undefined : cluster.history.spec(job.id);
  return spec ? commandsOf(spec) : fromShard;
}

async function askDetails({ caller, layout }: ClusterAccess, id: JobId): Promise<Result<"job.details">> {
  try {
    return await caller.ask(layout.jobShard(id), "job.details", { id });
  } catch (error) {
    // A manager of release 0.1 refuses the question. The job is then shown without what only it knows.
    if (error instanceof HeddleError && error.code === "invalid") return { nodes: [] };
    throw error;
  }
}
