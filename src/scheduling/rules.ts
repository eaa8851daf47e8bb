import type { AttributeRule, Constraint, NeighbourRule } from "../model/constraints.ts";
import { ownValue } from "../model/queue-config.ts";
import { fits } from "../model/resource-vector.ts";
import type { AskSpec, JobInfo } from "../protocol/scheduling-terms.ts";
import type { Ask, Node } from "./ledger.ts";
import type { Neighbours } from "./neighbours.ts";
import type { Partition } from "./partition.ts";

/** The nodes of one partition that meet some rules. Asks with the same rules share it, and it goes with the last. */
interface Match {
  key: string;
  nodes: Node[];
  uses: number;
}

/** All that an ask demands of a node beside room. */
export interface Rules {
  required: Constraint[];
  preferred: Constraint[];
  /** Nodes on which its job keeps failing. */
  shunned: readonly string[];
  neighbourRules: NeighbourRule[];
  /** Since when it has waited for what it prefers. */
  waitingSince: number;
  /** What has been worked out from the nodes' offers, while none of them changes. */
  choices?: { version: number; partition: Partition; list: Choice[] };
  /** Those that `choices` was made from. Undefined once the ask has gone. */
  matches: Set<Match> | undefined;
  /** Whether a node has been seen that has the required attributes. Until then the ask is in no line. */
  isMatched: boolean;
}

/** One attempt at finding a node. Each gives up something of the one before. */
export interface Choice {
  rules: Constraint[];
  /** The nodes that match those rules that do not depend on other containers. Undefined if all do. */
  nodes: readonly Node[] | undefined;
  /** Which of the locality delays must have passed before the next choice is tried. */
  patience: "none" | "node" | "rack";
}

function neighbourRulesIn(rules: readonly Constraint[]): NeighbourRule[] {
  return rules.flatMap((rule) => {
    if (rule.kind === "either") return rule.alternatives.flatMap(neighbourRulesIn);
    return rule.kind === "neighbours" ? [rule] : [];
  });
}

function isFixed(rule: Constraint): boolean {
  return neighbourRulesIn([rule]).length === 0;
}

function isHostList(rule: Constraint): rule is AttributeRule {
  return rule.kind === "attribute" && rule.name === "host" && !rule.negated;
}

function avoiding(hosts: readonly string[]): Constraint[] {
  return hosts.length > 0 ? [{ kind: "attribute", name: "host", values: [...hosts], negated: true }] : [];
}

export function rulesOf({ constraints = [] }: AskSpec, { blocklist = [], shunned = [] }: JobInfo): Rules | undefined {
  if (constraints.length + blocklist.length + shunned.length === 0) return undefined;
  return {
    required: [...constraints.filter((rule) => !rule.preferred), ...avoiding(blocklist)],
    preferred: constraints.filter((rule) => rule.preferred),
    shunned,
    neighbourRules: neighbourRulesIn(constraints),
    waitingSince: 0,
    matches: new Set(),
    isMatched: false,
  };
}

