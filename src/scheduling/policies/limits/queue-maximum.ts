import type { Reason } from "../../../model/reasons.ts";
import { exceeded, type Vector } from "../../../model/resource-vector.ts";
import type { Queue } from "../../accounts/queue.ts";
import type { Environment } from "../../common/environment.ts";
import { Excess, type Limit, onPartition, type Refusal } from "./limit.ts";

/** The first dimension in which the amount would pass the queue's own limit, or -1. */
export function dimensionOverLimit({ used, limit }: Queue, wanted: Vector): number {
  const at = limit ? exceeded(used, wanted, limit) : -1;
  return limit && at < limit.length ? at : -1;
}

/** The queue, from this one up, whose maximum the amount would pass. */
export function queueAtMaximum(from: Queue | undefined, wanted: Vector): Queue | undefined {
  for (let queue = from; queue?.isLimited; queue = queue.parent) {
    if (dimensionOverLimit(queue, wanted) >= 0) return queue;
  }
  return undefined;
}

export class QueueMaximumRefusal implements Refusal {
  /** Taking from a sibling below the same parent frees capacity under that parent's maximum. */
  readonly allowsPreemption = true;
  readonly queue: Queue;
  readonly excess: Excess;

  constructor(queue: Queue, excess: Excess) {
    this.queue = queue;
    this.excess = excess;
  }

  explain({ dimensions }: Environment): Reason {
    const { queue, excess } = this;
    const { path } = queue.spec;
    return {
      code: "queue-maximum",
      message: `${path} would pass its maximum${onPartition(queue)}: ${excess.describe(dimensions)}`,
      remedy: `raise the maximum of ${path}, or ${excess.alternative("its tasks")}`,
    };
  }
}

/** `maximum`: neither the leaf nor a queue above it may pass its own. */
export const queueMaximum: Limit = ({ leaf, wanted }) => {
  const full = queueAtMaximum(leaf, wanted);
  return (
    full && new QueueMaximumRefusal(full, new Excess(dimensionOverLimit(full, wanted), full.used, wanted, full.maximum))
  );
};
