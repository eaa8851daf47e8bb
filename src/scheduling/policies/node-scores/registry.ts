import type { QueueConfig } from "../../../model/queue-config.ts";
import type { NodeScore } from "./node-score.ts";
import { pack } from "./pack.ts";
import { spread } from "./spread.ts";

export const NODE_SCORES: Record<QueueConfig["nodeChoice"], NodeScore> = { pack, spread };
