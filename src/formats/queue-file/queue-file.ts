import { isNode, LineCounter, parseDocument, visit } from "yaml";
import { HeddleError, messageOf } from "../../model/errors.ts";
import {
  type AutoCreation,
  DEFAULT_QUEUE_CONFIG,
  EVERYONE,
  NOBODY,
  type QueueConfig,
  type QueueSettings,
  type QueueSpec,
  queueSpec,
} from "../../model/queue-config.ts";
import type { SourceFile } from "../../model/source-files.ts";
import { Findings, located, type Place } from "../text/findings.ts";
import { offsetOf } from "../text/yaml.ts";
import { findMistake } from "../text/yaml-mistakes.ts";
import { Cursor, entriesOf, flag, invalid, textOf } from "./codecs.ts";
import { checkQueueName, checkQueues, type Reading } from "./queue-checks.ts";
import {
  autoCreationShape,
  clusterShape,
  defaultAutoCreation,
  inheritedFrom,
  partitionsOf,
  queueShape,
  rootShape,
} from "./queue-fields.ts";

/** Every queue of a large tree may merge the same defaults. */
const MOST_ALIASES = 10_000;

/** Reads Heddle's own queue file, and throws its first error. */
export function parseQueueYaml(text: string): QueueConfig {
  const findings = new Findings();
  const reading = readQueueYaml({ text }, findings);
  checkQueues(reading, findings);
  findings.raise();
  return reading.config;
}

/** `base` holds for all that the file leaves out. Only a file that is not YAML at all throws. */
export function readQueueYaml(file: SourceFile, findings: Findings, base = DEFAULT_QUEUE_CONFIG): Reading {
  const text = file.text.replace(/\r\n?/g, "\n");
  const lineCounter = new LineCounter();
  // Every value stays text until its setting reads it, so that a queue may be named 007 or true.
  const document = parseDocument(text, {
    schema: "failsafe",
    merge: true,
    lineCounter,
    prettyErrors: false,
  });
  const placeAt = (offset: number): Place => ({ file: file.name, line: lineCounter.linePos(offset).line });
  const mistake = findMistake(text, document);
  if (mistake) invalid(located(placeAt(mistake.offset), mistake.cause));
  const [error] = document.errors;
  if (error) throw new HeddleError("invalid", located(placeAt(error.pos[0]), `not valid YAML: ${error.message}`));
  visit(document, {
    Alias(_, alias, ancestors) {
      if (!ancestors.some((node) => isNode(node) && node.anchor === alias.source)) return;
      invalid(located(placeAt(alias.range?.[0] ?? 0), `*${alias.source} stands inside what it refers to`));
    },
  });
  let written: unknown;
  try {
    written = document.toJS({ mapAsMap: true, maxAliasCount: MOST_ALIASES });
  } catch (cause) {
    throw new HeddleError("invalid", located({ file: file.name }, `not valid YAML: ${messageOf(cause)}`));
  }
  return readQueueDocument(written, new Cursor(findings, (path) => placeAt(offsetOf(document, path))), base);
}

/** Reads what a queue file holds, once it is maps, lists and text. */
export function readQueueDocument(written: unknown, at: Cursor, base = DEFAULT_QUEUE_CONFIG): Reading {
  const top = new Map(at.attempt(() => entriesOf(written), []));
  const ofRoot = new Map([...top].filter(([key]) => rootShape.keys.includes(key)));
  const { path: _, ...rootBase } = base.queues[0] ?? queueSpec("root");
  const root = withAutoCreation(rootShape.read(ofRoot, at, rootBase), top, at);
  const cursors = new Map<string, Cursor>();
  const queues = subtree("root", root, top, at, cursors);
  if (!top.has("submitAcl")) openWhereUnlisted(queues);
  const config = { ...clusterShape.read(top, at, base), queues };
  return { config, placeOf: (path) => (cursors.get(path) ?? at.into(path)).place };
}

const DEEPEST_QUEUE = 100;

