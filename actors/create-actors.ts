import { kindOf } from "../src/protocol/layout.ts";
import { isFromAgent } from "../src/protocol/shapes.ts";
import type { ActorSystem, CreateActors } from "../src/runtime/actor.ts";
import { Applications } from "./application/applications.ts";
import { Control } from "./cluster/control.ts";
import { JobHistoryBatcher } from "./history-batcher.ts";
import { Nodes } from "./node/nodes.ts";
import { recovery } from "./recovery.ts";
import { Scheduler } from "./scheduler/scheduler.ts";

/** Which actors live on which shard. */
export const createActors: CreateActors = (effects, saved) => {
  switch (kindOf(effects.shard)) {
    case "scheduler":
      return new Scheduler(effects, saved);
    case "control":
      return new Control(effects, saved);
    case "jobs":
      return new Applications(effects, saved);
    default:
      return new Nodes(effects, saved);
  }
};

export const actorSystem: ActorSystem = {
  createActors,
  isValidFromAgent: isFromAgent,
  // Nothing waits for an agent to forget a container, so that travels with its next order.
  canWaitForAgent: (message) => message.kind === "forget",
  newHistoryBatcher: ({ historyBatch }) => new JobHistoryBatcher(historyBatch),
  recovery,
};
