// The queues as YARN's CapacityScheduler shows them.
import type { ClusterAccess } from "../../../gateway/cluster/cluster-access.ts";
import {
  type Capacity,
  childrenByParent,
  leafName,
  parentPath,
  type QueueConfig,
  type QueueSpec,
  queueSpec,
  shareIn,
} from "../../../model/queue-config.ts";
import type { Resources } from "../../../model/resources.ts";
import type { JobView } from "../../../protocol/jobs.ts";
import type { PartitionUsage, QueueUsage, Usage, UserUsage } from "../../../protocol/scheduler.ts";
import { writeAcl } from "../encoding/acl.ts";
import { ClusterCache } from "../translation/cluster-cache.ts";
import { yarnResourceName } from "../translation/resources.ts";
import { findApplications } from "../translation/search.ts";
import type { QueueInfo } from "./answers/scheduler.ts";
import { LARGEST_INT, percentOf, resourceInfo, some } from "./values.ts";

const NO_USAGE: Pick<PartitionUsage, "guaranteed" | "maximum" | "used"> = { guaranteed: {}, maximum: {}, used: {} };
const NOT_KEPT = { nodeId: "N/A", containerId: "N/A", queue: "N/A" };
/** Heddle keeps no record of its last pass. */
const HEALTH = {
  lastrun: 0,
  operationsInfo: ["allocation", "release", "preemption", "reservation"].map((name) => ({
    operation: `last-${name}`,
    ...NOT_KEPT,
  })),
  lastRunDetails: ["releases", "allocations", "reservations"].map((operation) => ({
    operation,
    count: 0,
    resources: resourceInfo(),
  })),
};

export async function schedulerInfo(cluster: ClusterAccess) {
  const clusterCache = new ClusterCache(cluster);
  const [config, largest, { queues }, jobs] = await Promise.all([
    clusterCache.config(),
    clusterCache.largestContainer(),
    cluster.caller.ask("scheduler", "scheduler.queues", {}),
    findApplications(cluster, { states: ["ACCEPTED", "RUNNING"] }),
  ]);
  return {
    ...new QueueSnapshot(config, largest, queues, jobs).describe("root"),
    health: HEALTH,
  };
}

class QueueSnapshot {
  private readonly config: QueueConfig;
  private readonly largest: Resources;
  private readonly usage: Map<string, QueueUsage>;
  private readonly specs: Map<string, QueueSpec>;
  private readonly children: Map<string, QueueSpec[]>;
  /** By queue, including its descendants. */
  private readonly jobs = new Map<string, JobView[]>();

  constructor(config: QueueConfig, largest: Resources, queues: QueueUsage[], jobs: JobView[]) {
    this.config = config;
    this.largest = largest;
    this.usage = new Map(queues.map((queue) => [queue.path, queue]));
    this.specs = new Map(config.queues.map((spec) => [spec.path, spec]));
    const parents = new Set(queues.map(({ path }) => parentPath(path)));
    for (const { path } of queues) {
      this.jobs.set(path, []);
      if (this.specs.has(path)) continue;
      const templates = this.specs.get(parentPath(path) ?? "")?.autoCreate;
      this.specs.set(path, {
        ...queueSpec(path, parents.has(path) ? templates?.parent : templates?.leaf),
        created: true,
      });
    }
    this.children = childrenByParent([...this.specs.values()].filter(({ path }) => this.usage.has(path)));
    for (const job of jobs) {
      for (let path: string | undefined = job.queue; path; path = parentPath(path)) this.jobs.get(path)?.push(job);
    }
  }

