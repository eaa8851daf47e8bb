import { PLAIN_RULE } from "../../../formats/queue-file/queue-fields.ts";
import type { PlacementRule } from "../../../model/placement-rule.ts";
import type { Element } from "./xml.ts";

type Written = Map<string, unknown>;
type Warn = (element: Element | undefined, message: string) => void;

const VARIABLES = new Map([
  ["specified", "%specified"],
  ["user", "%user"],
  ["primaryGroup", "%primary_group"],
  ["secondaryGroupExistingQueue", "%secondary_group"],
]);
/** What the FairScheduler does when the file has no policy. */
const USUAL_RULES: Element[] = ["specified", "user"].map((name) => ({
  name: "rule",
  attributes: { name },
  text: "",
  children: [],
  line: 0,
}));

/** Adds the rules to the written document, and lets queues be created wherever a rule would create one. */
export function convertPlacement(policy: Element | undefined, top: Written, warn: Warn): void {
  if (!policy)
    warn(
      undefined,
      "there is no <queuePlacementPolicy> below <allocations>, so as in the FairScheduler a job goes to the queue that it names, or to one made for its user",
    );
  const rules = (policy?.children ?? USUAL_RULES).flatMap((element): PlacementRule[] => {
    if (element.attributes.name === "reject") return [{ ...PLAIN_RULE, action: "reject" }];
    const queue = targetOf(element);
    if (queue === undefined) {
      warn(element, `the rule "${element.attributes.name ?? element.name}" is not carried over: it is not known`);
      return [];
    }
    const create =
      element.attributes.create?.toLowerCase() !== "false" && element.attributes.name !== "secondaryGroupExistingQueue";
    const fault = prepare(top, queue.split(".").slice(1), create);
    if (fault) warn(element, `the rule "${element.attributes.name}" is not carried over: ${fault}`);
    return fault ? [] : [{ ...PLAIN_RULE, queue, create }];
  });
  top.set("placement", { override: true, rules });
}

function targetOf({ attributes: { name = "", queue = "default" }, children: [nested] }: Element): string | undefined {
  if (name === "default") return `root.${queue.replace(/^root\./, "")}`;
  if (name !== "nestedUserQueue")
    return name === "specified" ? VARIABLES.get(name) : VARIABLES.has(name) ? `root.${VARIABLES.get(name)}` : undefined;
  const parent = nested && targetOf(nested);
  return parent && `${parent}.%user`;
}

/** Walks the fixed part of a target. Returns why the rule can never place a job, if that is so. */
function prepare(top: Written, parts: string[], create: boolean): string | undefined {
  let queue = top;
  for (const [at, part] of parts.entries()) {
    if (part.startsWith("%")) {
      if (!create && !queue.has("queues") && !queue.has("autoCreate"))
        return `root.${parts.slice(0, at).join(".")} has no children`;
      break;
    }
    const known = queue.get("queues");
    const children: Written = known instanceof Map ? known : new Map();
    const isLast = at === parts.length - 1;
    if (!children.has(part) && !create && part !== "default")
      return `there is no queue root.${parts.slice(0, at + 1).join(".")}`;
    const child = children.get(part);
    const next: Written = child instanceof Map ? child : new Map();
    queue.set("queues", children.set(part, next));
    if (isLast)
      return next.has("queues") || next.has("autoCreate") ? `root.${parts.join(".")} is a parent queue` : undefined;
    queue = next;
  }
  if (create && !queue.has("autoCreate")) queue.set("autoCreate", true);
  return undefined;
}
