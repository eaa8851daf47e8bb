import type { PreemptionSettings } from "../../../model/preemption-settings.ts";
import type { PreemptionPolicy } from "./preemption-policy.ts";
import { proportional } from "./proportional.ts";
import { targeted } from "./targeted.ts";

/** With the policy off, `heddle preemption plan` and the queues' ideal shares still show what `targeted` would do. */
const POLICIES: Record<PreemptionSettings["policy"], PreemptionPolicy> = { targeted, proportional, off: targeted };

export function preemptionPolicyOf({ policy }: PreemptionSettings): PreemptionPolicy {
  return POLICIES[policy];
}