  describe(path: string): QueueInfo {
    const spec = this.specs.get(path) ?? queueSpec(path);
    const usage = this.usage.get(path);
    const children = this.children.get(path) ?? [];
    const isLeaf = children.length === 0 && !spec.autoCreate && path !== "root";
    const jobs = this.jobs.get(path) ?? [];
    const partitions = some(usage?.partitions.map(({ partition }) => partition) ?? []) ?? [""];
    const { effectiveMinResource, effectiveMaxResource, ...shares } = this.shares(spec, "");
    return {
      type: path === "root" ? "capacityScheduler" : isLeaf ? "capacitySchedulerLeafQueueInfo" : undefined,
      queuePath: path,
      queueName: leafName(path),
      ...shares,
      state: spec.state === "running" ? "RUNNING" : jobs.length > 0 ? "DRAINING" : "STOPPED",
      numApplications: jobs.length,
      resourcesUsed: resourceInfo(usage?.used),
      allocatedContainers: usage?.containers ?? 0,
      reservedContainers: 0,
      pendingContainers: usage?.pendingContainers ?? 0,
      capacities: {
        queueCapacitiesByPartition: partitions.map((partitionName) => ({
          partitionName,
          ...this.shares(spec, partitionName),
        })),
      },
      resources: { resourceUsagesByPartition: usage?.partitions.map((one) => usageInfo(one, one.masterLimit)) },
      minEffectiveCapacity: effectiveMinResource,
      maxEffectiveCapacity: effectiveMaxResource,
      maximumAllocation: resourceInfo({ ...this.largest, ...spec.maximumAllocation }),
      ...settingsInfo(spec, isLeaf),
      ...(isLeaf
        ? this.leafInfo(spec, jobs)
        : { queues: { queue: some(children.map((child) => this.describe(child.path))) } }),
    };
  }

  private shares(spec: QueueSpec, partition: string) {
    const at = (path: string) =>
      this.usage.get(path)?.partitions.find((one) => one.partition === partition) ?? NO_USAGE;
    const [own, parent, root] = [at(spec.path), at(parentPath(spec.path) ?? "root"), at("root")];
    const { capacity, maximum, maxMasterShare } = shareIn(spec, partition);
    const percent = (part: Resources, whole: Resources): number => percentOf(part, whole, this.config.calculator);
    const [written, most] = [memoryPortion(capacity), memoryPortion(maximum)];
    const ofParent = percent(own.guaranteed, parent.guaranteed);
    return {
      queueCapacityVectorInfo: vectorInfo(capacity),
      capacity: written && "percent" in written ? written.percent : ofParent,
      usedCapacity: percent(own.used, own.guaranteed),
      maxCapacity: most && "percent" in most ? most.percent : percent(own.maximum, parent.maximum),
      absoluteCapacity: percent(own.guaranteed, root.guaranteed),
      absoluteUsedCapacity: percent(own.used, root.guaranteed),
      absoluteMaxCapacity: percent(own.maximum, root.guaranteed),
      maxAMLimitPercentage: 100 * maxMasterShare,
      weight: written && "weight" in written ? written.weight : -1,
      normalizedWeight: written && "weight" in written ? ofParent / 100 : 0,
      configuredMinResource: resourceInfo(amountsIn(capacity)),
      configuredMaxResource: resourceInfo(amountsIn(maximum)),
      effectiveMinResource: resourceInfo(own.guaranteed),
      effectiveMaxResource: resourceInfo(own.maximum),
    };
  }

  private leafInfo(spec: QueueSpec, jobs: JobView[]) {
    const { users = [], partitions = [], masters, containers = 0 } = this.usage.get(spec.path) ?? {};
    const masterLimit = partitions.find(({ partition }) => partition === "")?.masterLimit;
    const clusterLimit = this.config.maxApplications;
    const maxApplications =
      spec.maxApplications ??
      (clusterLimit === undefined
        ? LARGEST_INT
        : Math.floor((clusterLimit * this.shares(spec, "").absoluteCapacity) / 100));
    const user = [...new Set(jobs.map((job) => job.user))].map((name) =>
      userInfo(
        name,
        users.filter((one) => one.user === name),
        jobs.filter((job) => job.user === name),
        masterLimit,
      ),
    );
    const seconds = (ms: number | undefined): number => (ms === undefined ? -1 : Math.round(ms / 1000));
    return {
      ...applicationCounts(jobs),
      numContainers: containers,
      maxApplications,
      maxApplicationsPerUser: Math.min(
        maxApplications,
        Math.floor((maxApplications * spec.minimumUserLimitPercent * (spec.userLimitFactor ?? 100)) / 100),
      ),
      userLimit: spec.minimumUserLimitPercent,
      userLimitFactor: spec.userLimitFactor ?? -1,
      users: { user: some(user) },
      configuredMaxAMResourceLimit: spec.maxMasterShare,
      AMResourceLimit: resourceInfo(masterLimit),
      usedAMResource: resourceInfo(masters),
      userAMResourceLimit: resourceInfo(masterLimit),
      preemptionDisabled: spec.preemptionDisabled || this.config.preemption.policy === "off",
      intraQueuePreemptionDisabled: spec.intraQueuePreemptionDisabled || !this.config.preemption.intraQueue.enabled,
      defaultNodeLabelExpression: spec.defaultLabel,
      defaultPriority: spec.defaultPriority,
      isAutoCreatedLeafQueue: spec.created === true,
      maxApplicationLifetime: seconds(spec.maxLifetimeMs),
      defaultApplicationLifetime: seconds(spec.defaultLifetimeMs),
    };
  }
}

