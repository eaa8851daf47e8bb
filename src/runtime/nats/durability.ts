import type { NatsConnection } from "nats";
import { SERVER_SETTINGS_SUBJECT } from "./permissions.ts";

const ANSWER_MS = 500;

/**
 * For `max_file_store`: more than any disk, so that the disk is the limit. Left unset, it is 75% of the space that is
 * free when the server starts, and a server that already stores more than that does not open its streams.
 */
export const MAX_FILE_STORE_BYTES = 2 ** 50;

function isAtLeast(version: string, least: number[]): boolean {
  const parts = version.split(".").map((part) => Number.parseInt(part, 10));
  const at = least.findIndex((number, index) => parts[index] !== number);
  return at < 0 || (parts[at] ?? 0) > (least[at] ?? 0);
}

export function canSyncEveryWrite(version: string): boolean {
  return isAtLeast(version, [2, 10, 0]);
}

/** What a power cut can lose on these servers. Undefined if they confirm that they sync every write. */
export async function durabilityWarning(connection: NatsConnection): Promise<string | undefined> {
  const version = connection.info?.version ?? "0";
  const loss = "jobs survive a crash, but a power cut can lose those accepted in the last";
  if (!canSyncEveryWrite(version)) {
    return `nats-server ${version} cannot sync each write: ${loss} minute; upgrade it to 2.10.23 or later`;
  }
  const syncs = await syncSettings(connection);
  if (syncs.length === 0) {
    return `NATS does not say whether it syncs each write: without sync_interval: always, ${loss} 2 minutes`;
  }
  if (syncs.includes(false)) return `NATS does not sync each write: ${loss} 2 minutes; set sync_interval: always`;
  if (isAtLeast(version, [2, 10, 23])) return undefined;
  return `nats-server ${version} can lose a stream when it is killed; upgrade it to 2.10.23 or later`;
}

async function syncSettings(connection: NatsConnection): Promise<boolean[]> {
  const syncs: boolean[] = [];
  try {
    for await (const reply of await connection.requestMany(SERVER_SETTINGS_SUBJECT, "", { maxWait: ANSWER_MS })) {
      syncs.push(reply.json<{ data?: { config?: { sync_always?: boolean } } }>().data?.config?.sync_always === true);
    }
  } catch {
    // A server that Heddle did not configure does not answer.
  }
  return syncs;
}
