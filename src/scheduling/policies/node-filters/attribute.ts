import type { AttributeRule } from "../../../model/constraints.ts";
import { GPU_MODEL, namesGpuModel } from "../../../model/gpu-model.ts";
import { ownValue } from "../../../model/queue-config.ts";
import type { Node } from "../../nodes/node.ts";
import type { NodeFilter } from "./node-filter.ts";

function hasAttribute({ name, values }: AttributeRule, node: Node): boolean {
  if (name === "host" && values.includes(node.name)) return true;
  const value =
    name === "host" ? node.host : name === "rack" ? node.rack : ownValue(node.offer?.attributes ?? {}, name);
  if (value === undefined) return false;
  if (name === GPU_MODEL && values.some((wanted) => namesGpuModel(wanted, value))) return true;
  // YARN's racks are paths, and users leave the slash out.
  return (
    values.length === 0 || values.includes(value) || (name === "rack" && values.includes(value.replace(/^\//, "")))
  );
}

/** `gpu.model=A100`, `!ssd`, `host!=n3`: the node's own attributes, host and rack. */
export const attributeFilter: NodeFilter<AttributeRule> = {
  allows: (rule, node) => hasAttribute(rule, node) !== (rule.negated === true),
};