function subtree(
  path: string,
  settings: QueueSettings,
  written: Map<string, unknown>,
  at: Cursor,
  cursors: Map<string, Cursor>,
): QueueSpec[] {
  cursors.set(path, at);
  const list = at.into("queues");
  const children = list
    .attempt(() => entriesOf(written.get("queues")), [])
    .flatMap(([name, child]) => {
      const here = list.into(name);
      return here.attempt(() => {
        const entries = new Map(entriesOf(child));
        return [
          subtree(`${path}.${checkQueueName(name)}`, readSettings(entries, here, settings), entries, here, cursors),
        ];
      }, []);
    });
  const ranked = !written.has("childOrdering") && children.some(([child]) => child?.priority);
  return [{ ...settings, path, childOrdering: ranked ? "priority" : settings.childOrdering }, ...children.flat()];
}

function readSettings(written: Map<string, unknown>, at: Cursor, parent: QueueSettings): QueueSettings {
  if (at.path.length > 2 * DEEPEST_QUEUE) invalid("the queues are nested too deeply");
  const settings = queueShape.read(written, at, inheritedFrom(parent));
  const here = at.into("partitions");
  settings.partitions = here.attempt(() => partitionsOf(settings).read(written.get("partitions"), here, {}), {});
  return withAutoCreation(settings, written, at);
}

function withAutoCreation(settings: QueueSettings, written: Map<string, unknown>, at: Cursor): QueueSettings {
  if (!written.has("autoCreate")) return settings;
  const here = at.into("autoCreate");
  return {
    ...settings,
    autoCreate: here.attempt(() => readAutoCreation(written.get("autoCreate"), here, settings), undefined),
  };
}

function readAutoCreation(written: unknown, at: Cursor, owner: QueueSettings): AutoCreation | undefined {
  const base = defaultAutoCreation(owner);
  if (typeof written !== "object" || written === null) return flag.parse(textOf(written)) ? base : undefined;
  const entries = new Map(entriesOf(written));
  const template = (one: unknown, here: Cursor): QueueSettings => {
    const settings = new Map(entriesOf(one));
    if (settings.has("queues")) invalid("a template cannot list queues");
    return readSettings(settings, here, owner);
  };
  const named = entriesOf(entries.get("named")).map(([name, one]) => [
    name,
    template(one, at.into("named").into(name)),
  ]);
  return {
    ...autoCreationShape.read(entries, at, base),
    leaf: template(entries.get("leaf"), at.into("leaf")),
    parent: entries.has("parent") ? template(entries.get("parent"), at.into("parent")) : undefined,
    named: Object.fromEntries(named),
  };
}

/**
 * An open root would void every list below it. So where the file has lists but none for the root, the root is closed,
 * and the leaves that have no list on their path are opened.
 */
function openWhereUnlisted(queues: QueueSpec[]): void {
  const all = queues.slice(1).flatMap((queue) => [queue, ...templatesOf(queue)]);
  const [root] = queues;
  if (!root || [...all, ...templatesOf(root)].every((one) => one.submitAcl === NOBODY)) return;
  root.submitAcl = NOBODY;
  const listed = queues.filter((queue) => queue.submitAcl !== NOBODY).map((queue) => `${queue.path}.`);
  for (const [at, queue] of queues.entries()) {
    if (listed.some((path) => `${queue.path}.`.startsWith(path))) continue;
    const isLeaf = !queue.autoCreate && !queues[at + 1]?.path.startsWith(`${queue.path}.`);
    for (const one of isLeaf ? [queue] : unlistedLeafTemplates(queue)) one.submitAcl = EVERYONE;
  }
}

function templatesOf({ autoCreate }: QueueSettings): QueueSettings[] {
  if (!autoCreate) return [];
  const direct = [
    autoCreate.leaf,
    ...(autoCreate.parent ? [autoCreate.parent] : []),
    ...Object.values(autoCreate.named),
  ];
  return direct.flatMap((one) => [one, ...templatesOf(one)]);
}

function unlistedLeafTemplates({ autoCreate }: QueueSettings): QueueSettings[] {
  if (!autoCreate) return [];
  const { leaf, parent, named } = autoCreate;
  return [leaf, ...(parent?.autoCreate ? [parent] : []), ...Object.values(named)]
    .filter((one) => one.submitAcl === NOBODY)
    .flatMap((one) => (one.autoCreate ? unlistedLeafTemplates(one) : [one]));
}
