// Reading and changing the capacity-scheduler.xml that the cluster was given.
import { z } from "zod";
import type { ClusterAccess } from "../../../gateway/cluster/cluster-access.ts";
import type { Route } from "../../../gateway/plugins/route.ts";
import { HeddleError } from "../../../model/errors.ts";
import { leafName, parentPath } from "../../../model/queue-config.ts";
import { configuration } from "./answers/scheduler.ts";
import { toXml } from "./formats.ts";
import { CLUSTER, list, optional, resource } from "./resource.ts";
import { entries } from "./values.ts";

const PREFIX = "yarn.scheduler.capacity.";
const value = optional(z.union([z.string(), z.number(), z.boolean()]).transform(String));
/** YARN takes a map as a list of entries, and in JSON also as an object. */
const settings = z.preprocess(
  (map) =>
    typeof map === "object" && map !== null && !("entry" in map)
      ? { entry: Object.entries(map).map(([key, value]) => ({ key, value })) }
      : map,
  entries(value),
);
const queueChanges = optional(list(z.object({ "queue-name": z.string(), params: settings })));
const mutationSchema = z.object({
  "add-queue": queueChanges,
  "update-queue": queueChanges,
  "remove-queue": optional(list(z.string())),
  "global-updates": settings,
});

type Properties = Map<string, string>;

async function applied({ caller }: ClusterAccess) {
  const { source } = await caller.ask("control", "queues.config", { withSource: true });
  if (!source || !/^\s*</.test(source.text) || !source.text.includes(PREFIX)) {
    throw new HeddleError("invalid", "the queues did not come from a capacity-scheduler.xml; use heddle queues");
  }
  const { readPropertyValues } = await import("../config/properties.ts");
  return { source, properties: readPropertyValues(source) };
}

function listed(properties: Properties) {
  return { property: Array.from(properties, ([name, value]) => ({ name, value })) };
}

export function mutate(properties: Properties, mutation: z.infer<typeof mutationSchema>): void {
  const siblingsKey = (path: string): string => `${PREFIX}${parentPath(path)}.queues`;
  const siblings = (path: string): string[] =>
    properties
      .get(siblingsKey(path))
      ?.split(",")
      .map((name) => name.trim())
      .filter(Boolean) ?? [];
  const exists = (path: string | undefined): boolean =>
    path === "root" || (path !== undefined && siblings(path).includes(leafName(path)));
  const mustExist = (path: string): void => {
    if (!exists(path)) throw new HeddleError("invalid", `there is no queue ${path}; give its full path`);
  };
  const set = (prefix: string, changes: z.infer<typeof settings>): void => {
    for (const change of changes) {
      if (change.value === undefined) properties.delete(prefix + change.key);
      else properties.set(prefix + change.key, change.value);
    }
  };
  for (const path of mutation["remove-queue"] ?? []) {
    mustExist(path);
    properties.set(
      siblingsKey(path),
      siblings(path)
        .filter((name) => name !== leafName(path))
        .join(),
    );
    for (const key of properties.keys()) if (key.startsWith(`${PREFIX}${path}.`)) properties.delete(key);
  }
  for (const { "queue-name": path, params } of mutation["add-queue"] ?? []) {
    if (exists(path)) throw new HeddleError("invalid", `the queue ${path} exists already`);
    mustExist(parentPath(path) ?? path);
    properties.set(siblingsKey(path), [...siblings(path), leafName(path)].join());
    set(`${PREFIX}${path}.`, params);
  }
  for (const { "queue-name": path, params } of mutation["update-queue"] ?? []) {
    mustExist(path);
    set(`${PREFIX}${path}.`, params);
  }
  set("", mutation["global-updates"]);
}

const CONF = { path: `${CLUSTER}/scheduler-conf`, root: "configuration", bare: true } as const;

export const schedulerConfResources: Route[] = [
  resource({
    ...CONF,
    method: "GET",
    summary: "YARN: the properties of the capacity-scheduler.xml in force",
    access: "administrator",
    answer: configuration,
    handle: async ({ cluster }) => listed((await applied(cluster)).properties),
  }),
  resource({
    ...CONF,
    method: "PUT",
    summary: "YARN: add, change and remove queues, wholly or not at all",
    access: "administrator",
    body: mutationSchema,
    async handle({ cluster, body }) {
      const { source: before, properties } = await applied(cluster);
      mutate(properties, body);
      const source = { ...before, text: toXml("configuration", listed(properties)) };
      const { config } = (await import("../config/queue-file.ts")).readValidQueueFiles(source);
      await cluster.caller.ask("control", "queues.apply", { config, source });
      return undefined;
    },
  }),
];
