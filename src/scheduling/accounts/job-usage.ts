import { type Vector, zero } from "../../model/resource-vector.ts";
import type { JobInfo } from "../../protocol/scheduling-terms.ts";
import type { Partition } from "../nodes/partition.ts";
import type { Queue, User, UserCap } from "./queue.ts";

/** What one job uses in one partition, and the accounts that this is charged to. `Accounts` writes it. */
export class JobUsage {
  readonly job: { readonly info: JobInfo };
  readonly partition: Partition;
  /** Undefined while the configuration has no such leaf. Its containers are then charged to their nodes alone. */
  queue: Queue | undefined;
  user: User | undefined;
  caps: readonly UserCap[] = [];
  readonly used: Vector = zero();
  containers = 0;
  readonly masters: Vector = zero();

  constructor(job: { readonly info: JobInfo }, partition: Partition) {
    this.job = job;
    this.partition = partition;
  }
}
