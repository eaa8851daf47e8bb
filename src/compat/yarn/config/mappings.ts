import { splitList } from "../../../formats/queue-file/acl.ts";
import { entriesOf, flag, invalid, oneOf, textOf } from "../../../formats/queue-file/codecs.ts";
import { PLAIN_RULE } from "../../../formats/queue-file/queue-fields.ts";
import { messageOf } from "../../../model/errors.ts";
import type { PlacementRule } from "../../../model/placement-rule.ts";
import type { QueueConfig } from "../../../model/queue-config.ts";
import { CAPACITY_PREFIX, type Keys } from "./keys.ts";

const BY_NAME_KEY = "yarn.scheduler.queue-placement-rules.app-name";
export const PLACEMENT_KEYS = [`${CAPACITY_PREFIX}mapping-rule-json`, `${CAPACITY_PREFIX}queue-mappings`, BY_NAME_KEY];

/** The queue that each policy of a JSON rule stands for. */
const TARGETS = new Map([
  ["user", "%user"],
  ["primaryGroup", "%primary_group"],
  ["secondaryGroup", "%secondary_group"],
  ["primaryGroupUser", "%primary_group.%user"],
  ["secondaryGroupUser", "%secondary_group.%user"],
  ["applicationName", "%application"],
]);
const POLICIES = oneOf(...TARGETS.keys(), "specified", "defaultQueue", "custom", "reject", "setDefaultQueue");
const FIELDS = ["type", "matches", "policy", "parentQueue", "fallbackResult", "create", "value", "customPlacement"];

export function readPlacement(keys: Keys): QueueConfig["placement"] {
  const [all, cluster] = [keys.under(""), keys.under(CAPACITY_PREFIX)];
  const override = cluster.flag("queue-mappings-override.enable") ?? false;
  if (cluster.read("mapping-rule-format", oneOf("legacy", "json")) !== "json") {
    for (const key of ["mapping-rule-json", "mapping-rule-json-file"])
      cluster.warn(key, "has no effect unless mapping-rule-format is json");
    const byUser = cluster.read("queue-mappings", { parse: (text) => splitList(text).map(parseMapping) });
    const byName = all.read(BY_NAME_KEY, { parse: (text) => splitList(text).map(parseNameMapping) });
    return { override, rules: [...(byUser ?? []), ...(byName ?? [])] };
  }
  for (const key of [`${CAPACITY_PREFIX}queue-mappings`, BY_NAME_KEY])
    all.warn(key, "has no effect, since mapping-rule-format is json");
  if (cluster.property("mapping-rule-json"))
    cluster.warn("mapping-rule-json-file", "has no effect beside mapping-rule-json");
  else cluster.error("mapping-rule-json-file", "other files are not loaded; put its text in mapping-rule-json");
  return { override, rules: cluster.read("mapping-rule-json", { parse: parseJsonRules }) ?? [] };
}

function parseMapping(mapping: string): PlacementRule {
  const [kind, source, queue, ...rest] = mapping.split(":").map((part) => part.trim());
  if (!source || !queue || rest.length > 0 || !/^[ug]$/i.test(kind ?? "")) {
    return invalid(`"${mapping}" is not a mapping; write u:USER:QUEUE or g:GROUP:QUEUE`);
  }
  const on = kind?.toLowerCase() === "u" ? "user" : "group";
  return { ...PLAIN_RULE, on, matches: source === "%user" ? "*" : source, queue, fallback: "default" };
}

function parseNameMapping(mapping: string): PlacementRule {
  const [source, queue, ...rest] = mapping.split(":").map((part) => part.trim());
  if (!source || !queue || rest.length > 0) return invalid(`"${mapping}" is not a mapping; write NAME:QUEUE`);
  return {
    ...PLAIN_RULE,
    on: "application",
    matches: source === "%application" ? "*" : source,
    queue,
    fallback: "default",
  };
}

function parseJsonRules(text: string): PlacementRule[] {
  let document: unknown;
  try {
    document = JSON.parse(text);
  } catch (error) {
    invalid(`not valid JSON: ${messageOf(error).replace(/\s+/g, " ")}`);
  }
  const rules = new Map(entriesOf(document)).get("rules");
  if (!Array.isArray(rules)) return invalid('the JSON needs a list named "rules"');
  return rules.map((rule, at) => {
    try {
      return parseJsonRule(new Map(entriesOf(rule)));
    } catch (error) {
      return invalid(`rule ${at + 1}: ${messageOf(error)}`);
    }
  });
}

function parseJsonRule(rule: Map<string, unknown>): PlacementRule {
  const unknown = [...rule.keys()].find((key) => !FIELDS.includes(key));
  if (unknown) invalid(`"${unknown}" is not one of ${FIELDS.join(", ")}`);
  const given = (key: string): string => textOf(rule.get(key));
  const required = (key: string): string => given(key) || invalid(`"${key}" is missing`);
  const fallback = oneOf("skip", "placeDefault", "reject").parse(given("fallbackResult") || "skip");
  const common: PlacementRule = {
    ...PLAIN_RULE,
    on: oneOf("user", "group", "application").parse(required("type")),
    matches: required("matches"),
    create: flag.parse(given("create") || "true"),
    fallback: fallback === "placeDefault" ? "default" : fallback,
  };
  const policy = POLICIES.parse(required("policy"));
  if (policy === "reject") return { ...common, action: "reject" };
  if (policy === "setDefaultQueue") return { ...common, action: "setDefault", queue: required("value") };
  if (policy === "custom") return { ...common, queue: required("customPlacement") };
  if (policy === "specified") return { ...common, queue: "%specified" };
  if (policy === "defaultQueue") return { ...common, queue: "%default", create: false, fallback: "reject" };
  return { ...common, queue: [given("parentQueue"), TARGETS.get(policy)].filter(Boolean).join(".") };
}
