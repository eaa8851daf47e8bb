import { formatIndices, indexAt, pickIndices } from "../../src/model/indices.ts";
import type { JobState } from "../../src/model/job.ts";
import { sizeOf } from "../../src/model/ranges.ts";
import { addResources, type Resources } from "../../src/model/resources.ts";
import type { ContainerEnd } from "../../src/protocol/container.ts";
import type { AskView, GroupView } from "../../src/protocol/job-views.ts";
import type { ContainerRecord, ContainerView, Finished, JobView } from "../../src/protocol/jobs.ts";
import type { Application } from "./application.ts";
import type { Job } from "./job.ts";
import { pendingIn, type TaskGroup } from "./task-group.ts";

/** As for a process that SIGTERM ended. */
export const CANCELLED_EXIT_CODE = 143;
const ASKS_SHOWN = 100;

export function stateOf({ containers, master }: Application): JobState {
  return containers.size > 0 || master?.record.registered ? "running" : "pending";
}

/** Without `groups` and `events`. */
export function briefView(job: Application): JobView {
  const { record, progress, containers } = job;
  const { name, tags, acls, yarn, gang, reservation, after, groups } = record.spec;
  const resourceSeconds = addResources({}, progress.resourceSeconds ?? {});
  for (const container of containers.values()) addResourceSeconds(resourceSeconds, container, job.now);
  const asks = asksOf(job);
  const waiting = job.waiting();
  return {
    id: job.id,
    name,
    user: record.user,
    queue: progress.admission.queue,
    state: stateOf(job),
    tasks: job.driver.tasks(),
    preemptions: progress.preemptions,
    submittedAt: record.submittedAt,
    startedAt: progress.startedAt,
    message: (progress.halt ?? progress.failure)?.message,
    priority: job.priority,
    partition: groups[0]?.placement?.partition ?? progress.admission.terms?.defaultLabel,
    tags,
    acls,
    yarn,
    gang,
    reservation,
    after,
    retries: progress.retries,
    held: progress.held,
    deadline: job.deadline,
    used: containers.used(),
    resourceSeconds,
    measured: progress.measured,
    asks: asks.slice(0, ASKS_SHOWN),
    asked: asks.reduce((total, { resources, count }) => addResources(total, resources, count), {}),
    waiting: waiting.length > 0 ? waiting : undefined,
    master: job.master?.view(),
  };
}

export function jobView(job: Application): JobView {
  const groups = "groups" in job.driver ? job.driver.groups.map(groupView) : undefined;
  return Object.assign(briefView(job), { groups, events: job.timeline.events });
}

export function historyEntry(job: Application): Extract<Finished, { kind: "job" }> {
  const view = jobView(job);
  const ending = endingOf(job, view);
  job.timeline.close(ending.message ? `${ending.state}: ${ending.message}` : ending.state);
  Object.assign(view, ending, { endedAt: job.now, asks: undefined, asked: undefined, waiting: undefined });
  return { kind: "job", job: view, spec: job.record.spec };
}

function endingOf({ progress, master }: Application, view: JobView): Pick<JobView, "state" | "exitCode" | "message"> {
  const { halt, failure } = progress;
  const { finalStatus, diagnostics } = master?.record ?? {};
  if (finalStatus) {
    const exitCode = { succeeded: 0, failed: 1, cancelled: CANCELLED_EXIT_CODE }[finalStatus];
    return { state: finalStatus, exitCode, message: diagnostics || undefined };
  }
  // A cancellation that came too late to stop anything changes nothing.
  const isMoot = !master && view.tasks.cancelled === 0 && view.tasks.succeeded + view.tasks.failed > 0;
  if (halt && !isMoot) return { ...halt, exitCode: failure?.exitCode ?? halt.exitCode };
  return failure ? { state: "failed", ...failure } : { state: "succeeded", exitCode: 0, message: undefined };
}

function asksOf({ driver, master, record }: Application): AskView[] {
  const names = new Map(master?.record.asks.map(({ id, key }) => [id, key]));
  return driver
    .asks()
    .filter(({ count }) => count > 0)
    .map(({ id, resources, count }) => ({
      name: names.get(id) ?? record.spec.groups[id]?.name ?? "",
      resources,
      count,
    }));
}

function groupView({ spec, progress, running }: TaskGroup): GroupView {
  const { succeeded, cancelled, failed, firstFailed } = progress;
  const listed = formatIndices(pickIndices(spec.indices, firstFailed));
  return {
    name: spec.name,
    resources: spec.resources,
    tasks: { pending: pendingIn(progress), running, succeeded, failed, cancelled },
    failed: failed > sizeOf(firstFailed) ? `${listed},...` : listed || undefined,
  };
}

export function addResourceSeconds(total: Resources, container: ContainerRecord, until: number): Resources {
  let since = container.grantedAt;
  for (const earlier of container.earlier ?? []) {
    addResources(total, earlier.resources, (earlier.until - since) / 1000);
    since = earlier.until;
  }
  return addResources(total, container.allocation.resources, Math.max(0, until - since) / 1000);
}

export function containerView(
  { record, progress }: Job,
  container: ContainerRecord,
  end?: ContainerEnd,
): ContainerView {
  const { allocation, ask, earlier, grantedAt, startedAt } = container;
  const group = record.spec.groups[container.group];
  return {
    id: allocation.id,
    job: record.id,
    user: record.user,
    queue: progress.admission.queue,
    group: group?.name ?? "",
    task: indexAt(group?.indices, container.task),
    attempt: container.attempt ?? 1,
    node: allocation.node,
    resources: allocation.resources,
    grantedAt,
    startedAt,
    end,
    master: record.spec.master && !ask ? true : undefined,
    ask,
    partition: allocation.partition,
    opportunistic: allocation.opportunistic,
    version: allocation.version,
    earlier,
    unlaunched: ask && !container.launch ? true : undefined,
  };
}
