// What `yarn rmadmin` calls.
import { readFile } from "node:fs/promises";
import { groupsOf } from "../../../gateway/auth/groups.ts";
import { HeddleError, messageOf } from "../../../model/errors.ts";
import { LABEL_PATTERN, type NodePatch } from "../../../model/node-settings.ts";
import type { NodeView } from "../../../protocol/nodes.ts";
import { type Methods, method } from "../rpc/methods.ts";
import { ADMINISTRATION, AVAILABILITY } from "../schemas/administration.ts";
import type { NodeId } from "../schemas/records.ts";
import { fromResource } from "../translation/resources.ts";
import { nodeAddress, nodeIdText } from "../translation/states.ts";
import type { UserContext } from "./context.ts";
import { readHostList } from "./host-list.ts";

/** Marks the drains that `refreshNodes` began, which are the only ones that it takes back. */
const EXCLUDED = "excluded by YARN's lists of hosts";
const GRACEFUL_SECONDS = 3600;

export interface AdministrationContext extends UserContext {
  /** Applies the gateway's queue file again. */
  reloadQueues?: () => Promise<unknown>;
}

export const ADMINISTRATION_QUERIES: Methods<AdministrationContext> = {
  // Gateways have no standby state, so each reports that it is active.
  getServiceStatus: method(AVAILABILITY.getServiceStatus, async () => ({ state: "active" as const, ready: true })),
  monitorHealth: method(AVAILABILITY.monitorHealth, async () => ({})),
  getGroupsForUser: method(ADMINISTRATION.getGroupsForUser, async ({ user = "" }) => ({
    groups: await groupsOf(user),
  })),
  checkForDecommissioningNodes: method(ADMINISTRATION.checkForDecommissioningNodes, async (_, { cluster }) => ({
    nodes: (await cluster.nodes())
      .filter(({ state, drain }) => state === "draining" && drain?.reason === EXCLUDED)
      .map(nodeAddress),
  })),
};

export const ADMINISTRATION_CHANGES: Methods<AdministrationContext> = {
  refreshQueues: method(ADMINISTRATION.refreshQueues, async (_, { reloadQueues, clusterCache }) => {
    if (!reloadQueues) {
      throw new HeddleError(
        "invalid",
        "this gateway has no queue file; start it with --yarn-queues FILE, or use heddle queues apply",
      );
    }
    await reloadQueues();
    await clusterCache.config(true);
    return {};
  }),
  refreshNodes: method(ADMINISTRATION.refreshNodes, async ({ manner, timeoutSeconds }, context) => {
    const { site } = await context.clusterCache.config(true);
    const [included, excluded] = await Promise.all([hostsIn(site, "include"), hostsIn(site, "exclude")]);
    const usual = Number(
      site["yarn.resourcemanager.nodemanager-graceful-decommission-timeout-secs"] ?? GRACEFUL_SECONDS,
    );
    for (const node of await context.cluster.nodes()) {
      const names = [node.name, node.host, nodeIdText(node)];
      const entry = names.find((name) => excluded.has(name));
      const isOut = entry !== undefined || (included.size > 0 && !names.some((name) => included.has(name)));
      const seconds = manner === "graceful" ? (excluded.get(entry ?? "") ?? timeoutSeconds ?? usual) : 0;
      if (isOut)
        await configure(context, node, {
          drain: { reason: EXCLUDED, withinMs: seconds >= 0 ? seconds * 1000 : undefined },
        });
      else if (node.drain?.reason === EXCLUDED) await configure(context, node, { drain: null });
    }
    return {};
  }),
  replaceLabelsOnNodes: method(ADMINISTRATION.replaceLabelsOnNodes, async ({ nodes = [] }, context) => {
    const all = await context.cluster.nodes();
    const changes = nodes.flatMap(({ node, labels: [partition = "", ...more] = [] }) => {
      if (more.length > 0 || !LABEL_PATTERN.test(partition)) {
        throw new HeddleError(
          "invalid",
          `a node takes one label of letters, digits, "_" and "-", not ${[partition, ...more]}`,
        );
      }
      return nodesNamed(all, node).map((one) => [one, { partition }] as const);
    });
    for (const [node, patch] of changes) await configure(context, node, patch);
    return {};
  }),
  updateNodeResource: method(ADMINISTRATION.updateNodeResource, async ({ nodes = [] }, context) => {
    const all = await context.cluster.nodes();
    const changes = nodes.flatMap(({ node, option }) =>
      nodesNamed(all, node).map((one) => [one, { capacity: fromResource(option?.resource) }] as const),
    );
    for (const [node, patch] of changes) await configure(context, node, patch);
    return {};
  }),
};

/** Port 0 stands for every node of the host. */
function nodesNamed(nodes: NodeView[], { host = "", port = 0 }: NodeId = {}): NodeView[] {
  const found = nodes.filter(
    (node) => [node.name, node.host].includes(host) && (port === 0 || nodeAddress(node).port === port),
  );
  if (found.length === 0)
    throw new HeddleError("not-found", `there is no node ${host}:${port}; yarn node -list shows them`);
  return found;
}

async function configure({ cluster, by }: UserContext, { name }: NodeView, patch: NodePatch): Promise<void> {
  await cluster.caller.ask(cluster.layout.nodeShard(name), "nodes.configure", {
    scope: "node",
    name,
    patch,
    by: by.user,
  });
}

async function hostsIn(
  site: Record<string, string>,
  list: "include" | "exclude",
): Promise<Map<string, number | undefined>> {
  const key = `yarn.resourcemanager.nodes.${list}-path`;
  const file = site[key];
  if (!file) return new Map();
  try {
    return readHostList(await readFile(file));
  } catch (error) {
    throw new HeddleError("invalid", `cannot read ${file}, which ${key} names: ${messageOf(error)}`);
  }
}
