import { HeddleError } from "../model/errors.ts";
import type { ContainerId, JobId, NodeName } from "../model/ids.ts";
import { isFinished } from "../model/job.ts";
import type { LogStream } from "../protocol/container.ts";
import type { TaskChoice } from "../protocol/job-queries.ts";
import type { ContainerView, JobView } from "../protocol/jobs.ts";
import type { Client } from "./client.ts";

const FASTEST_POLL_MS = 30;
const SLOWEST_POLL_MS = 500;
/** Output may be out of reach while all else works. Whether the cluster is there is asked apart, and with patience. */
const LOG_PATIENCE_MS = { unavailable: 5000, unreachable: 5000, proxy: 30_000 };
const NO_PATIENCE_MS = { unavailable: 0, unreachable: 0, proxy: 0 };
/** After so many failures in a row that each took this long, a node's other tasks are not asked for in that round. */
const SLOW_FAILURES = { count: 3, ms: 1000 };
/** Each read costs a few round trips, so the short logs of ended tasks are fetched side by side. */
const READ_AHEAD = { containers: 32, bytes: 256 * 1024 };
const STREAMS = ["stdout", "stderr"] as const;

type Piece = Awaited<ReturnType<Client["log"]>>;

export type OutputEvent =
  | { kind: "output"; container: ContainerView; stream: LogStream; bytes: Buffer }
  /** The container has ended, and all of its output has come. */
  | { kind: "ended"; container: ContainerView }
  /** Output that is `delayed` is asked for again, and in the end comes or is `missing`. */
  | { kind: "missing" | "dropped" | "delayed"; container: ContainerView; message: string }
  /** The job, as it was before the output that came last. */
  | { kind: "job"; job: JobView };

interface Cursor extends Record<LogStream, number> {
  done: boolean;
}

/**
 * The output of a job, or of one of its tasks. The offsets live here, so a gateway can die in between and no byte is
 * lost or repeated.
 */
export async function* readOutput(
  client: Client,
  id: JobId,
  follow: boolean,
  task?: TaskChoice,
): AsyncGenerator<OutputEvent> {
  const reader = new ContainerReader(client);
  const cursors = new Map<ContainerId, Cursor>();
  const cursorOf = (container: ContainerView): Cursor => {
    const cursor = cursors.get(container.id) ?? { stdout: 0, stderr: 0, done: false };
    cursors.set(container.id, cursor);
    return cursor;
  };
  let from = 0;
  for (let waitMs = 0; ; ) {
    const job = await client.job(id, waitMs);
    const { state } = task ? await client.task(id, task) : job;
    const isLast = !follow || isFinished(state);
    waitMs = Math.min(Math.max(waitMs * 1.5, FASTEST_POLL_MS), SLOWEST_POLL_MS) | 0;
    reader.startRound(isLast);
    const readAhead = (container: ContainerView): void => reader.readAhead(container, cursorOf(container));
    for await (const container of lookingAhead(client.containers(id, from, task), readAhead)) {
      const cursor = cursorOf(container);
      if (cursor.done) continue;
      for await (const event of reader.read(container, cursor)) {
        waitMs = FASTEST_POLL_MS;
        yield event;
      }
    }
    for (const [container, { done }] of cursors) {
      if (!done) break;
      cursors.delete(container);
      from = container + 1;
    }
    yield { kind: "job", job };
    if (isLast) return;
  }
}

/** Yields the items in order, and shows each to `preview` some items before its turn. */
async function* lookingAhead<T>(items: AsyncIterable<T>, preview: (item: T) => void): AsyncGenerator<T> {
  const waiting: T[] = [];
  for await (const item of items) {
    preview(item);
    waiting.push(item);
    if (waiting.length > READ_AHEAD.containers) yield* waiting.splice(0, 1);
  }
  yield* waiting;
}

/** Reads one container after another, and decides what a failure to do so means. */
class ContainerReader {
  private readonly client: Client;
  private readonly slowFailures = new Map<NodeName, { count: number; error: HeddleError }>();
  /** The last read failed although the cluster answered, so the next gets no second attempt. */
  private isFailing = false;
  /** By container and stream. A failure leaves undefined, and the read in its turn finds out what it means. */
  private readonly ahead = new Map<string, Promise<Piece | undefined>>();
  private hasToldOfDelay = false;
  private isLast = false;

