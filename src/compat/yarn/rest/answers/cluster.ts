import { z } from "zod";
import { boolean, fields, hadoopVersion, number, resources, text } from "./common.ts";

export const info = z
  .object({
    ...fields(number, "id", "startedOn"),
    ...fields(text, "state", "haState", "rmStateStoreName", "haZooKeeperConnectionState"),
    ...fields(text, "resourceManagerVersion", "resourceManagerBuildVersion", "resourceManagerVersionBuiltOn"),
    ...hadoopVersion,
  })
  .meta({ id: "YarnCluster" });

export const metrics = z.object({
  ...fields(number, "appsSubmitted", "appsCompleted", "appsPending", "appsRunning", "appsFailed", "appsKilled"),
  ...fields(number, "totalMB", "allocatedMB", "pendingMB", "reservedMB", "availableMB", "utilizedMB"),
  ...fields(number, "totalVirtualCores", "allocatedVirtualCores", "pendingVirtualCores", "reservedVirtualCores"),
  ...fields(
    number,
    "availableVirtualCores",
    "utilizedVirtualCores",
    "utilizedMBPercent",
    "utilizedVirtualCoresPercent",
  ),
  ...fields(number, "containersAllocated", "containersReserved", "containersPending", "containerAssignedPerSecond"),
  ...fields(number, "totalNodes", "activeNodes", "lostNodes", "unhealthyNodes", "rebootedNodes", "shutdownNodes"),
  ...fields(number, "decommissioningNodes", "decommissionedNodes"),
  ...fields(number, "rmEventQueueSize", "schedulerEventQueueSize", "rmSchedulerBusyPercent"),
  totalUsedResourcesAcrossPartition: resources,
  totalClusterResourcesAcrossPartition: resources,
  totalReservedResourcesAcrossPartition: resources,
  totalAllocatedContainersAcrossPartition: number,
  crossPartitionMetricsAvailable: boolean,
});
