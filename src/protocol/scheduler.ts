import type { z } from "zod";
import type { ContainerId, JobId, NodeName } from "../model/ids.ts";
import type { Reason } from "../model/reasons.ts";
import type { Resources } from "../model/resources.ts";
import type { Allocation } from "./container.ts";
import type { PreemptionCalls } from "./preemption.ts";
import type * as views from "./scheduler-view-schemas.ts";
import type { AskSpec, Beneficiary, ContainerChange, JobInfo, NodeOffer } from "./scheduling-terms.ts";

/**
 * Application to scheduler: all that a job still wants. A gang asks for all of its members or for none, so after
 * one has ended it asks again only when the others have been released.
 */
export interface Demand {
  kind: "demand";
  job: JobInfo;
  asks: AskSpec[];
  /** Those not answered yet. One that needs more resources waits for them, ahead of new containers. */
  changes?: ContainerChange[];
  /** The last grant that the shard has handled. The scheduler subtracts later ones from the asks. */
  lastGrant: ContainerId;
}

/** Application to scheduler: the job has ended. */
export interface Withdrawal {
  kind: "withdrawal";
  job: JobId;
}

/** Application to scheduler, in a report: a container that it has saved. Also the answer to a reprieve that it could grant. */
export interface Holding {
  kind: "holding";
  allocation: Allocation;
  reclaimedFor?: Beneficiary;
}

/** Application to scheduler: the container's resources are free, or its grant is declined. */
export interface Release {
  kind: "release";
  id: ContainerId;
}

/** Application to scheduler: a running container has another time limit, counted from its grant. */
export interface Retimed {
  kind: "retimed";
  id: ContainerId;
  timeLimitMs: number;
}

/** Node to scheduler. Without an offer the node is gone. */
export interface NodeChange {
  kind: "node";
  name: NodeName;
  offer?: NodeOffer;
}

/**
 * Scheduler to application. All grants of a gang arrive in one turn. The job keeps all or releases all, and after
 * releasing them it states its demand again.
 */
export interface Grant {
  kind: "grant";
  allocation: Allocation;
  ask: number;
}

/** Scheduler to application: a change has been made and charged. It cannot be declined, only changed again. */
export interface Changed {
  kind: "changed";
  id: ContainerId;
  job: JobId;
  version: number;
  resources: Resources;
  opportunistic?: true;
}

/** Scheduler to application: give this container back. */
export interface Reclaim {
  kind: "reclaim";
  id: ContainerId;
  job: JobId;
  beneficiary: Beneficiary;
  graceMs: number;
  message: string;
}

/** Application to scheduler: why does this job wait? */
export interface Explain {
  kind: "explain";
  job: JobId;
}

/** Scheduler to application: its main reason. */
export interface Explanation {
  kind: "explanation";
  job: JobId;
  reason?: Reason;
}

/** Scheduler to application: the demand for which the container was reclaimed has gone. */
export interface Reprieve {
  kind: "reprieve";
  id: ContainerId;
  job: JobId;
}

/** Scheduler to application: the job's demand or one of its containers is malformed, so the job is granted nothing. */
export interface Unusable {
  kind: "unusable";
  job: JobId;
  message: string;
}

export type SchedulerMessage =
  | Unusable
  | Explain
  | Explanation
  | Reprieve
  | Demand
  | Withdrawal
  | Holding
  | Release
  | Retimed
  | NodeChange
  | Grant
  | Changed
  | Reclaim;

/** Of guaranteed containers. */
export type Usage = z.infer<typeof views.usageSchema>;
export type PartitionUsage = z.infer<typeof views.partitionUsageSchema>;
export type UserUsage = z.infer<typeof views.userUsageSchema>;
export type QueueUsage = z.infer<typeof views.queueUsageSchema>;
export type PartitionFreeCapacity = z.infer<typeof views.freeCapacitySchema>;

export interface SchedulerCalls extends PreemptionCalls {
  /** For each job, the main reason first. A job that asks the scheduler for nothing has none. */
  "scheduler.why": { request: { jobs: JobId[]; mainOnly?: boolean }; reply: { reasons: Reason[][] } };
  /** What more the job's user could get in its queue, as YARN tells a master. */
  "scheduler.headroom": { request: { job: JobId; partition?: string }; reply: { headroom: Resources; nodes: number } };
  /** The root's figures alone, which cost little however many queues there are. */
  "scheduler.totals": { request: object; reply: { total: Resources } & Pick<Usage, "used" | "pending" | "containers"> };
  "scheduler.room": { request: object; reply: { partitions: PartitionFreeCapacity[] } };
  "scheduler.queues": { request: object; reply: { total: Resources; queues: QueueUsage[] } };
}