  constructor(client: Client) {
    this.client = client;
  }

  /** What fails in the last round is missing. In any other it is simply asked for again. */
  startRound(isLast: boolean): void {
    this.isLast = isLast;
    this.isFailing = false;
    this.slowFailures.clear();
    this.ahead.clear();
  }

  readAhead(container: ContainerView, cursor: Cursor): void {
    if (cursor.done || this.isFailing || this.slowFailures.has(container.node)) return;
    for (const stream of STREAMS) {
      const bytes = (container.end?.logBytes?.[stream] ?? 0) - cursor[stream];
      if (bytes <= 0 || bytes > READ_AHEAD.bytes) continue;
      const piece = this.client.log(container, stream, cursor[stream], NO_PATIENCE_MS).catch(() => undefined);
      this.ahead.set(`${container.id} ${stream}`, piece);
    }
  }

  async *read(container: ContainerView, cursor: Cursor): AsyncGenerator<OutputEvent> {
    const { startedAt, end, task } = container;
    if (startedAt === undefined && !end) return;
    let error = yield* this.attempt(container, cursor);
    if (error && error.code !== "not-found" && !this.isFailing) {
      // It may have met a restart, which this call waits out.
      await this.client.job(container.job, 0);
      error = yield* this.attempt(container, cursor);
    }
    this.isFailing = error !== undefined && error.code !== "not-found";
    if (error) {
      const message = this.isFailing ? `cannot get the output of task ${task}: ${error.message}` : error.message;
      // Its agent or the store may only be restarting.
      if (!this.isLast && end?.reason !== "lost") {
        if (this.isFailing && !this.hasToldOfDelay)
          yield { kind: "delayed", container, message: `${message}; still trying` };
        this.hasToldOfDelay ||= this.isFailing;
        return;
      }
      yield { kind: "missing", container, message };
    }
    cursor.done = end !== undefined;
    if (end) yield { kind: "ended", container };
  }

  /** Returns what kept it from reading all. */
  private async *attempt(
    container: ContainerView,
    cursor: Cursor,
  ): AsyncGenerator<OutputEvent, HeddleError | undefined> {
    const { node, task } = container;
    const slow = this.slowFailures.get(node);
    if (slow && slow.count >= SLOW_FAILURES.count) {
      return new HeddleError(
        slow.error.code,
        `task ${task} was passed over, since others on ${node} could not be read`,
      );
    }
    const startedAt = performance.now();
    try {
      yield* this.pieces(container, cursor);
      this.slowFailures.delete(node);
      return undefined;
    } catch (error) {
      if (!(error instanceof HeddleError) || error.code === "forbidden" || error.code === "unauthenticated")
        throw error;
      if (performance.now() - startedAt >= SLOW_FAILURES.ms)
        this.slowFailures.set(node, { count: (slow?.count ?? 0) + 1, error });
      return error;
    }
  }

  private async *pieces(container: ContainerView, cursor: Cursor): AsyncGenerator<OutputEvent> {
    const patienceMs = this.isLast && !this.isFailing ? LOG_PATIENCE_MS : NO_PATIENCE_MS;
    for (const stream of STREAMS) {
      // Up to the length at the first look, so that one busy task cannot keep the others waiting.
      let size = container.end?.logBytes?.[stream] ?? Number.POSITIVE_INFINITY;
      while (cursor[stream] < size) {
        const key = `${container.id} ${stream}`;
        const fetched = await this.ahead.get(key);
        this.ahead.delete(key);
        const piece = fetched ?? (await this.client.log(container, stream, cursor[stream], patienceMs));
        if (piece.bytes.length === 0) break;
        size = Math.min(size, piece.size);
        if (piece.offset > cursor[stream]) {
          const message = `${piece.offset - cursor[stream]} bytes of the ${stream} of task ${container.task} were dropped, since it outgrew the limit for logs`;
          yield { kind: "dropped", container, message };
        }
        cursor[stream] = piece.offset + piece.bytes.length;
        yield { kind: "output", container, stream, bytes: piece.bytes };
      }
    }
  }
}
