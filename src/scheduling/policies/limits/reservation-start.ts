import { formatDuration } from "../../../model/duration.ts";
import type { Reason } from "../../../model/reasons.ts";
import type { JobInfo } from "../../../protocol/scheduling-terms.ts";
import type { Queue } from "../../accounts/queue.ts";
import type { Environment } from "../../common/environment.ts";
import type { Limit, Refusal } from "./limit.ts";

/** Whether the leaf is that of a reservation which has not started. */
export function isEarly(leaf: Queue | undefined): boolean {
  return leaf?.isEarly === true;
}

class ReservationStartRefusal implements Refusal {
  /** Its nodes are cleared ahead of the start, so that the victims' grace is over by then. */
  readonly allowsPreemption = true;
  readonly job: JobInfo;

  constructor(job: JobInfo) {
    this.job = job;
  }

  explain({ config, now }: Environment): Reason {
    const { queue, reservation = "" } = this.job;
    const opensAt = config.reserved?.[queue]?.[reservation]?.opensAt ?? now;
    return {
      code: "delayed",
      message: `it waits for reservation ${reservation}, which starts in ${formatDuration(opensAt - now, 2)}`,
      remedy: "wait, or submit it without the reservation",
      estimatedStart: opensAt,
    };
  }
}

/** A job in a reservation gets nothing until the reservation starts. */
export const reservationStart: Limit = ({ leaf, usage }) =>
  isEarly(leaf) ? new ReservationStartRefusal(usage.job.info) : undefined;
