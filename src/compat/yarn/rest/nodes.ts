import { z } from "zod";
import type { ClusterAccess } from "../../../gateway/cluster/cluster-access.ts";
import type { Route } from "../../../gateway/plugins/route.ts";
import { DEFAULT_RACK } from "../../../model/constraints.ts";
import type { Principal } from "../../../model/job.ts";
import { LABEL_PATTERN, type NodePatch } from "../../../model/node-settings.ts";
import { isExclusive } from "../../../model/queue-config.ts";
import { addResources, type Resources } from "../../../model/resources.ts";
import type { NodeView } from "../../../protocol/nodes.ts";
import { fromResource } from "../translation/resources.ts";
import { nodeAddress, nodeIdText, nodeState } from "../translation/states.ts";
import { resources } from "./answers/common.ts";
import * as answers from "./answers/nodes.ts";
import { YARN_VERSION } from "./cluster.ts";
import { findNode, Names } from "./lookup.ts";
import { CLUSTER, integer, list, optional, reading, resource } from "./resource.ts";
import { percentOf, resourceInfo, resourceSchema, some, words, wordsOf } from "./values.ts";

const STATES = ["NEW", "RUNNING", "UNHEALTHY", "DECOMMISSIONED", "LOST", "REBOOTED", "DECOMMISSIONING", "SHUTDOWN"];
const NODE = `${CLUSTER}/nodes/:node`;
const nodeParams = z.object({ node: z.string() });
const oneLabel = words.pipe(
  z.array(z.string().regex(LABEL_PATTERN, "it is not a label")).max(1, "a node has one label at most"),
);

function nodeInfo(names: Names, node: NodeView) {
  const { used, capacity, opportunistic, measured: { memoryMiB = 0, cpus = 0 } = {} } = node;
  const free = addResources({ ...capacity }, used, -1);
  const attributes = Object.entries(node.attributes).map(([name, value]) => ({
    prefix: "rm.yarn.io",
    name,
    type: "STRING",
    value,
  }));
  return {
    rack: node.rack ?? DEFAULT_RACK,
    state: nodeState(node),
    id: nodeIdText(node),
    nodeHostName: nodeAddress(node).host,
    nodeHTTPAddress: names.nodeHttpAddress(node.name),
    lastHealthUpdate: node.heardAt ?? 0,
    version: YARN_VERSION,
    healthReport: node.reason ?? "",
    numContainers: node.containers,
    usedMemoryMB: used.memory ?? 0,
    availMemoryMB: free.memory ?? 0,
    usedVirtualCores: used.vcores ?? 0,
    availableVirtualCores: free.vcores ?? 0,
    memUtilization: percentOf({ memory: memoryMiB }, capacity),
    cpuUtilization: percentOf({ vcores: cpus }, capacity),
    numRunningOpportContainers: opportunistic.running,
    usedMemoryOpportGB: 0,
    usedVirtualCoresOpport: 0,
    allocationTags: {},
    numQueuedContainers: opportunistic.queued,
    nodeLabels: node.partition ? [node.partition] : undefined,
    resourceUtilization: {
      nodePhysicalMemoryMB: Math.round(memoryMiB),
      nodeVirtualMemoryMB: 0,
      nodeCPUUsage: cpus,
      aggregatedContainersPhysicalMemoryMB: Math.round(memoryMiB),
      aggregatedContainersVirtualMemoryMB: 0,
      containersCPUUsage: cpus,
    },
    usedResource: resourceInfo(used),
    availableResource: resourceInfo(free),
    nodeAttributesInfo: { nodeAttributeInfo: some(attributes) },
    totalResource: resourceInfo(capacity),
  };
}

/** The labels that the queue file names, and those that nodes bear. */
async function labelsOf(cluster: ClusterAccess) {
  const [{ config }, nodes] = await Promise.all([cluster.caller.ask("control", "queues.config", {}), cluster.nodes()]);
  const names = new Set(
    [...Object.keys(config.partitions), ...nodes.map(({ partition }) => partition)].filter(Boolean),
  );
  return [...names].sort().map((name) => {
    const members = nodes.filter(({ partition }) => partition === name);
    const free = members.reduce<Resources>(
      (sum, node) => addResources(addResources(sum, node.capacity), node.used, -1),
      {},
    );
    const partitionInfo = { resourceAvailable: resourceInfo(free) };
    return {
      members,
      info: { name, exclusivity: String(isExclusive(config, name)), partitionInfo, activeNMs: members.length },
    };
  });
}

async function configure(
  { cluster, principal }: { cluster: ClusterAccess; principal: Principal },
  { name }: NodeView,
  patch: NodePatch,
): Promise<undefined> {
  await cluster.caller.ask(cluster.layout.nodeShard(name), "nodes.configure", {
    scope: "node",
    name,
    patch,
    by: principal.user,
  });
}

