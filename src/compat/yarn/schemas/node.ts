// The node protocol: for each method, its request and its reply.
import { bytes, message, text } from "../encoding/protobuf.ts";
import { ContainerId, ContainerStatus, entryOf, LaunchContext, Token } from "./records.ts";

export const Failure = message({
  id: [1, ContainerId],
  exception: [2, message({ message: [1, text], trace: [2, text], className: [3, text] })],
});
const OfContainers = message({ ids: [1, ContainerId, "list"] });
const Outcomes = message({ succeeded: [1, ContainerId, "list"], failed: [2, Failure, "list"] });

export const NODE = {
  startContainers: [
    message({ starts: [1, message({ launch: [1, LaunchContext], token: [2, Token] }), "list"] }),
    message({
      services: [1, entryOf(bytes), "list"],
      succeeded: [2, ContainerId, "list"],
      failed: [3, Failure, "list"],
    }),
  ],
  stopContainers: [OfContainers, Outcomes],
  getContainerStatuses: [
    OfContainers,
    message({ statuses: [1, ContainerStatus, "list"], failed: [2, Failure, "list"] }),
  ],
  updateContainer: [message({ tokens: [1, Token, "list"] }), Outcomes],
} as const;
