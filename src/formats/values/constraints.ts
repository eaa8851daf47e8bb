import type { AttributeRule, Constraint, EitherRule, NeighbourRule } from "../../model/constraints.ts";
import { HeddleError } from "../../model/errors.ts";

const NAME = String.raw`[A-Za-z0-9_][\w./-]*`;
const ATTRIBUTE = new RegExp(String.raw`^(?:(!?)\s*(${NAME})|(${NAME})\s*(!=|==?)(.*))$`);
const NEIGHBOURS = new RegExp(
  String.raw`^(?:(near|apart)|(at-most|at-least)\s+(\d{1,9}))(?:\s+(any\s+)?(?!per\s)(${NAME}))?(?:\s+per\s+(node|rack))?$`,
);
const FORMS = 'gpu.model=A100|H100, host!=n1, ssd, apart, "near cache per rack" or "prefer rack=r1"';

/**
 * Reads rules that are separated by commas: `NAME=A|B`, `NAME!=A|B`, `NAME`, `!NAME`, and `near`, `apart`, `at-most N`
 * or `at-least N` followed by `[[any] TAG] [per node|rack]`. Each may start with `prefer`, and `or` joins alternatives.
 */
export function parseConstraints(written: string | readonly string[]): Constraint[] {
  return [written]
    .flat()
    .flatMap((text) => text.split(","))
    .map((text) => text.trim())
    .filter((text) => text !== "")
    .map(parseRule);
}

function parseRule(written: string): Constraint {
  const text = written.replace(/^prefer\s+/, "");
  const rule = parseEitherRule(text) ?? parseNeighbourRule(text) ?? parseAttributeRule(text);
  if (!rule) throw new HeddleError("invalid", `"${written}" is not a constraint; write it like ${FORMS}`);
  return text === written ? rule : { ...rule, preferred: true };
}

function parseEitherRule(text: string): EitherRule | undefined {
  const parts = text.split(" or ");
  return parts.length > 1 ? { kind: "either", alternatives: parts.map((part) => [parseRule(part.trim())]) } : undefined;
}

function parseAttributeRule(text: string): AttributeRule | undefined {
  const [, not, bare, name, operator, list] = ATTRIBUTE.exec(text) ?? [];
  if (bare) return { kind: "attribute", name: bare, values: [], ...(not ? { negated: true } : {}) };
  const values = list?.split("|").map((value) => value.trim());
  if (!name || !values || values.includes("")) return undefined;
  return { kind: "attribute", name, values, ...(operator === "!=" ? { negated: true } : {}) };
}

function parseNeighbourRule(text: string): NeighbourRule | undefined {
  const match = NEIGHBOURS.exec(text);
  if (!match) return undefined;
  const [, word, bound, count, any, tag, scope] = match;
  const rule: NeighbourRule = { kind: "neighbours", scope: scope === "rack" ? "rack" : "node" };
  if (tag) rule.tag = tag;
  if (any) rule.anyJob = true;
  if (word === "near" || bound === "at-least") rule.least = Number(count ?? 1);
  else rule.most = Number(count ?? 0);
  return rule;
}
