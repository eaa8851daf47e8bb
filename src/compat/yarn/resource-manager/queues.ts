// The client protocol's methods about queues.
import { admits } from "../../../formats/queue-file/acl.ts";
import { isFinished } from "../../../model/job.ts";
import { childrenByParent, leafName, parentPath, type QueueSpec } from "../../../model/queue-config.ts";
import type { Resources } from "../../../model/resources.ts";
import type { JobView } from "../../../protocol/jobs.ts";
import type { QueueUsage } from "../../../protocol/scheduler.ts";
import { type Methods, method } from "../rpc/methods.ts";
import { CLIENT, type QueueInfo } from "../schemas/client.ts";
import { MOST_APPLICATIONS } from "../translation/search.ts";
import type { UserContext } from "./context.ts";
import { applicationReport } from "./reports.ts";

interface Snapshot {
  preempts: boolean;
  usage: Map<string, QueueUsage>;
  jobs: JobView[];
}

export const QUEUE_QUERIES: Methods<UserContext> = {
  getQueueInfo: method(
    CLIENT.getQueueInfo,
    async ({ name = "", withApplications, withChildren, recursive }, context) => {
      const { cluster, clusterCache } = context;
      const [config, { queues }] = await Promise.all([
        clusterCache.config(true),
        cluster.caller.ask("scheduler", "scheduler.queues", {}),
      ]);
      const namesakes = config.queues.filter(({ path }) => path === name || leafName(path) === name);
      const [spec] = namesakes;
      if (!spec || namesakes.length > 1) return {};
      const lists = (["pending", "running"] as const).map((state) =>
        cluster.jobs({ queue: spec.path, state }, MOST_APPLICATIONS),
      );
      const jobs = (await Promise.all(lists)).flat().filter(({ state }) => !isFinished(state));
      const snapshot = {
        preempts: config.preemption.policy !== "off",
        jobs,
        usage: new Map(queues.map((queue) => [queue.path, queue])),
      };
      const children = childrenByParent(config.queues);
      const describe = (queue: QueueSpec, levels: number): QueueInfo => ({
        ...queueInfo(queue, snapshot),
        children: levels > 0 ? children.get(queue.path)?.map((child) => describe(child, levels - 1)) : undefined,
      });
      const applications = withApplications ? jobs.map((job) => applicationReport(context, job)) : undefined;
      return { queue: { ...describe(spec, withChildren ? (recursive ? Infinity : 1) : 0), applications } };
    },
  ),
  getQueueUserAcls: method(CLIENT.getQueueUserAcls, async (_, { clusterCache, by }) => {
    const { queues, aclsEnabled } = await clusterCache.config();
    const [administered, open] = [new Set<string | undefined>(), new Set<string | undefined>()];
    for (const { path, administerAcl, submitAcl } of queues) {
      const isFree = !aclsEnabled || by.role === "administrator";
      if (isFree || administered.has(parentPath(path)) || admits(administerAcl, by.user, by.groups))
        administered.add(path);
      if (administered.has(path) || open.has(parentPath(path)) || admits(submitAcl, by.user, by.groups)) open.add(path);
    }
    const rightsIn = (path: string) =>
      (["submit", "administer"] as const).filter((right) => (right === "submit" ? open : administered).has(path));
    return { queues: queues.map(({ path }) => ({ name: path, rights: rightsIn(path) })) };
  }),
};

/** YARN states a queue's shares as fractions of its parent's, by memory. */
function queueInfo(spec: QueueSpec, { preempts, usage, jobs }: Snapshot): QueueInfo {
  const { path, capacity, maximum } = spec;
  const [own, parent] = [usage.get(path), usage.get(parentPath(path) ?? path)];
  const ratio = (part?: Resources, whole?: Resources): number =>
    whole?.memory ? (part?.memory ?? 0) / whole.memory : 0;
  const written = (portions: QueueSpec["capacity"]): number | undefined => {
    const portion = portions.memory ?? portions["*"];
    return portion && "percent" in portion ? portion.percent / 100 : undefined;
  };
  const inside = jobs.filter(({ queue }) => queue === path || queue.startsWith(`${path}.`));
  const running = inside.filter(({ state }) => state === "running").length;
  const share = capacity["*"];
  const { used = {}, pending = {}, guaranteed = {} } = own ?? {};
  const available = (name: string): number => Math.max(0, (guaranteed[name] ?? 0) - (used[name] ?? 0));
  return {
    name: leafName(path),
    path,
    state: spec.state === "running" ? "RUNNING" : inside.length > 0 ? "DRAINING" : "STOPPED",
    capacity: written(capacity) ?? ratio(guaranteed, parent?.guaranteed),
    maximumCapacity: written(maximum) ?? ratio(own?.maximum, parent?.maximum),
    currentCapacity: ratio(used, guaranteed),
    weight: share && "weight" in share ? share.weight : -1,
    labels: spec.labels,
    defaultLabel: spec.defaultLabel,
    preemptionDisabled: spec.preemptionDisabled || !preempts,
    maxParallelApplications: spec.maxParallelApplications ?? 2 ** 31 - 1,
    schedulerType: "CapacityScheduler",
    statistics: {
      submitted: inside.length,
      running,
      pending: inside.length - running,
      allocatedContainers: own?.containers,
      allocatedMemory: used.memory,
      pendingMemory: pending.memory,
      availableMemory: available("memory"),
      allocatedVcores: used.vcores,
      pendingVcores: pending.vcores,
      availableVcores: available("vcores"),
    },
  };
}
