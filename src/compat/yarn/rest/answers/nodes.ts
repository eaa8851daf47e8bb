import { z } from "zod";
import { boolean, empty, fields, hadoopVersion, listOf, number, resources, text } from "./common.ts";

export const node = z
  .object({
    ...fields(text, "id", "rack", "state", "nodeHostName", "nodeHTTPAddress", "version", "healthReport"),
    ...fields(number, "lastHealthUpdate", "numContainers", "numQueuedContainers", "memUtilization", "cpuUtilization"),
    ...fields(number, "usedMemoryMB", "availMemoryMB", "usedVirtualCores", "availableVirtualCores"),
    ...fields(number, "numRunningOpportContainers", "usedMemoryOpportGB", "usedVirtualCoresOpport"),
    ...fields(resources, "usedResource", "availableResource", "totalResource"),
    allocationTags: empty,
    nodeLabels: listOf(text),
    resourceUtilization: z.object({
      ...fields(number, "nodePhysicalMemoryMB", "nodeVirtualMemoryMB", "nodeCPUUsage", "containersCPUUsage"),
      ...fields(number, "aggregatedContainersPhysicalMemoryMB", "aggregatedContainersVirtualMemoryMB"),
    }),
    nodeAttributesInfo: z.object({
      nodeAttributeInfo: listOf(z.object(fields(text, "prefix", "name", "type", "value"))),
    }),
  })
  .meta({ id: "YarnNode" });
export const nodes = z.object({ node: listOf(node) });

const partitionInfo = z.object({ resourceAvailable: resources });
const label = z.object({ name: text, exclusivity: text, partitionInfo, activeNMs: number }).meta({ id: "YarnLabel" });

export const labels = z.object({ nodeLabelInfo: listOf(label) });
export const labelOfNode = z.object({ nodeLabelInfo: label.optional() });
export const labelsByNode = z.object({
  nodeToLabels: z.object({ entry: z.array(z.object({ key: text, value: labelOfNode })) }).nullable(),
});
export const nodesByLabel = z.object({
  labelsToNodes: z
    .object({ entry: z.array(z.object({ key: label, value: z.object({ nodes: z.array(text), partitionInfo }) })) })
    .nullable(),
});

export const nodeManager = z
  .object({
    ...fields(text, "id", "nodeHostName", "healthReport", "resourceTypes"),
    ...fields(boolean, "nodeHealthy", "vmemCheckEnabled", "pmemCheckEnabled"),
    ...fields(number, "totalVmemAllocatedContainersMB", "totalPmemAllocatedContainersMB"),
    ...fields(number, "totalVCoresAllocatedContainers", "lastNodeUpdateTime", "nmStartupTime"),
    ...fields(text, "nodeManagerVersion", "nodeManagerBuildVersion", "nodeManagerVersionBuiltOn"),
    ...hadoopVersion,
  })
  .meta({ id: "YarnNodeManager" });

export const applicationOnNode = z
  .object({ id: text, state: text, user: text, containerids: z.array(text) })
  .meta({ id: "YarnApplicationOnNode" });
export const applicationsOnNode = z.object({ app: listOf(applicationOnNode) });

export const containerOnNode = z
  .object({
    ...fields(text, "id", "state", "diagnostics", "user", "executionType", "containerLogsLink", "nodeId"),
    ...fields(number, "exitCode", "totalMemoryNeededMB", "totalVCoresNeeded"),
    containerLogFiles: z.array(text),
  })
  .meta({ id: "YarnContainerOnNode" });
export const containersOnNode = z.object({ container: listOf(containerOnNode) });
