import { HeddleError } from "../../model/errors.ts";
import type { ContainerId, JobId } from "../../model/ids.ts";
import type { ContainerView } from "../../protocol/jobs.ts";
import type { ClusterAccess } from "../cluster/cluster-access.ts";

/** Rejects unless the container is this job's and has not ended: with `conflict` if it has, else with `not-found`. */
export async function runningContainer(cluster: ClusterAccess, job: JobId, id: ContainerId): Promise<ContainerView> {
  const request = { id: job, from: id, limit: 1 };
  const [live] = (await cluster.caller.ask(cluster.layout.jobShard(job), "job.containers", request)).containers;
  if (live?.id === id && !live.end) return live;
  const [found] = await cluster.containers(job, id, 1);
  if (found?.id !== id) throw new HeddleError("not-found", `job ${job} has no container ${id}`);
  throw new HeddleError("conflict", `task ${found.task} of job ${job} has ended`);
}
