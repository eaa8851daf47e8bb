import { z } from "zod";
import { amountEntry, boolean, empty, fields, listOf, number, resources, text, usageByPartition } from "./common.ts";

export const timeout = z
  .object({ type: text, expiryTime: text, remainingTimeInSeconds: number })
  .meta({ id: "YarnTimeout" });
export const timeouts = z.object({ timeout: z.array(timeout) });

export const application = z
  .object({
    ...fields(text, "id", "user", "name", "queue", "state", "finalStatus", "diagnostics"),
    ...fields(text, "applicationType", "applicationTags", "appNodeLabelExpression", "amNodeLabelExpression"),
    ...fields(number, "clusterId", "priority", "progress", "startedTime", "launchTime", "finishedTime", "elapsedTime"),
    trackingUI: text,
    trackingUrl: text.optional(),
    ...fields(text.optional(), "amContainerLogs", "amHostHttpAddress", "amRPCAddress", "masterNodeId"),
    ...fields(number, "allocatedMB", "allocatedVCores", "reservedMB", "reservedVCores", "runningContainers"),
    ...fields(number, "queueUsagePercentage", "clusterUsagePercentage", "memorySeconds", "vcoreSeconds"),
    resourceInfo: usageByPartition.optional(),
    // A list in XML, and only its last item in JSON.
    resourceSecondsMap: z.object({ entry: z.union([amountEntry, z.array(amountEntry)]) }),
    ...fields(number, "preemptedResourceMB", "preemptedResourceVCores", "preemptedMemorySeconds"),
    ...fields(number, "preemptedVcoreSeconds", "numNonAMContainerPreempted", "numAMContainerPreempted"),
    preemptedResourceSecondsMap: empty,
    logAggregationStatus: text,
    unmanagedApplication: boolean,
    timeouts,
  })
  .meta({ id: "YarnApplication" });
export const applications = z.object({ app: listOf(application) });

export const newApplication = z.object({ "application-id": text, "maximum-resource-capability": resources });
export const statistics = z.object({ statItem: z.array(z.object({ state: text, type: text, count: number })) });
export const state = z.object({ state: text });
export const queue = z.object({ queue: text });
export const priority = z.object({ priority: number });

const listedAttempt = z.object({
  ...fields(number, "id", "startTime", "finishedTime"),
  ...fields(text, "appAttemptId", "appAttemptState", "containerId", "nodeHttpAddress", "nodeId", "logsLink"),
  ...fields(text, "blacklistedNodes", "nodesBlacklistedBySystem", "exportPorts"),
});
export const attempts = z.object({ appAttempt: z.array(listedAttempt) });

export const attempt = z.object({
  ...fields(text, "appAttemptId", "appAttemptState", "amContainerId", "startedTime", "finishedTime"),
  ...fields(text, "host", "rpcPort", "trackingUrl", "originalTrackingUrl", "diagnosticsInfo"),
});

export const container = z
  .object({
    ...fields(text, "containerId", "containerState", "containerExitStatus", "priority", "logUrl", "exposedPorts"),
    ...fields(text, "allocatedMB", "allocatedVCores", "assignedNodeId", "nodeId", "nodeHttpAddress"),
    ...fields(text, "startedTime", "finishedTime", "elapsedTime"),
    diagnosticsInfo: text.optional(),
    allocatedResources: z.object({ entry: z.array(amountEntry) }),
  })
  .meta({ id: "YarnContainer" });
export const containers = z.object({ container: z.union([container, z.array(container)]).optional() });
