import { kindOf } from "../src/protocol/layout.ts";
import type { CreateActors } from "../src/runtime/actor.ts";
import { Applications } from "./application/applications.ts";
import { Control } from "./cluster/control.ts";
import { Nodes } from "./node/nodes.ts";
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
