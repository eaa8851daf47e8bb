import type { ClusterAccess } from "../../../gateway/cluster/cluster-access.ts";
import { addResources, type Resources } from "../../../model/resources.ts";
import { nodeState, type YarnNodeState } from "../translation/states.ts";
import { percentOf, resourceInfo } from "./values.ts";

export async function clusterMetrics(cluster: ClusterAccess): Promise<object> {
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
  const amounts = {
    total,
    allocated: used,
    pending,
    reserved,
    available: addResources({ ...total }, used, -1),
    utilized: busy,
  };
  const byResource = Object.entries(amounts).flatMap(([name, { memory = 0, vcores = 0 }]) => [
    [`${name}MB`, Math.round(memory)],
    [`${name}VirtualCores`, Math.round(vcores)],
  ]);
  return {
    appsSubmitted: jobs?.submitted ?? 0,
    appsCompleted: jobs?.succeeded ?? 0,
    appsPending: jobs?.pendingJobs ?? 0,
    appsRunning: jobs?.runningJobs ?? 0,
    appsFailed: jobs?.failed ?? 0,
    appsKilled: jobs?.cancelled ?? 0,
    ...Object.fromEntries(byResource),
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