function hasAttribute({ name, values }: AttributeRule, node: Node): boolean {
  if (name === "host" && values.includes(node.name)) return true;
  const value =
    name === "host" ? node.host : name === "rack" ? node.rack : ownValue(node.offer?.attributes ?? {}, name);
  if (value === undefined) return false;
  // YARN's racks are paths, and users leave the slash out.
  return (
    values.length === 0 || values.includes(value) || (name === "rack" && values.includes(value.replace(/^\//, "")))
  );
}

/** Judges nodes by asks' rules. */
export class RuleBook {
  private readonly neighbours: Neighbours;
  /** Rises with each change of a node's offer that a rule could see. */
  private version = 0;
  readonly matches = new Map<string, Match>();

  constructor(neighbours: Neighbours) {
    this.neighbours = neighbours;
  }

  nodesChanged(): void {
    this.version++;
    this.matches.clear();
  }

  /** Call it when an ask goes, or gets other rules. */
  forget(rules: Rules | undefined): void {
    if (!rules) return;
    this.releaseMatches(rules);
    rules.matches = undefined;
  }

  /** Whether the node meets those required rules that do not depend on other containers. */
  hasRequiredAttributes(ask: Ask, node: Node): boolean {
    return ask.rules?.required.every((rule) => !isFixed(rule) || this.holds(rule, ask, node)) ?? true;
  }

  holds(rule: Constraint, ask: Ask, node: Node): boolean {
    if (rule.kind === "attribute") return hasAttribute(rule, node) !== (rule.negated === true);
    if (rule.kind === "neighbours") return this.neighbours.allows(rule, ask, node);
    return rule.alternatives.some((rules) => this.allHold(rules, ask, node));
  }

  allHold(rules: readonly Constraint[], ask: Ask, node: Node): boolean {
    for (const rule of rules) if (!this.holds(rule, ask, node)) return false;
    return true;
  }

  /** Whether the ask could run there if there were room, once it has given up what it only prefers. */
  allows(ask: Ask, node: Node): boolean {
    return !ask.rules || this.allHold(this.lastChoice(ask, ask.rules, node.partition).rules, ask, node);
  }

  lastChoice(ask: Ask, rules: Rules, partition: Partition): Choice {
    return this.choices(ask, rules, partition).at(-1) as Choice;
  }

  /** From all that it prefers to what it requires. Preferences that no node could ever meet are left out. */
  choices(ask: Ask, rules: Rules, partition: Partition): Choice[] {
    if (rules.choices?.version === this.version && rules.choices.partition === partition) return rules.choices.list;
    if (rules.choices?.version !== this.version) this.releaseMatches(rules);
    const choice = (all: Constraint[], patience: Choice["patience"]): Choice => ({
      rules: all,
      nodes: this.matching(all.filter(isFixed), ask, partition),
      patience,
    });
    const isPossible = ({ nodes }: Choice): boolean =>
      nodes?.some(({ capacity }) => fits(ask.shape.counted, capacity)) ?? true;
    const wary = choice([...rules.required, ...avoiding(rules.shunned)], "none");
    const last = isPossible(wary) ? wary : choice(rules.required, "none");
    const { preferred } = rules;
    const fixed = preferred.filter(isFixed);
    const list: Choice[] = [];
    if (fixed.length < preferred.length) list.push(choice([...last.rules, ...preferred], "none"));
    if (fixed.length > 0) list.push(choice([...last.rules, ...fixed], "node"));
    if (fixed.some(isHostList)) {
      list.push(choice([...last.rules, ...fixed.map((rule) => this.widened(rule, ask, partition))], "rack"));
    }
    rules.choices = { version: this.version, partition, list: [...list.filter(isPossible), last] };
    return rules.choices.list;
  }

  /** A list of hosts becomes the list of their racks. */
  private widened(rule: Constraint, ask: Ask, partition: Partition): Constraint {
    if (!isHostList(rule)) return rule;
    const racks = new Set(this.matching([rule], ask, partition)?.map(({ rack }) => rack));
    return racks.size > 0 ? { kind: "attribute", name: "rack", values: [...racks] } : rule;
  }

  private matching(rules: Constraint[], ask: Ask, partition: Partition): Node[] | undefined {
    if (rules.length === 0) return undefined;
    const key = JSON.stringify([partition.name, rules]);
    const match = this.matches.get(key) ?? {
      key,
      nodes: [...partition.nodes].filter((node) => this.allHold(rules, ask, node)),
      uses: 0,
    };
    const used = ask.rules?.matches;
    if (used && !used.has(match)) {
      used.add(match);
      match.uses++;
      this.matches.set(key, match);
    }
    return match.nodes;
  }

  private releaseMatches({ matches }: Rules): void {
    for (const match of matches ?? []) {
      if (--match.uses === 0 && this.matches.get(match.key) === match) this.matches.delete(match.key);
    }
    matches?.clear();
  }
}