export const nodeResources: Route[] = [
  reading({
    path: `${CLUSTER}/nodes`,
    summary: "YARN: the nodes",
    query: z.object({ states: wordsOf(STATES) }),
    root: "nodes",
    answer: answers.nodes,
    async handle({ cluster, query: { states }, request }) {
      const nodes = (await cluster.nodes()).filter((node) => states.length === 0 || states.includes(nodeState(node)));
      const names = new Names(cluster.layout.record.createdAt, request, nodes);
      return { node: some(nodes.map((node) => nodeInfo(names, node))) };
    },
  }),
  reading({
    path: NODE,
    summary: "YARN: a node",
    params: nodeParams,
    root: "node",
    answer: answers.node,
    handle: async (input) => nodeInfo(await Names.of(input), await findNode(input.cluster, input.params.node)),
  }),
  resource({
    method: "POST",
    path: `${NODE}/resource`,
    summary: "YARN: resize a node. With an overCommitTimeout of 0 or more, what no longer fits is stopped",
    access: "administrator",
    params: nodeParams,
    body: z.object({
      resource: resourceSchema.refine((size) => size.memory && size.vcores, "give memory and vCores"),
      overCommitTimeout: optional(integer),
    }),
    root: "resourceInfo",
    answer: resources,
    async handle(input) {
      const capacity = fromResource(input.body.resource);
      await configure(input, await findNode(input.cluster, input.params.node), {
        capacity,
        evict: (input.body.overCommitTimeout ?? -1) >= 0,
      });
      return resourceInfo(capacity);
    },
  }),
  reading({
    path: `${CLUSTER}/get-node-labels`,
    summary: "YARN: the labels",
    root: "nodeLabelsInfo",
    bare: true,
    answer: answers.labels,
    handle: async ({ cluster }) => ({ nodeLabelInfo: some((await labelsOf(cluster)).map(({ info }) => info)) }),
  }),
  reading({
    path: `${NODE}/get-labels`,
    summary: "YARN: a node's label",
    params: nodeParams,
    root: "nodeLabelsInfo",
    bare: true,
    answer: answers.labelOfNode,
    async handle({ cluster, params }) {
      const { partition } = await findNode(cluster, params.node);
      return { nodeLabelInfo: (await labelsOf(cluster)).find(({ info }) => info.name === partition)?.info };
    },
  }),
  reading({
    path: `${CLUSTER}/get-node-to-labels`,
    summary: "YARN: each labelled node's label",
    root: "nodeToLabelsInfo",
    bare: true,
    answer: answers.labelsByNode,
    async handle({ cluster }) {
      const entry = (await labelsOf(cluster)).flatMap(({ members, info }) =>
        members.map((node) => ({ key: nodeIdText(node), value: { nodeLabelInfo: info } })),
      );
      return { nodeToLabels: entry.length > 0 ? { entry } : null };
    },
  }),
  reading({
    path: `${CLUSTER}/label-mappings`,
    summary: "YARN: each label's nodes",
    query: z.object({ labels: words }),
    root: "labelsToNodesInfo",
    bare: true,
    answer: answers.nodesByLabel,
    async handle({ cluster, query: { labels } }) {
      const entry = (await labelsOf(cluster))
        .filter(({ members, info }) => members.length > 0 && (labels.length === 0 || labels.includes(info.name)))
        .map(({ members, info }) => ({
          key: info,
          value: { nodes: members.map(nodeIdText), partitionInfo: info.partitionInfo },
        }));
      return { labelsToNodes: entry.length > 0 ? { entry } : null };
    },
  }),
  resource({
    method: "POST",
    path: `${NODE}/replace-labels`,
    summary: "YARN: set or clear a node's label",
    access: "administrator",
    params: nodeParams,
    query: z.object({ labels: oneLabel }),
    root: "nodeLabelsInfo",
    handle: async (input) =>
      configure(input, await findNode(input.cluster, input.params.node), { partition: input.query.labels[0] ?? "" }),
  }),
  resource({
    method: "POST",
    path: `${CLUSTER}/replace-node-to-labels`,
    summary: "YARN: set or clear the labels of several nodes",
    access: "administrator",
    body: z.object({ nodeToLabels: list(z.object({ nodeId: z.string(), labels: oneLabel })) }),
    root: "nodeToLabelsInfo",
    async handle(input) {
      const changes = [];
      for (const { nodeId, labels } of input.body.nodeToLabels)
        changes.push({ node: await findNode(input.cluster, nodeId), partition: labels[0] ?? "" });
      await Promise.all(changes.map(({ node, partition }) => configure(input, node, { partition })));
      return undefined;
    },
  }),
];
