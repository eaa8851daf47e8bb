import type { ContainerId, JobId, NodeName } from "../model/ids.ts";
import type { Reason } from "../model/reasons.ts";
import type { Resources } from "../model/resources.ts";
import type { Allocation } from "./container.ts";
import type { PreemptionCalls } from "./preemption.ts";
import type { AskSpec, Beneficiary, ContainerChange, JobInfo, NodeOffer } from "./scheduling-terms.ts";

/**
 * Application to scheduler: all that a job still wants. A gang asks for all of its members or for none, so after
 * one has ended it asks again only when the others have been released.
 */
export interface Demand {
  kind: "demand";
  job: JobInfo;
  asks: AskSpec[];
  /** Those not answered yet. One that needs more room waits for it, ahead of new containers. */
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

/** Application to scheduler: the container's room is free, or its grant is declined. */
export interface Release {
  kind: "release";
  id: ContainerId;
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
  | NodeChange
  | Grant
  | Changed
  | Reclaim;

/** Of guaranteed containers. */
export interface Usage {
  used: Resources;
  pending: Resources;
  /** The part of `pending` for which nodes are held, or room is being taken back. */
  reserved: Resources;
  /** The part of `used` that masters hold. */
  masters: Resources;
  containers: number;
  pendingContainers: number;
  /** The rest counts from when the present scheduler took over. */
  resourceSeconds: Resources;
  allocated: number;
  released: number;
  preempted: number;
}

export interface EntitledUsage extends Usage {
  guaranteed: Resources;
  maximum: Resources;
  /** What more it could get without taking from another queue. */
  available: Resources;
}

export interface PartitionUsage extends EntitledUsage {
  partition: string;
  /** In a leaf. */
  masterLimit?: Resources;
}

export interface UserUsage extends Usage {
  user: string;
  partition: string;
  limit: Resources;
  weight: number;
}

/** Summed over all partitions and all queues below. */
export interface QueueUsage extends EntitledUsage {
  path: string;
  /** As of the last round of preemption; absent when nothing waits. */
  ideal?: Resources;
  partitions: PartitionUsage[];
  /** In a leaf: one for each user and partition. */
  users: UserUsage[];
}

export interface PartitionRoom {
  partition: string;
  /** Of the nodes that take new work. */
  free: Resources;
  /** The free room of the node with the most vcores, with the most memory, and so on, without repeats. */
  largest: Resources[];
}

export interface SchedulerCalls extends PreemptionCalls {
  /** For each job, the main reason first. A job that asks the scheduler for nothing has none. */
  "scheduler.why": { request: { jobs: JobId[]; mainOnly?: boolean }; reply: { reasons: Reason[][] } };
  /** What more the job's user could get in its queue, as YARN tells a master. */
  "scheduler.headroom": { request: { job: JobId; partition?: string }; reply: { headroom: Resources; nodes: number } };
  /** The root's figures alone, which cost little however many queues there are. */
  "scheduler.totals": { request: object; reply: { total: Resources } & Pick<Usage, "used" | "pending" | "containers"> };
  "scheduler.room": { request: object; reply: { partitions: PartitionRoom[] } };
  "scheduler.queues": { request: object; reply: { total: Resources; queues: QueueUsage[] } };
}
