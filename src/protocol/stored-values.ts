import type { ContainerId, JobId, NodeName } from "../model/ids.ts";
import { pack, unpack } from "./codec.ts";
import type { ContainerRecord, ContainerView, Finished, HistoryEntry } from "./jobs.ts";
import {
  type AllocationRow,
  allocationIn,
  allocationRow,
  type EndRow,
  endIn,
  endRow,
  type Others,
  othersThan,
  type ResourcesRow,
  resourcesIn,
  resourcesRow,
  withOthers,
} from "./rows.ts";

export const CONTAINER_PREFIX = "container/";
export const HISTORY_PREFIX = "history/";

type RecordRow = [AllocationRow, group: number, task: number, grantedAt: number, Others];
type ViewRow = [
  ContainerId,
  JobId,
  user: string | null,
  queue: string | null,
  group: string,
  task: number,
  attempt: number | null,
  NodeName,
  ResourcesRow,
  grantedAt: number,
  startedAt: number | null,
  EndRow,
  Others,
];

const otherOfRecord = othersThan<ContainerRecord>("allocation", "group", "task", "grantedAt");
const otherOfView = othersThan<ContainerView>(
  ...(["id", "job", "user", "queue", "group", "task", "attempt"] as const),
  ...(["node", "resources", "grantedAt", "startedAt", "end"] as const),
);

/** What a shard saves under this key. */
export function packValue(key: string, value: unknown): Uint8Array {
  if (key.startsWith(CONTAINER_PREFIX)) return pack(recordRow(value as ContainerRecord));
  return key.startsWith(HISTORY_PREFIX) ? packEntry(value as HistoryEntry) : pack(value);
}

export function unpackValue(key: string, bytes: Uint8Array): unknown {
  if (key.startsWith(HISTORY_PREFIX)) return unpackEntry(bytes);
  const value = unpack(bytes);
  // In format 1 a container's record is a map.
  return key.startsWith(CONTAINER_PREFIX) && Array.isArray(value) ? recordIn(value as RecordRow) : value;
}

export function packEntry(entry: HistoryEntry): Uint8Array {
  return pack(entry.kind === "containers" ? entry.containers.map(viewRow) : entry);
}

export function unpackEntry(bytes: Uint8Array): HistoryEntry {
  const entry = unpack<ViewRow[] | Finished>(bytes);
  if (Array.isArray(entry)) return { kind: "containers", containers: entry.map(viewIn) };
  // In format 1 each container has an entry of its own.
  return entry.kind === "container" ? { kind: "containers", containers: [entry.container] } : entry;
}

function recordRow(record: ContainerRecord): RecordRow {
  return [allocationRow(record.allocation), record.group, record.task, record.grantedAt, otherOfRecord(record)];
}

function recordIn([allocation, group, task, grantedAt, others]: RecordRow): ContainerRecord {
  return withOthers({ allocation: allocationIn(allocation), group, task, grantedAt }, others);
}

function viewRow(view: ContainerView): ViewRow {
  const { id, job, user = null, queue = null, group, task, attempt = null, node, grantedAt, startedAt = null } = view;
  const [size, end] = [resourcesRow(view.resources), endRow(view.end)];
  return [id, job, user, queue, group, task, attempt, node, size, grantedAt, startedAt, end, otherOfView(view)];
}

function viewIn(row: ViewRow): ContainerView {
  const [id, job, user, queue, group, task, attempt, node, size, grantedAt, startedAt, end, others] = row;
  const view: ContainerView = {
    id,
    job,
    user: user ?? undefined,
    queue: queue ?? undefined,
    group,
    task,
    attempt: attempt ?? undefined,
    node,
    resources: resourcesIn(size),
    grantedAt,
    startedAt: startedAt ?? undefined,
    end: endIn(end),
  };
  return withOthers(view, others);
}
