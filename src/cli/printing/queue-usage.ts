import type { QueuesView } from "../../api/queues.ts";
import type { Client } from "../../client/client.ts";
import { note } from "../../deploy/io/notes.ts";
import { didYouMean } from "../../formats/text/spelling.ts";
import { HeddleError } from "../../model/errors.ts";
import { formatResources, type Resources } from "../../model/resources.ts";
import type { Usage } from "../../protocol/scheduler.ts";
import { table } from "./table.ts";

type QueueView = QueuesView["queues"][number];

function amounts(resources: Resources | undefined): string {
  const some = Object.entries(resources ?? {}).filter(([, amount]) => amount !== 0);
  return formatResources(Object.fromEntries(some)) || "-";
}

function isNamed({ path }: QueueView, name: string): boolean {
  return path === name || path.endsWith(`.${name}`);
}

function noSuchQueue(queues: QueueView[], name: string): string {
  const known = queues.map(({ path }) => (name.includes(".") ? path : path.slice(path.lastIndexOf(".") + 1)));
  return `there is no queue ${name}${didYouMean(name, known)}; heddle queues lists them`;
}

/** After a search that found nothing, says so if the queue does not exist. Returns whether it said that. */
export async function noteUnknownQueue(client: Client, name: string | undefined): Promise<boolean> {
  if (name === undefined) return false;
  const { queues } = await client.queues();
  const isUnknown = !queues.some((queue) => isNamed(queue, name));
  if (isUnknown) note(noSuchQueue(queues, name));
  return isUnknown;
}

/** Finds a queue by its full path, or by the last part of its path if no other queue shares that. */
export function findQueue({ queues }: QueuesView, name: string): QueueView {
  const found = queues.filter((queue) => isNamed(queue, name));
  const queue = found.find(({ path }) => path === name) ?? (found.length === 1 ? found[0] : undefined);
  if (queue) return queue;
  if (found.length === 0) throw new HeddleError("not-found", noSuchQueue(queues, name));
  throw new HeddleError(
    "invalid",
    `${name} could be ${found.map(({ path }) => path).join(" or ")}; give the full path`,
  );
}

export function describeQueueUsage(queue: QueueView): string {
  const { containers, pendingContainers, allocated, released, preempted, resourceSeconds } = queue;
  const seconds = Object.entries(resourceSeconds).map(([name, sum]) => `${name === "memory" ? "MiB" : name}=${sum}`);
  const facts = [
    ["queue", queue.path],
    ["jobs", queue.jobs],
    ["containers", `${containers} running, ${pendingContainers} pending`],
    ["so far", `${allocated} allocated, ${released} released, ${preempted} preempted`],
    ["resource-seconds", seconds.join(",")],
  ];
  const held = ({ used, pending, reserved, masters }: Usage): string[] =>
    [used, pending, reserved, masters].map(amounts);
  const heading = ["USED", "PENDING", "RESERVED", "MASTERS"];
  const partitions = queue.partitions.map((one) => [
    one.partition || "-",
    ...held(one),
    ...[one.available, one.guaranteed, one.maximum].map(amounts),
  ]);
  const users = queue.users.map((one) => [one.user, one.partition || "-", ...held(one), amounts(one.limit)]);
  return [
    table(facts),
    table([["PARTITION", ...heading, "AVAILABLE", "GUARANTEED", "MAXIMUM"], ...partitions]),
    ...(users.length > 0 ? [table([["USER", "PARTITION", ...heading, "LIMIT"], ...users])] : []),
  ].join("\n\n");
}
