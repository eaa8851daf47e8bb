import { isRefusal, type Refusal, refusal } from "../../src/model/errors.ts";
import type { ContainerRecord } from "../../src/protocol/jobs.ts";
import type { Request } from "../../src/protocol/messages.ts";
import type { Application } from "./application.ts";
import { STOP_GRACE_MS } from "./driver.ts";
import { Gang } from "./gang.ts";
import { findTask } from "./task-lookup.ts";
import { Tasks } from "./tasks.ts";

/** Ends one task for good, whether it waits or runs. The job's other tasks go on. */
export function cancelTask(job: Application, request: Request<"job.cancelTask">): Refusal | undefined {
  const { driver, progress } = job;
  if (!(driver instanceof Tasks)) {
    return refusal(
      "invalid",
      `${wholeOnly(job)}, so one task cannot be cancelled; heddle cancel ${job.id} cancels it all`,
    );
  }
  const found = findTask(job, request);
  if (isRefusal(found)) return found;
  const { group, task, state, container } = found;
  const name = driver.nameOf({ group: driver.groups.indexOf(group), task });
  if (state === "succeeded" || state === "failed")
    return refusal("conflict", `${name} of job ${job.id} has already ${state}`);
  if (state === "cancelled" || container?.cancelled || progress.halt) return undefined;
  const message = `${name} was cancelled by ${request.by.user}`;
  progress.cancellation ??= message;
  job.timeline.add("changed", message);
  if (container) {
    container.cancelled = true;
    // A container that is being stopped already keeps that reason, and needs only the mark saved.
    if (container.stop) job.containers.save(container);
    else job.containers.stop(container, { reason: "cancelled", graceMs: STOP_GRACE_MS, message });
  } else {
    group.giveUp(task, "cancelled");
    job.demandChanged = true;
  }
  return undefined;
}

/** Stops running tasks so that they run again, at no cost in retries. */
export function requeue(job: Application, request: Request<"job.requeue">): Refusal | undefined {
  const { driver, progress, record } = job;
  if (progress.halt) return refusal("conflict", `job ${job.id} is ending: ${progress.halt.message}`);
  if (record.spec.requeue === false) {
    return refusal("conflict", `job ${job.id} forbids requeueing; cancel it, then use heddle rerun --all ${job.id}`);
  }
  const chosen = chooseContainers(job, request);
  if (isRefusal(chosen)) return chosen;
  const running = chosen.filter(({ stop }) => !stop);
  const [first] = running;
  if (!first) {
    const cause = chosen.length > 0 ? "it is being stopped already" : "nothing of it runs";
    return refusal("conflict", `job ${job.id} has nothing to requeue: ${cause}`);
  }
  const message = `requeued by ${request.by.user}`;
  if (driver instanceof Gang) driver.requeue(first, `it was ${message}`);
  else
    for (const container of running)
      job.containers.stop(container, { reason: "released", graceMs: STOP_GRACE_MS, message });
  return undefined;
}

function chooseContainers(job: Application, { group, task }: Request<"job.requeue">): ContainerRecord[] | Refusal {
  const { driver, master, record } = job;
  if (!(driver instanceof Tasks) && (group ?? task) !== undefined) {
    return refusal(
      "invalid",
      `${wholeOnly(job)}, so a part of it cannot be requeued; heddle requeue ${job.id} requeues it all`,
    );
  }
  if (master) {
    if (!master.isManaged)
      return refusal("invalid", `job ${job.id}'s master is an outside program, which Heddle cannot start`);
    if (master.isSpent) return refusal("conflict", `job ${job.id}'s master has finished`);
    return master.own ? [master.own] : [];
  }
  if (task === undefined) {
    const place = record.spec.groups.findIndex(({ name }) => name === group);
    if (group !== undefined && place < 0) return refusal("not-found", `job ${job.id} has no group ${group}`);
    return [...job.containers.values()].filter((container) => group === undefined || container.group === place);
  }
  const found = findTask(job, { group, task });
  if (isRefusal(found)) return found;
  if (found.container) return [found.container];
  const cause =
    found.state === "pending" ? "is waiting to run already" : `has ended (${found.state}); see heddle rerun`;
  return refusal("conflict", `task ${task} of job ${job.id} ${cause}`);
}

function wholeOnly({ id, master }: Application): string {
  return master
    ? `job ${id} has a master, which runs its own tasks`
    : `job ${id} is a gang, whose tasks run only together`;
}
