import { formatIndices, indexAt, pickIndices } from "../../src/model/indices.ts";
import { type JobState, metadataOf } from "../../src/model/job.ts";
import { type Ranges, sizeOf } from "../../src/model/ranges.ts";
import { addResources, type Resources } from "../../src/model/resources.ts";
import type { ContainerEnd } from "../../src/protocol/container.ts";
import { CANCELLED_EXIT_CODE } from "../../src/protocol/exit-codes.ts";
import { type AskView, CUT_SHORT, type GroupView, longestLimitOf } from "../../src/protocol/job-views.ts";
import type { ContainerRecord, ContainerView, Finished, JobView } from "../../src/protocol/jobs.ts";
import { LARGEST_RECORD_BYTES } from "../../src/runtime/ports.ts";
import type { Application } from "./application.ts";
import type { Job } from "./job.ts";
import { staysSince } from "./queue-stays.ts";
import type { TaskGroup } from "./task-group.ts";

const ASKS_SHOWN = 100;
/** What a job's specification and its lists of failed tasks may take of its record in the history. */
const HISTORY_BUDGET_BYTES = LARGEST_RECORD_BYTES - 100_000;

export function stateOf({ containers, master }: Application): JobState {
  return containers.size > 0 || master?.record.registered ? "running" : "pending";
}

/** Without `groups` and `events`. */
export function briefView(job: Application): JobView {
  const { record, progress, containers } = job;
  const { name, acls, yarn, gang, reservation, after, groups } = record.spec;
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
    ...metadataOf(record.spec),
    acls,
    yarn,
    gang,
    reservation,
    after,
    retries: progress.retries,
    restarts: progress.restarts ?? 0,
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

/** Clients poll this, so it lists only the first failed tasks. */
export function jobView(job: Application): JobView {
  return viewWith(job, ({ progress }) => progress.firstFailed);
}

export function viewWithAllFailures(job: Application): JobView {
  return viewWith(job, (group) => (group.progress.failed > 0 ? group.failedTasks() : []));
}

function viewWith(job: Application, failedIn: (group: TaskGroup) => Ranges): JobView {
  const { driver, record, timeline } = job;
  const groups = "groups" in driver ? driver.groups.map((group) => groupView(job, group, failedIn(group))) : undefined;
  const timeLimitMs = longestLimitOf(record.spec.groups.map((group) => job.timeLimitOf(group)));
  return Object.assign(briefView(job), { groups, timeLimitMs, events: timeline.events });
}

/** A gateway works out the failed tasks that do not fit from the job's containers. */
function viewForHistory(job: Application): JobView {
  const view = viewWithAllFailures(job);
  const listBytes = view.groups?.reduce((bytes, { failed = "" }) => bytes + failed.length, 0);
  const fits = !listBytes || listBytes + Buffer.byteLength(JSON.stringify(job.record.spec)) <= HISTORY_BUDGET_BYTES;
  return fits ? view : jobView(job);
}

export function historyEntry(job: Application): Extract<Finished, { kind: "job" }> {
  const view = viewForHistory(job);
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

function groupView(job: Job, { spec, progress, pending, running }: TaskGroup, failedTasks: Ranges): GroupView {
  const { succeeded, cancelled, failed } = progress;
  const listed = formatIndices(pickIndices(spec.indices, failedTasks));
  return {
    name: spec.name,
    resources: spec.resources,
    tasks: { pending, running, succeeded, failed, cancelled },
    failed: failed > sizeOf(failedTasks) ? listed + CUT_SHORT : listed || undefined,
    timeLimitMs: job.timeLimitOf(spec),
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
    earlierQueues: staysSince(progress.earlierQueues, grantedAt),
    restarts: container.restarts,
    unlaunched: ask && !container.launch ? true : undefined,
  };
}
