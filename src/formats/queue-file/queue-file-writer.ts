import { Document, isScalar, visit } from "yaml";
import {
  type AutoCreation,
  childrenByParent,
  DEFAULT_QUEUE_CONFIG,
  leafName,
  type QueueConfig,
  type QueueSettings,
  type QueueSpec,
  queueSpec,
} from "../../model/queue-config.ts";
import { same } from "./codecs.ts";
import {
  autoCreationShape,
  clusterShape,
  defaultAutoCreation,
  inheritedFrom,
  partitionsOf,
  queueShape,
  rootShape,
} from "./queue-fields.ts";

type Written = Map<string, unknown>;

/** The YAML that reads back as `config`. It holds only what differs from Heddle's defaults or from the parent. */
export function formatQueueYaml(config: QueueConfig): string {
  const [root = queueSpec("root")] = config.queues;
  const children = childrenByParent(config.queues);
  const complete = (queue: QueueSpec, written: Written): Written => {
    const below = children.get(queue.path) ?? [];
    if (below.some((child) => child.priority !== 0)) written.set("childOrdering", queue.childOrdering);
    if (below.length === 0) return written;
    return written.set(
      "queues",
      new Map(below.map((one) => [leafName(one.path), complete(one, writeSettings(one, queue))])),
    );
  };
  const top = new Map([
    ...clusterShape.write(config, DEFAULT_QUEUE_CONFIG),
    ...rootShape.write(root, queueSpec("root")),
  ]);
  if (root.autoCreate) top.set("autoCreate", writeAutoCreation(root.autoCreate, root));
  const tree = complete(root, new Map());
  // Left out, it would let the lists below close the root.
  if (!top.has("submitAcl") && (holdsAcl(tree) || holdsAcl(top))) top.set("submitAcl", "everyone");
  const document = new Document(new Map([...top, ...tree]), { aliasDuplicateObjects: false });
  visit(document, {
    Seq(_, list) {
      list.flow = list.items.every(isScalar);
    },
  });
  return document.toString({ lineWidth: 0, flowCollectionPadding: false });
}

function holdsAcl(written: unknown): boolean {
  return written instanceof Map && (written.has("submitAcl") || [...written.values()].some(holdsAcl));
}

function writeSettings(settings: QueueSettings, parent: QueueSettings, base = inheritedFrom(parent)): Written {
  const written = queueShape.write(settings, base);
  if (!same(settings.partitions, base.partitions))
    written.set("partitions", partitionsOf(settings).write(settings.partitions, {}));
  if (settings.autoCreate) written.set("autoCreate", writeAutoCreation(settings.autoCreate, settings));
  return written;
}

function writeAutoCreation(creation: AutoCreation, owner: QueueSettings): Written {
  const written = autoCreationShape.write(creation, defaultAutoCreation(owner));
  const leaf = writeSettings(creation.leaf, owner);
  if (leaf.size > 0) written.set("leaf", leaf);
  if (creation.parent) written.set("parent", writeSettings(creation.parent, owner));
  const named = Object.entries(creation.named).map(([name, one]) => [name, writeSettings(one, owner)] as const);
  return named.length > 0 ? written.set("named", new Map(named)) : written;
}

/** What applying `next` would change, a line for each queue or setting. */
export function describeChanges(present: QueueConfig, next: QueueConfig): string[] {
  const lines = differences("cluster", clusterShape.write(present, next), clusterShape.write(next, present));
  const before = new Map(present.queues.map((queue) => [queue.path, queue]));
  for (const queue of next.queues) {
    const old = before.get(queue.path);
    before.delete(queue.path);
    if (old) lines.push(...differences(queue.path, writeSettings(old, old, queue), writeSettings(queue, queue, old)));
    else lines.push(`${queue.path}: added`);
  }
  return [...lines, ...Array.from(before.keys(), (path) => `${path}: removed`)];
}

function differences(subject: string, before: Written, after: Written, prefix = ""): string[] {
  return [...new Set([...before.keys(), ...after.keys()])].flatMap((key) => {
    const [old, fresh] = [before.get(key), after.get(key)];
    if (old instanceof Map && fresh instanceof Map) return differences(subject, old, fresh, `${prefix}${key}.`);
    return inline(old) === inline(fresh) ? [] : [`${subject}: ${prefix}${key} ${inline(old)} -> ${inline(fresh)}`];
  });
}

function inline(written: unknown): string {
  if (written instanceof Map)
    return `{${Array.from(written, ([key, value]) => `${key}: ${inline(value)}`).join(", ")}}`;
  return Array.isArray(written) ? `[${written.map(inline).join(", ")}]` : String(written ?? "not set");
}
