/// <reference types="node" preserve="true" />

export type { BulkCancel, BulkCancelResult } from "../api/jobs.ts";
export type { WrittenAsk, WrittenLaunch } from "../api/masters.ts";
export type { ClusterView } from "../api/monitoring.ts";
export type { QueuesView } from "../api/queues.ts";
export type { JobFile } from "../formats/job-file/job-file.ts";
export { type ErrorCode, HeddleError } from "../model/errors.ts";
export type { ContainerId, JobId } from "../model/ids.ts";
export type { JobState } from "../model/job.ts";
export type { Resources } from "../model/resources.ts";
export type { TaskChoice } from "../protocol/job-queries.ts";
export type { JobEvent, TaskView } from "../protocol/job-views.ts";
export type { ContainerView, JobFilter, JobView } from "../protocol/jobs.ts";
export type { MasterEvent, MasterNews } from "../protocol/masters.ts";
export type { NodeView } from "../protocol/nodes.ts";
export type { StepExit } from "../protocol/steps.ts";
export { Client, type JobChanges, type SubmitOptions } from "./client.ts";
export type { ExecOptions, Step } from "./exec.ts";
export { type Forwarding, type ForwardOptions, forwardPort } from "./forward.ts";
export type { Address } from "./locate.ts";
export type { Master, MasterOptions } from "./master.ts";
export { type OutputEvent, readOutput } from "./output.ts";
export { runningTask } from "./streams/running-task.ts";
