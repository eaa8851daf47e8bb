import { DEFAULT_PARTITION } from "../../../model/queue-config.ts";
import type { Reason } from "../../../model/reasons.ts";
import type { Dimensions, Vector } from "../../../model/resource-vector.ts";
import { formatAmount } from "../../../model/resources.ts";
import type { JobUsage } from "../../accounts/job-usage.ts";
import type { Queue, User } from "../../accounts/queue.ts";
import type { Environment } from "../../common/environment.ts";

/** One step by which a job would grow in one partition: a container, a whole gang, or a container's resize. */
export interface Growth {
  usage: JobUsage;
  leaf: Queue;
  user: User;
  wanted: Vector;
  /** The size of the container, if it is an application master. */
  master: Vector | undefined;
  gang: { allButLast: Vector; inAllPartitions: Vector } | undefined;
}

/** A limit's no. It carries the numbers that decided it, so that `heddle why` prints them and works nothing out again. */
export interface Refusal {
  /** Whether the job may still preempt others. If not, its demand causes no kills. */
  readonly allowsPreemption: boolean;
  explain(environment: Environment): Reason;
}

/** Can keep a job waiting beside free capacity. It is asked before every grant, so it should be cheap to pass. */
export type Limit = (growth: Growth) => Refusal | undefined;

/** In one dimension, what is used and what is wanted together pass what is allowed. */
export class Excess {
  readonly dimension: number;
  readonly used: number;
  readonly wanted: number;
  readonly allowed: number;

  constructor(dimension: number, used: Vector, wanted: Vector, allowed: Vector) {
    this.dimension = dimension;
    this.used = used[dimension] ?? 0;
    this.wanted = wanted[dimension] ?? 0;
    this.allowed = allowed[dimension] ?? 0;
  }

  /** As in `vcores 6 + 4 > 8`. */
  describe({ names }: Dimensions): string {
    const name = names[this.dimension] ?? "";
    const [used, wanted, allowed] = [this.used, this.wanted, this.allowed].map((amount) => formatAmount(name, amount));
    return `${name} ${used} + ${wanted} > ${allowed}`;
  }

  /** What the user can do, other than have the limit raised. */
  alternative(tasks: string): string {
    return this.wanted > this.allowed ? "ask for less" : `wait for ${tasks} to end`;
  }
}

export function onPartition({ partition }: Queue): string {
  return partition.name === DEFAULT_PARTITION ? "" : ` on partition ${partition.name}`;
}

/** To two decimals, for a setting that is suggested. */
export function roundUp(value: number): number {
  return Math.ceil(value * 100 - 1e-6) / 100;
}
