export const DEFAULT_RACK = "/default-rack";

/** A rule on a node's attribute. Every node has `host` (which its own name matches too) and `rack`. */
export interface AttributeRule {
  kind: "attribute";
  name: string;
  /** It must have one of these. With none, any value will do. */
  values: string[];
  negated?: boolean;
  preferred?: boolean;
}

/** Bounds how many other containers are on the same node or rack when this one is placed. */
export interface NeighbourRule {
  kind: "neighbours";
  /** Only containers with this tag count. Without it, all of the job's do. */
  tag?: string;
  /** Other jobs' containers with the tag count too. */
  anyJob?: boolean;
  scope: "node" | "rack";
  least?: number;
  most?: number;
  preferred?: boolean;
}

/** Holds where all the rules of one alternative do. */
export interface EitherRule {
  kind: "either";
  alternatives: Constraint[][];
  preferred?: boolean;
}

/** Where a container may run. A `preferred` rule gives way after a short wait; a preferred host first to its rack. */
export type Constraint = AttributeRule | NeighbourRule | EitherRule;

export function formatConstraint(rule: Constraint): string {
  return `${rule.preferred ? "prefer " : ""}${formatRule(rule)}`;
}

function formatRule(rule: Constraint): string {
  if (rule.kind === "either") {
    return rule.alternatives.map((rules) => `(${rules.map(formatConstraint).join(", ")})`).join(" or ");
  }
  if (rule.kind === "attribute") {
    const not = rule.negated ? "!" : "";
    return rule.values.length === 0 ? `${not}${rule.name}` : `${rule.name}${not}=${rule.values.join("|")}`;
  }
  const { least = 0, most, tag, anyJob, scope } = rule;
  const subject = `${tag === undefined ? "" : ` ${anyJob ? "any " : ""}${tag}`}${scope === "rack" ? " per rack" : ""}`;
  const bounds = most === undefined ? [] : [most === 0 ? "apart" : `at-most ${most}`];
  if (least > 0 || most === undefined) bounds.unshift(least === 1 ? "near" : `at-least ${least}`);
  return bounds.map((bound) => bound + subject).join(", ");
}
