// YARN's placement constraints as Heddle's.
import type { Constraint, NeighbourRule } from "../../../model/constraints.ts";
import type { Placement } from "../../../model/job.ts";
import { RpcError } from "../rpc/exceptions.ts";
import type { Constraint as Written } from "../schemas/master.ts";
import { attributeKey, attributeName } from "./attributes.ts";

const PARTITION_KEY = "yarn_node_partition/";
const UNBOUNDED = 2 ** 31 - 1;
const OWN_TAGS = ["", "self"];

export function toPlacement(written: Written | undefined, tags: string[] | undefined): Placement {
  const placement: Placement = { tags };
  placement.constraints = rulesOf(written ?? {}, placement);
  return placement;
}

/**
 * A target that names a partition is written into `placement`, since Heddle does not treat a partition as a constraint.
 */
function rulesOf({ simple, composite }: Written, placement: Placement): Constraint[] {
  if (composite?.join === "delayedOr") throw unsupported("DELAYED_OR");
  if (composite) {
    const parts = (composite.parts ?? []).map((part) => rulesOf(part, placement));
    return composite.join === "or" ? [{ kind: "either", alternatives: parts }] : parts.flat();
  }
  const { scope = "node", targets = [], least = 0, most = UNBOUNDED, comparison } = simple ?? {};
  if (scope !== "node" && scope !== "rack") throw unsupported(`the scope ${scope}`);
  return targets.flatMap(({ type, key = "", values = [] }): Constraint[] => {
    if (type === "attribute" && key === PARTITION_KEY) {
      placement.partition = values[0];
      return [];
    }
    if (type === "attribute") {
      const negated = comparison === "unequal" || most === 0;
      return [{ kind: "attribute", name: attributeName(attributeKey(key)), values: values.filter(Boolean), negated }];
    }
    if (!OWN_TAGS.includes(key) && key !== "all") throw unsupported(`the tag namespace ${key}`);
    const rule: NeighbourRule = {
      kind: "neighbours",
      scope,
      anyJob: key === "all",
      least,
      most: most === UNBOUNDED ? undefined : most,
    };
    return type === "self" ? [rule] : values.map((tag) => ({ ...rule, tag }));
  });
}

function unsupported(what: string): RpcError {
  return new RpcError("badResourceRequest", `Heddle does not support ${what} in a placement constraint`);
}
