// Finding applications and their containers, for the client protocol and the web services alike.
import type { ClusterAccess } from "../../../gateway/cluster/cluster-access.ts";
import { isFinished, JOB_STATES } from "../../../model/job.ts";
import { leafName } from "../../../model/queue-config.ts";
import type { ContainerView, JobView } from "../../../protocol/jobs.ts";
import { applicationState, applicationType } from "./states.ts";

/** As many finished applications as YARN keeps by default. */
export const MOST_APPLICATIONS = 10_000;
const CONTAINER_PAGE = 1000;

/** Filters on applications. A list that is empty or absent matches everything. */
export interface ApplicationSearch {
  types?: string[];
  states?: string[];
  users?: string[];
  queues?: string[];
  tags?: string[];
  name?: string;
  startedFrom?: number;
  startedUntil?: number;
  finishedFrom?: number;
  finishedUntil?: number;
}

/** Newest first. Each state is asked for apart, so that a long history cannot crowd out unfinished jobs. */
export async function findApplications(cluster: ClusterAccess, search: ApplicationSearch): Promise<JobView[]> {
  const { states = [], users = [], startedFrom } = search;
  const wantsFinished = states.length === 0 || states.some((state) => ["FINISHED", "FAILED", "KILLED"].includes(state));
  const filter = { user: users.length === 1 ? users[0] : undefined, since: startedFrom };
  const found = new Map<number, JobView>();
  for (const state of JOB_STATES.filter((one) => wantsFinished || !isFinished(one))) {
    for (const job of await cluster.jobs({ ...filter, state }, MOST_APPLICATIONS)) found.set(job.id, job);
  }
  return [...found.values()].filter((job) => matches(search, job)).sort((a, b) => b.submittedAt - a.submittedAt);
}

function matches(search: ApplicationSearch, job: JobView): boolean {
  const allows = (wanted: string[] = [], ...values: string[]): boolean =>
    wanted.length === 0 || wanted.some((one) => values.some((value) => value.toLowerCase() === one.toLowerCase()));
  const isWithin = (at: number, from = 0, until = Infinity): boolean => at >= from && at <= until;
  return (
    allows(search.types, applicationType(job)) &&
    allows(search.states, applicationState(job)) &&
    allows(search.users, job.user) &&
    allows(search.queues, job.queue, leafName(job.queue)) &&
    allows(search.tags, ...(job.tags ?? [])) &&
    (!search.name || search.name === job.name) &&
    isWithin(job.submittedAt, search.startedFrom, search.startedUntil) &&
    isWithin(job.endedAt ?? 0, search.finishedFrom, search.finishedUntil)
  );
}

export async function liveContainers({ caller, layout }: ClusterAccess, { id }: JobView): Promise<ContainerView[]> {
  const live: ContainerView[] = [];
  for (let from = 0; ; ) {
    const { containers } = await caller.ask(layout.jobShard(id), "job.containers", { id, from, limit: CONTAINER_PAGE });
    live.push(...containers.filter(({ end }) => !end));
    if (containers.length < CONTAINER_PAGE) return live;
    from = (containers.at(-1)?.id ?? from) + 1;
  }
}
