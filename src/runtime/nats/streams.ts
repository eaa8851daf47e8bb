import { setTimeout as delay } from "node:timers/promises";
import {
  AckPolicy,
  DeliverPolicy,
  DiscardPolicy,
  ErrorCode,
  type JetStreamManager,
  type JsMsg,
  NatsError,
  nanos,
  StorageType,
  type StreamAPI,
  type StreamConfig,
} from "nats";

export const NO_MESSAGE_FOUND = 10037;
const STREAM_NOT_FOUND = 10059;
const BATCH_BYTES = 4_000_000;
const BATCH_MS = 5000;
const ELECTION_MS = 15_000;
const ELECTION_POLL_MS = 100;
const NEW_CONSUMER = { tries: 10, pauseMs: 50 };
/** The server removes a consumer that its reader has left behind. */
const ABANDONED_MS = 30_000;

export function apiCode(error: unknown): number | undefined {
  return error instanceof NatsError ? error.api_error?.err_code : undefined;
}

type StreamPlan = Pick<StreamConfig, "name" | "subjects" | "num_replicas"> & Partial<StreamConfig>;

/** Makes the stream if it is missing, and raises its replicas if it has fewer than planned. */
export async function ensureStream({ streams }: JetStreamManager, plan: StreamPlan): Promise<void> {
  try {
    const { config } = await streams.info(plan.name);
    if (config.num_replicas < plan.num_replicas) await grow(streams, plan);
  } catch (error) {
    if (apiCode(error) !== STREAM_NOT_FOUND) throw error;
    await streams.add({ storage: StorageType.File, discard: DiscardPolicy.New, ...plan });
  }
}

/** Until the new servers are there this fails, and the stream serves as it is. */
async function grow(streams: StreamAPI, { name, num_replicas }: StreamPlan): Promise<void> {
  const failure = await streams.update(name, { num_replicas }).then(
    () => undefined,
    (error: unknown) => error,
  );
  if (apiCode(failure) !== undefined) return;
  // The replicas now elect a leader, and the requests that come meanwhile are never answered.
  for (const deadline = Date.now() + ELECTION_MS; Date.now() < deadline; await delay(ELECTION_POLL_MS)) {
    const info = await streams.info(name).catch(() => undefined);
    if (info?.cluster?.leader && info.cluster.replicas?.some(({ current }) => current)) return;
  }
}

/**
 * The next messages from sequence `from` on, in order, with one request for all of them. It may return fewer than there
 * are, and returns none only if there are none. Any replica may answer, so the latest messages can be missing.
 */
export async function readBatch(
  manager: JetStreamManager,
  stream: string,
  { from, limit, subject }: { from: number; limit: number; subject?: string },
): Promise<JsMsg[]> {
  const { name, num_pending: available } = await manager.consumers.add(stream, {
    deliver_policy: DeliverPolicy.StartSequence,
    opt_start_seq: from,
    filter_subject: subject,
    ack_policy: AckPolicy.None,
    mem_storage: true,
    inactive_threshold: nanos(ABANDONED_MS),
  });
  const messages: JsMsg[] = [];
  try {
    if (available === 0) return [];
    const request = { batch: Math.min(limit, available), max_bytes: BATCH_BYTES, expires: BATCH_MS };
    for await (const message of onceReachable(() => manager.jetstream().fetch(stream, name, request))) {
      // Messages are lost when the connection breaks, and what follows them must not pass for the next.
      if (message.info.deliverySequence !== messages.length + 1) break;
      messages.push(message);
    }
  } catch (error) {
    // A batch that reaches its byte limit also ends with an error.
    if (messages.length === 0) throw error;
  } finally {
    manager.consumers.delete(stream, name).catch(() => {});
  }
  if (messages.length === 0) throw new Error(`JetStream sent nothing of ${stream} in time`);
  return messages;
}

/** A new consumer may be on another server, and ours answers "no responders" until it has heard of it. */
async function* onceReachable<T>(fetch: () => AsyncIterable<T>): AsyncGenerator<T> {
  for (let tries = 1; ; tries++) {
    try {
      return yield* fetch();
    } catch (error) {
      const isUnknownYet = error instanceof NatsError && error.code === ErrorCode.NoResponders;
      if (!isUnknownYet || tries === NEW_CONSUMER.tries) throw error;
      await delay(NEW_CONSUMER.pauseMs);
    }
  }
}
