import type { ClusterAccess } from "../../../gateway/cluster/cluster-access.ts";
import { addResources, type Resources } from "../../../model/resources.ts";
import { nodeState, type YarnNodeState } from "../translation/states.ts";
import { percentOf, resourceInfo } from "./values.ts";

function amounts<Name extends string>(name: Name, { memory = 0, vcores = 0 }: Resources) {
  const fields = { [`${name}MB`]: Math.round(memory), [`${name}VirtualCores`]: Math.round(vcores) };
  return fields as Record<`${Name}MB` | `${Name}VirtualCores`, number>;
}

export async function clusterMetrics(cluster: ClusterAccess) {
  const [counts, nodes, { total, queues }] = await Promise.all([
    cluster.caller.ask("control", "queues.list", {}),
    cluster.nodes(),
    cluster.caller.ask("scheduler", "scheduler.queues", {}),
  ]);
  const { used = {}, pending = {}, reserved = {}, containers = 0, pendingContainers = 0 } = queues[0] ?? {};
  const [jobs] = counts.queues;
  const nodesIn = (state: YarnNodeState): number => nodes.filter((node) => nodeState(node) === state).length;
  const busy: Resources = {};
  for (const { measured } of nodes)
    addResources(busy, { memory: measured?.memoryMiB ?? 0, vcores: measured?.cpus ?? 0 });
  return {
    appsSubmitted: jobs?.submitted ?? 0,
    appsCompleted: jobs?.succeeded ?? 0,
    appsPending: jobs?.pendingJobs ?? 0,
    appsRunning: jobs?.runningJobs ?? 0,
    appsFailed: jobs?.failed ?? 0,
    appsKilled: jobs?.cancelled ?? 0,
    ...amounts("total", total),
    ...amounts("allocated", used),
    ...amounts("pending", pending),
    ...amounts("reserved", reserved),
    ...amounts("available", addResources({ ...total }, used, -1)),
    ...amounts("utilized", busy),
    containersAllocated: containers,
    containersReserved: 0,
    containersPending: pendingContainers,
    utilizedMBPercent: Math.floor(percentOf(busy, { memory: total.memory ?? 0 })),
    utilizedVirtualCoresPercent: Math.floor(percentOf(busy, { vcores: total.vcores ?? 0 })),
    totalNodes: nodes.length,
    activeNodes: nodesIn("RUNNING"),
    lostNodes: nodesIn("LOST"),
    unhealthyNodes: nodesIn("UNHEALTHY"),
    decommissioningNodes: nodesIn("DECOMMISSIONING"),
    decommissionedNodes: nodesIn("DECOMMISSIONED"),
    totalUsedResourcesAcrossPartition: resourceInfo(used),
    totalClusterResourcesAcrossPartition: resourceInfo(total),
    totalReservedResourcesAcrossPartition: resourceInfo(reserved),
    totalAllocatedContainersAcrossPartition: containers,
    crossPartitionMetricsAvailable: true,
    // These describe parts of YARN that Heddle does not have.
    rebootedNodes: 0,
    shutdownNodes: 0,
    rmEventQueueSize: 0,
    schedulerEventQueueSize: 0,
    rmSchedulerBusyPercent: -1,
    containerAssignedPerSecond: 0,
  };
}
