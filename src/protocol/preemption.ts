import type { z } from "zod";
import type * as views from "./scheduler-view-schemas.ts";

export type Victim = z.infer<typeof views.victimSchema>;
export type PreemptionPlan = z.infer<typeof views.preemptionPlanSchema>;

export interface PreemptionCalls {
  "scheduler.preemption": { request: object; reply: PreemptionPlan };
}
