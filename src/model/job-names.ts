import type { Constraint } from "./constraints.ts";
import { type Refusal, refusal } from "./errors.ts";
import type { Placement } from "./job.ts";
import type { Resources } from "./resources.ts";

/** How many different names of each kind one job may carry, in all its groups or asks together. */
const MOST_NAMES = {
  resources: 32,
  partitions: 32,
  "container tags": 1000,
  "attributes and tags in its constraints": 1000,
  "values in its constraints": 20_000,
};

type Kind = keyof typeof MOST_NAMES;

/** The scheduler keeps these names for as long as the job lasts, so their number is bounded. */
export function refuseTooManyNames(
  requests: readonly { resources: Resources; placement?: Placement }[],
): Refusal | undefined {
  const found = new Map<Kind, Set<string>>();
  const note = (kind: Kind, name: string): void => {
    found.set(kind, (found.get(kind) ?? new Set<string>()).add(name));
  };
  const noteRule = (rule: Constraint): void => {
    if (rule.kind === "either") for (const inner of rule.alternatives.flat()) noteRule(inner);
    else if (rule.kind === "neighbours") note("attributes and tags in its constraints", rule.tag ?? "");
    else {
      note("attributes and tags in its constraints", rule.name);
      for (const value of rule.values) note("values in its constraints", value);
    }
  };
  for (const { resources, placement } of requests) {
    for (const name in resources) note("resources", name);
    if (placement?.partition) note("partitions", placement.partition);
    for (const tag of placement?.tags ?? []) note("container tags", tag);
    for (const rule of placement?.constraints ?? []) noteRule(rule);
  }
  for (const [kind, { size }] of found) {
    const most = MOST_NAMES[kind];
    if (size > most) {
      return refusal("invalid", `the job names ${size} different ${kind}; one job may name at most ${most}`);
    }
  }
  return undefined;
}
