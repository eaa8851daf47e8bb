import { isRefusal, type Refusal, refusal } from "../../src/model/errors.ts";
import type { PlacementRule } from "../../src/model/placement-rule.ts";
import type { AdmissionRequest } from "../../src/protocol/control.ts";
import type { Queue } from "./queue.ts";
import type { Tree } from "./tree.ts";

/** The leaf for a new job: by the first rule that gives one, else the one that it names, else the default. */
export function place(tree: Tree, job: AdmissionRequest): Queue | Refusal {
  const { rules, override } = tree.config.placement;
  // YARN's clients say `default` when their user has named no queue.
  const specified = job.queue === "default" ? undefined : job.queue;
  let usual = tree.defaultQueue;
  for (const [at, rule] of specified === undefined || override ? rules.entries() : []) {
    if (!matches(rule, job)) continue;
    const refuse = (cause: string): Refusal =>
      refusal("forbidden", `placement rule ${at + 1} turns away this job of ${job.user}${cause}`);
    if (rule.action === "reject") return refuse("; ask the operator for a rule that places it");
    const target = fillIn(rule.queue, tree, job, { "%specified": specified, "%default": usual });
    if (rule.action === "setDefault") {
      usual = target ?? usual;
      continue;
    }
    const queue =
      target === undefined ? refusal("invalid", `${rule.queue} stands for nothing`) : tree.resolve(target, rule.create);
    if (!isRefusal(queue)) return queue;
    if (rule.fallback === "default") return tree.resolve(usual, false);
    if (rule.fallback === "reject") return refuse(`: ${queue.message}`);
  }
  const queue = tree.resolve(job.queue ?? tree.defaultQueue, true);
  return isRefusal(queue) && job.queue === undefined
    ? { ...queue, message: `the job names no queue, and ${queue.message}` }
    : queue;
}

function matches({ on, matches: name }: PlacementRule, job: AdmissionRequest): boolean {
  if (name === "*") return true;
  return on === "group" ? (job.groups?.includes(name) ?? false) : name === (on === "user" ? job.user : job.name);
}

/** Undefined if a variable has no value for this job. */
function fillIn(
  pattern: string,
  tree: Tree,
  job: AdmissionRequest,
  paths: Record<string, string | undefined>,
): string | undefined {
  const [primary, ...secondary] = (job.groups ?? []).map(asName);
  const parts: string[] = [];
  const meaningOf = (variable: string): string | undefined => {
    if (variable === "%user") return asName(job.user);
    if (variable === "%application") return job.name && asName(job.name);
    if (variable === "%primary_group") return primary;
    if (variable === "%secondary_group") return secondary.find((group) => tree.has([...parts, group].join(".")));
    return paths[variable];
  };
  for (const part of pattern.split(".")) {
    const value = part.startsWith("%") ? meaningOf(part) : part;
    if (!value) return undefined;
    parts.push(value);
  }
  return parts.join(".");
}

/** A dot would add a level. YARN spells it this way too. */
function asName(text: string): string {
  return text.replaceAll(".", "_dot_").replace(/\s/g, "_");
}
