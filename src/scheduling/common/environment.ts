import type { QueueConfig } from "../../model/queue-config.ts";
import type { Dimensions } from "../../model/resource-vector.ts";
import type { Shapes } from "./shapes.ts";

/** What every part of the scheduler may read, and none but `ClusterState` may write. */
export interface Environment {
  /** The time of the event being handled. */
  readonly now: number;
  readonly config: QueueConfig;
  readonly dimensions: Dimensions;
  readonly shapes: Shapes;
}
