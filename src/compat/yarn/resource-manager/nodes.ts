// The client protocol's methods about nodes, their labels and their attributes.
import { isExclusive } from "../../../model/queue-config.ts";
import type { NodeView } from "../../../protocol/nodes.ts";
import { type Methods, method } from "../rpc/methods.ts";
import { CLIENT } from "../schemas/client.ts";
import { attributeKey, attributeName } from "../translation/attributes.ts";
import { resourceType } from "../translation/resources.ts";
import { nodeAddress, nodeState, type YarnNodeState } from "../translation/states.ts";
import type { Context } from "./context.ts";
import { nodeAttributes, nodeReport } from "./reports.ts";

const distinct = (names: string[]): string[] => [...new Set(names)].filter((name) => name !== "");
const attributeNames = (nodes: NodeView[]): string[] => distinct(nodes.flatMap((node) => Object.keys(node.attributes)));

export async function resourceTypes({ clusterCache }: Context) {
  return distinct(["memory", "vcores", ...Object.keys((await clusterCache.nodes()).largest)]).map(resourceType);
}

export const NODE_QUERIES: Methods<Context> = {
  getClusterMetrics: method(CLIENT.getClusterMetrics, async (_, { cluster }) => {
    const states = (await cluster.nodes()).map(nodeState);
    const count = (wanted: YarnNodeState): number => states.filter((state) => state === wanted).length;
    const [active, unhealthy, decommissioning] = [count("RUNNING"), count("UNHEALTHY"), count("DECOMMISSIONING")];
    const gone = { lost: count("LOST"), decommissioned: count("DECOMMISSIONED") };
    return { nodes: { all: active + unhealthy + decommissioning, active, unhealthy, decommissioning, ...gone } };
  }),
  getClusterNodes: method(CLIENT.getClusterNodes, async ({ states }, context) => {
    const nodes = (await context.cluster.nodes()).filter((node) => !states || states.includes(nodeState(node)));
    return { reports: nodes.map((node) => nodeReport(context, node)) };
  }),
  getResourceTypeInfo: method(CLIENT.getResourceTypeInfo, async (_, context) => ({
    types: await resourceTypes(context),
  })),
  getNodeToLabels: method(CLIENT.getNodeToLabels, async (_, { cluster }) => {
    const labelled = (await cluster.nodes()).filter(({ partition }) => partition);
    return { nodes: labelled.map((node) => ({ node: nodeAddress(node), labels: [node.partition] })) };
  }),
  getLabelsToNodes: method(CLIENT.getLabelsToNodes, async ({ labels }, { cluster }) => {
    const nodes = await cluster.nodes();
    const nodesOf = (label: string) => nodes.filter(({ partition }) => partition === label).map(nodeAddress);
    return {
      labels: distinct(labels ?? nodes.map(({ partition }) => partition)).map((label) => ({
        label,
        nodes: nodesOf(label),
      })),
    };
  }),
  getClusterNodeLabels: method(CLIENT.getClusterNodeLabels, async (_, { cluster, clusterCache }) => {
    const [config, nodes] = await Promise.all([clusterCache.config(), cluster.nodes()]);
    const names = distinct([...Object.keys(config.partitions), ...nodes.map(({ partition }) => partition)]);
    return { labels: names.map((name) => ({ name, exclusive: isExclusive(config, name) })) };
  }),
  getClusterNodeAttributes: method(CLIENT.getClusterNodeAttributes, async (_, { cluster }) => {
    const all = (await cluster.nodes()).flatMap(nodeAttributes);
    return { attributes: [...new Map(all.map(({ key = {}, type }) => [attributeName(key), { key, type }])).values()] };
  }),
  getAttributesToNodes: method(CLIENT.getAttributesToNodes, async ({ keys }, { cluster }) => {
    const nodes = await cluster.nodes();
    const holders = (name: string) =>
      nodes
        .filter((node) => Object.hasOwn(node.attributes, name))
        .map((node) => ({ host: nodeAddress(node).host, value: node.attributes[name] }));
    const names = keys?.map(attributeName) ?? attributeNames(nodes);
    return { attributes: names.map((name) => ({ key: attributeKey(name), nodes: holders(name) })) };
  }),
  getNodesToAttributes: method(CLIENT.getNodesToAttributes, async ({ hosts }, { cluster }) => {
    const all = (await cluster.nodes()).map((node) => ({
      host: nodeAddress(node).host,
      attributes: nodeAttributes(node),
    }));
    return { nodes: all.filter(({ host }) => !hosts || hosts.includes(host)) };
  }),
};
