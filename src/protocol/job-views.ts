import type { ContainerId, JobId, NodeName } from "../model/ids.ts";
import type { Dependency, JobSpec, JobState } from "../model/job.ts";
import type { Reason } from "../model/reasons.ts";
import type { Resources } from "../model/resources.ts";
import type { ContainerEnd } from "./container.ts";
import type { AskLabel, MasterView } from "./masters.ts";

export const JOB_EVENTS = [
  "submitted",
  "started",
  "held",
  "released",
  // Its dependencies are met.
  "ready",
  "moved",
  "changed",
  "signalled",
  "attempt",
  "registered",
  "failed",
  "retry",
  "preempted",
  // A task lost its container through no fault of its own.
  "requeued",
  // A task started, but not quite as its owner would expect.
  "notice",
  "avoiding",
  "stopping",
  "finished",
] as const;

/** One line of a job's timeline. The first and the latest are kept; a task that goes well adds none. */
export interface JobEvent {
  /** From 1. */
  sequence: number;
  at: number;
  kind: (typeof JOB_EVENTS)[number];
  message: string;
  /** The job that got its room. */
  byJob?: JobId;
}

export interface AskView {
  /** A group's name, or a master's key. */
  name: string;
  resources: Resources;
  count: number;
}

export interface GroupView {
  name: string;
  resources: Resources;
  tasks: Record<JobState, number>;
  /** The indices of its failed tasks, as in `3,7-9`. */
  failed?: string;
  /** `failed` lists only some of them. */
  failedIsPartial?: true;
  /** For each run of a task. */
  timeLimitMs?: number;
  /** As in `JobView`, where the job has several groups. */
  command?: string[];
}

/** Ends a list of failed tasks that a shard has cut short. Gateways make the list whole before a client sees it. */
export const CUT_SHORT = ",...";

/** Summed over the job's containers that have ended, where their agents measured them. */
export interface JobUse {
  cpuSeconds: number;
  /** Of any one container. */
  peakMemoryMiB: number;
}

export interface JobView extends Pick<JobSpec, "tags" | "acls" | "yarn" | "gang" | "reservation"> {
  id: JobId;
  name: string;
  user: string;
  queue: string;
  state: JobState;
  /** With a master: its containers, and what it still asks for. */
  tasks: Record<JobState, number>;
  preemptions: number;
  submittedAt: number;
  startedAt?: number;
  endedAt?: number;
  /** Once finished: what `heddle wait` exits with. */
  exitCode?: number;
  /** Why it failed, or who cancelled it. */
  message?: string;
  priority?: number;
  partition?: string;
  /** Runs of tasks after a failure. */
  retries?: number;
  /** Runs of tasks after their first, whatever the cause. */
  restarts?: number;
  /** For each run of a task: the longest among its groups, if all have one. */
  timeLimitMs?: number;
  held?: boolean;
  after?: Dependency[];
  /** When its lifetime ends. */
  deadline?: number;
  /** What its containers hold now. */
  used?: Resources;
  /** What its containers have held, times the seconds from their grants to their ends or to now. */
  resourceSeconds?: Resources;
  measured?: JobUse;
  /** What it still wants, and the sum of that. */
  asks?: AskView[];
  asked?: Resources;
  /** What holds it back before it even asks the scheduler. */
  waiting?: Reason[];
  master?: MasterView;
  /** These two are left out of lists of unfinished jobs. */
  groups?: GroupView[];
  events?: JobEvent[];
  // The rest comes only where one job is asked for, without waiting.
  /** Where its tasks run now or, once it has finished, where they ran. */
  nodes?: NodeName[];
  /** The only one of `nodes`. */
  node?: NodeName;
  /** These two only for those who may read its output. With several groups, each has its own command. */
  command?: string[];
  directory?: string;
}

/** One task of the job `id`. Its node, times and exit code are those of its latest run. */
export interface TaskView
  extends Pick<JobView, "id" | "name" | "user" | "queue" | "priority" | "submittedAt" | "command" | "directory"> {
  group: string;
  /** Its index. */
  task: number;
  state: JobState;
  resources?: Resources;
  timeLimitMs?: number;
  container?: ContainerId;
  node?: NodeName;
  /** From 1. Only a failure raises it. */
  attempt?: number;
  /** Its runs before the latest, whatever ended them. */
  restarts: number;
  startedAt?: number;
  endedAt?: number;
  exitCode?: number;
  message?: string;
}

export interface QueueStay {
  queue: string;
  until: number;
}

export interface ContainerView {
  id: ContainerId;
  job: JobId;
  user?: string;
  /** As of its end. */
  queue?: string;
  /** Where its job was moved while it ran: the queues that it was in before, and until when. */
  earlierQueues?: QueueStay[];
  /** Empty for one that a master asked for. */
  group: string;
  /** Its index; for a master's containers, their number in the order of the grants, from 1. */
  task: number;
  /** Which try of its task this is, or which attempt of the master it belongs to. From 1. */
  attempt?: number;
  /** How many earlier runs its task has had, whatever ended them. Absent means none. */
  restarts?: number;
  /** The job's master runs in it. */
  master?: true;
  ask?: AskLabel;
  node: NodeName;
  partition?: string;
  resources: Resources;
  opportunistic?: true;
  /** How often it was resized. */
  version?: number;
  /** Once resized: what it held before, and until when. */
  earlier?: { resources: Resources; until: number }[];
  /** A master has yet to say what runs in it. */
  unlaunched?: true;
  grantedAt: number;
  startedAt?: number;
  end?: ContainerEnd;
}

/** A job has a time limit only if each of its groups has one. */
export function longestLimitOf(limitsMs: (number | undefined)[]): number | undefined {
  const longest = Math.max(...limitsMs.map((ms) => ms ?? Number.POSITIVE_INFINITY));
  return Number.isFinite(longest) ? longest : undefined;
}
