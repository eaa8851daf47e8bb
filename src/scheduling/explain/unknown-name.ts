import { closest } from "../../formats/text/spelling.ts";
import { RESOURCE_SPELLINGS } from "../../formats/values/resources.ts";
import type { Reason } from "../../model/reasons.ts";
import { formatResources, type Resources } from "../../model/resources.ts";
import type { ClusterState } from "../cluster-state.ts";
import type { UnknownName } from "../pending/unknown-names.ts";

/** Why a request waits that names a partition or resource which no node has. Asking for less would not help it. */
export function explainUnknown(state: ClusterState, { kind, name }: UnknownName, resources: Resources): Reason {
  const isPartition = kind === "partition";
  const known = isPartition
    ? [...state.nodes.partitions.map((partition) => partition.name), ...state.unknownNames.declaredLabels]
    : [...state.dimensions.names, ...RESOURCE_SPELLINGS];
  const meant = closest(
    name,
    known.filter((other) => other !== "" && other !== name),
  );
  const request = `its request of ${formatResources(resources)}`;
  const lack = isPartition
    ? `there are no healthy nodes in partition ${name} for ${request}`
    : `no node has the resource ${name}, for ${request}`;
  const provide = isPartition ? "give a node that label" : `add a node that has ${name}`;
  if (meant === undefined) return { code: "no-nodes", message: lack, remedy: provide };
  return {
    code: "no-nodes",
    message: `${lack} (did you mean ${meant}?)`,
    remedy: `submit it again with ${meant} in place of ${name}, or ${provide}`,
  };
}
