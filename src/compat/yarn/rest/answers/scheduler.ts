import { z } from "zod";
import { boolean, empty, fields, listOf, number, resources, text, usageByPartition } from "./common.ts";

const shares = {
  queueCapacityVectorInfo: z.object({
    configuredCapacityVector: text,
    capacityVectorEntries: z.array(z.object({ resourceName: text, resourceValue: text })),
  }),
  ...fields(number, "capacity", "usedCapacity", "maxCapacity", "weight", "normalizedWeight", "maxAMLimitPercentage"),
  ...fields(number, "absoluteCapacity", "absoluteUsedCapacity", "absoluteMaxCapacity"),
  ...fields(resources, "configuredMinResource", "configuredMaxResource"),
};

const sharesOfPartition = z.object({
  partitionName: text,
  ...shares,
  ...fields(resources, "effectiveMinResource", "effectiveMaxResource"),
});

const user = z.object({
  username: text,
  ...fields(resources, "resourcesUsed", "AMResourceUsed", "userResourceLimit"),
  ...fields(number, "numPendingApplications", "numActiveApplications", "userWeight"),
  resources: usageByPartition,
  isActive: boolean,
});

const onlyInLeaves = z.object({
  ...fields(number, "numPendingApplications", "numActiveApplications", "numContainers", "defaultPriority"),
  ...fields(number, "maxApplications", "maxApplicationsPerUser", "userLimit", "userLimitFactor"),
  ...fields(number, "configuredMaxAMResourceLimit", "maxApplicationLifetime", "defaultApplicationLifetime"),
  ...fields(resources, "AMResourceLimit", "usedAMResource", "userAMResourceLimit"),
  ...fields(boolean, "preemptionDisabled", "intraQueuePreemptionDisabled", "isAutoCreatedLeafQueue"),
  defaultNodeLabelExpression: text,
  users: z.object({ user: listOf(user) }),
});

const ownFields = z.object({
  type: text.optional(),
  ...fields(text, "queuePath", "queueName", "queueType", "state", "mode", "orderingPolicyInfo"),
  ...shares,
  ...fields(number, "numApplications", "allocatedContainers", "reservedContainers", "pendingContainers"),
  ...fields(number, "maxParallelApps", "queuePriority"),
  ...fields(resources, "resourcesUsed", "minEffectiveCapacity", "maxEffectiveCapacity", "maximumAllocation"),
  capacities: z.object({ queueCapacitiesByPartition: z.array(sharesOfPartition) }),
  resources: usageByPartition,
  nodeLabels: listOf(text),
  queueAcls: z.object({ queueAcl: z.array(z.object({ accessType: text, accessControlList: text })) }),
  ...fields(boolean, "isAbsoluteResource", "hideReservationQueues", "autoCreateChildQueueEnabled"),
  ...fields(text, "creationMethod", "autoCreationEligibility"),
  ...fields(empty, "leafQueueTemplate", "autoQueueTemplateProperties"),
  ...fields(empty, "autoQueueParentTemplateProperties", "autoQueueLeafTemplateProperties"),
  ...onlyInLeaves.partial().shape,
});

/** A recursive type cannot be inferred from its schema. */
export type QueueInfo = z.infer<typeof ownFields> & { queues?: { queue?: QueueInfo[] } };

/** Made anew for each use, so that the recursion is entered through `queue`, which has a name to refer to. */
function children() {
  return z.object({ queue: listOf(z.lazy(() => queue)) }).optional();
}

const queue: z.ZodType<QueueInfo> = ownFields.extend({ queues: children() }).meta({ id: "YarnQueue" });

const health = z.object({
  lastrun: number,
  operationsInfo: z.array(z.object(fields(text, "operation", "nodeId", "containerId", "queue"))),
  lastRunDetails: z.array(z.object({ operation: text, count: number, resources })),
});

export const scheduler = z.object({ schedulerInfo: ownFields.extend({ queues: children(), health }) });

export const configuration = z.object({ property: z.array(z.object({ name: text, value: text })) });
