import { count, number } from "../../../formats/queue-file/codecs.ts";
import { defaultAutoCreation, inheritedFrom } from "../../../formats/queue-file/queue-fields.ts";
import { type AutoCreation, DEFAULT_QUEUE_SETTINGS, NOTHING, type QueueSettings } from "../../../model/queue-config.ts";
import { CAPACITY_PREFIX, type Keys } from "./keys.ts";
import { type Common, limit, readQueueKeys, readShares } from "./queue-keys.ts";

const FIXED = "auto-create-child-queue.";
const FLEXIBLE = "auto-queue-creation-v2.";
/** Keys of a queue that hold a dot, and so look like those of a child. */
const DOTTED =
  /^(auto-|accessible-node-labels|user-settings|ordering-policy|leaf-queue-template|intra-queue|multi-node)/;

export function creationKind(keys: Keys, path: string): AutoCreation["kind"] | undefined {
  const scope = keys.under(`${CAPACITY_PREFIX}${path}.`);
  const [fixed, flexible] = [scope.flag(`${FIXED}enabled`), scope.flag(`${FLEXIBLE}enabled`)];
  if (fixed && flexible) scope.warn(`${FLEXIBLE}enabled`, `has no effect beside ${FIXED}enabled`);
  return fixed ? "fixed" : flexible ? "flexible" : undefined;
}

export function readFixedCreation(keys: Keys, path: string, owner: QueueSettings, common: Common): AutoCreation {
  const scope = keys.under(`${CAPACITY_PREFIX}${path}.${FIXED}`);
  const template = keys.under(`${CAPACITY_PREFIX}${path}.leaf-queue-template.`);
  return {
    kind: "fixed",
    maxQueues: scope.read("max-queues", count) ?? 1000,
    maxDepth: 1,
    refuseWhenFull: scope.flag("fail-on-exceeding-parent-capacity") ?? false,
    leaf: readShares(template, readQueueKeys(template, inheritedFrom(owner), common, true), common, NOTHING),
    named: {},
  };
}

/** `listed` are the children that the file has of its own. */
export function readFlexibleCreation(
  keys: Keys,
  path: string,
  owner: QueueSettings,
  common: Common,
  listed: string[],
): AutoCreation {
  const depth = number(1, 32, true);
  const cluster = keys.under(CAPACITY_PREFIX + FLEXIBLE);
  const own = keys.under(`${CAPACITY_PREFIX}${path}.${FLEXIBLE}`);
  const general = cluster.read("maximum-queue-depth", depth);
  const maxDepth = own.read("maximum-queue-depth", depth) ?? general ?? 2;
  const expiryMs = (limit(cluster, "queue-expiration-time") ?? 300) * 1000;
  // Levels below the deepest template are all alike, so one level without a template represents them.
  const endings = keys
    .under(CAPACITY_PREFIX)
    .endings("")
    .filter((key) => key.includes(FLEXIBLE));
  const deepest = Math.max(...endings.map((key) => key.slice(0, key.indexOf(FLEXIBLE)).split(".").length));

  const below = (parent: string, settings: QueueSettings, levels: number, skipped: string[]): AutoCreation => {
    const scope = keys.under(`${CAPACITY_PREFIX}${parent}.`);
    const prefixes = (kind: string): string[] =>
      wildcardsOf(parent).map((one) => `${CAPACITY_PREFIX}${one}.${FLEXIBLE}${kind}.`);
    const make = (name: string, isLeaf: boolean): QueueSettings => {
      const template = keys.under(
        `${CAPACITY_PREFIX}${parent}.${name}.`,
        ...prefixes(isLeaf ? "leaf-template" : "parent-template"),
        ...prefixes("template"),
      );
      const base = { ...inheritedFrom(settings), ...(isLeaf && { userLimitFactor: undefined, maxMasterShare: 1 }) };
      const made = readShares(
        template,
        readQueueKeys(template, base, common, isLeaf),
        common,
        DEFAULT_QUEUE_SETTINGS.capacity,
      );
      return isLeaf ? made : { ...made, autoCreate: below(`${parent}.${name}`, made, levels - 1, []) };
    };
    const deeper = scope.endings("").filter((key) => key.includes(".") && !DOTTED.test(key));
    const names = new Set(
      deeper.map((key) => key.slice(0, key.indexOf("."))).filter((name) => name !== "*" && !skipped.includes(name)),
    );
    const isParent = (name: string): boolean =>
      levels > 1 && scope.endings(`${name}.`).some((key) => key.includes(FLEXIBLE));
    const kept =
      keys.under(...prefixes("leaf-template"), ...prefixes("template")).flag(`${FLEXIBLE}queue-auto-removal.enable`) ===
      false;
    return {
      ...defaultAutoCreation(settings),
      maxQueues: scope.read(`${FLEXIBLE}max-queues`, count) ?? 1000,
      maxDepth: levels,
      expiryMs: kept ? undefined : expiryMs,
      leaf: make("*", true),
      parent: levels > 1 && parent.split(".").length < deepest ? make("*", false) : undefined,
      named: Object.fromEntries(Array.from(names, (name) => [name, make(name, !isParent(name))])),
    };
  };
  return below(path, owner, maxDepth, listed);
}

/** `root.a.b`, `root.a.*`, `root.*.*`: the paths whose templates apply below a queue, the closest first. */
function wildcardsOf(path: string): string[] {
  const parts = path.split(".");
  return [
    ...new Set(parts.map((_, stars) => parts.map((part, at) => (at < parts.length - stars ? part : "*")).join("."))),
  ];
}