function settingsInfo(spec: QueueSpec, isLeaf: boolean) {
  const portion = memoryPortion(spec.capacity) ?? { percent: 0 };
  const creation = spec.autoCreate?.kind;
  const acls = {
    ADMINISTER_QUEUE: writeAcl(spec.administerAcl),
    APPLICATION_MAX_PRIORITY: "*",
    SUBMIT_APP: writeAcl(spec.submitAcl),
  };
  return {
    maxParallelApps: spec.maxParallelApplications ?? LARGEST_INT,
    isAbsoluteResource: "amount" in portion,
    mode: "amount" in portion ? "absolute" : "weight" in portion ? "weight" : "percentage",
    hideReservationQueues: false,
    nodeLabels: some(spec.labels),
    queueAcls: {
      queueAcl: Object.entries(acls).map(([accessType, accessControlList]) => ({ accessType, accessControlList })),
    },
    queuePriority: spec.priority,
    orderingPolicyInfo: isLeaf
      ? spec.ordering
      : spec.childOrdering === "priority"
        ? "priority-utilization"
        : "utilization",
    queueType: isLeaf ? "leaf" : "parent",
    creationMethod: spec.created ? "dynamicFlexible" : "static",
    autoCreateChildQueueEnabled: creation === "fixed",
    autoCreationEligibility: creation === "fixed" ? "legacy" : (creation ?? "off"),
    leafQueueTemplate: {},
    autoQueueTemplateProperties: {},
    autoQueueParentTemplateProperties: {},
    autoQueueLeafTemplateProperties: {},
  };
}

function memoryPortion(capacity: Capacity) {
  return capacity.memory ?? capacity["*"];
}

function amountsIn(capacity: Capacity): Resources {
  return Object.fromEntries(
    Object.entries(capacity).flatMap(([name, portion]) =>
      "amount" in portion && name !== "*" ? [[name, portion.amount]] : [],
    ),
  );
}

function vectorInfo({ "*": rest = { percent: 0 }, ...named }: Capacity) {
  const decimal = (value: number): string => (Number.isInteger(value) ? value.toFixed(1) : String(value));
  const capacityVectorEntries = Object.entries({ memory: rest, vcores: rest, ...named }).map(([name, portion]) => ({
    resourceName: yarnResourceName(name),
    resourceValue:
      "percent" in portion
        ? `${decimal(portion.percent)}%`
        : "weight" in portion
          ? `${decimal(portion.weight)}w`
          : decimal(portion.amount),
  }));
  const written = capacityVectorEntries.map(({ resourceName, resourceValue }) => `${resourceName}=${resourceValue}`);
  return { configuredCapacityVector: `[${written}]`, capacityVectorEntries };
}

function usageInfo(
  { partition, used, reserved, pending, masters }: Usage & { partition: string },
  masterLimit?: Resources,
) {
  return {
    partitionName: partition,
    used: resourceInfo(used),
    reserved: resourceInfo(reserved),
    pending: resourceInfo(pending),
    amUsed: resourceInfo(masters),
    amLimit: resourceInfo(masterLimit),
    userAmLimit: resourceInfo(masterLimit),
  };
}

function applicationCounts(jobs: JobView[]) {
  const numPendingApplications = jobs.filter(({ state }) => state === "pending").length;
  return { numPendingApplications, numActiveApplications: jobs.length - numPendingApplications };
}

function userInfo(username: string, partitions: UserUsage[], jobs: JobView[], masterLimit?: Resources) {
  const usual = partitions.find(({ partition }) => partition === "");
  return {
    username,
    resourcesUsed: resourceInfo(usual?.used),
    ...applicationCounts(jobs),
    AMResourceUsed: resourceInfo(usual?.masters),
    userResourceLimit: resourceInfo(usual?.limit),
    resources: { resourceUsagesByPartition: some(partitions.map((one) => usageInfo(one, masterLimit))) },
    userWeight: usual?.weight ?? 1,
    isActive: partitions.some(({ pendingContainers }) => pendingContainers > 0),
  };
}
