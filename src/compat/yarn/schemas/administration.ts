// What `yarn rmadmin` calls: for each method, its request and its reply.
import { bool, Empty, enumeration, int32, message, text } from "../encoding/protobuf.ts";
import { NodeId, NodeLabels, Resource } from "./records.ts";

const NodeResource = message({ node: [1, NodeId], option: [2, message({ resource: [1, Resource] })] });

export const ADMINISTRATION = {
  refreshQueues: [Empty, Empty],
  refreshNodes: [
    message({ manner: [1, enumeration({ normal: 1, graceful: 2, forceful: 3 })], timeoutSeconds: [2, int32] }),
    Empty,
  ],
  checkForDecommissioningNodes: [Empty, message({ nodes: [1, NodeId, "list"] })],
  replaceLabelsOnNodes: [message({ nodes: [1, NodeLabels, "list"], failOnUnknown: [2, bool] }), Empty],
  updateNodeResource: [message({ nodes: [1, NodeResource, "list"] }), Empty],
  getGroupsForUser: [message({ user: [1, text] }), message({ groups: [1, text, "list"] })],
} as const;

export const AVAILABILITY = {
  monitorHealth: [Empty, Empty],
  getServiceStatus: [Empty, message({ state: [1, enumeration({ active: 1, standby: 2 })], ready: [2, bool] })],
} as const;
