/**
 * One client's stream of output.
 *
 * It works in rounds, and sleeps between them until the job's shard says that the job has changed, or an agent that a
 * container has written. Those notices carry no output. One loop fetches that, a piece at a time and only when the client
 * can take more, so a slow reader costs one window however many tasks write. The client keeps the offsets too, and gives
 * them to the next gateway after a break.
 */
import { setTimeout as delay } from "node:timers/promises";
import type { OutputMessage } from "../../api/output.ts";
import { HeddleError, messageOf } from "../../model/errors.ts";
import type { ContainerId, JobId } from "../../model/ids.ts";
import type { LogStream } from "../../protocol/container.ts";
import { UNKNOWN_REVISION } from "../../protocol/job-watch.ts";
import type { ContainerView } from "../../protocol/jobs.ts";
import type { LogPiece } from "../../protocol/nodes.ts";
import type { LogOffsets } from "../../protocol/task-io.ts";
import type { Stream } from "../../runtime/streams/stream.ts";
import type { AgentStreams } from "../streams/agent-streams.ts";
import { fittedToMessage } from "./fitted-job.ts";
import { GrowthWatch } from "./growth-watch.ts";
import type { JobChanges } from "./job-changes.ts";
import type { PieceReader } from "./piece-reader.ts";
import type { Look, Subject } from "./subjects.ts";

const STREAMS = ["stdout", "stderr"] as const;
const MESSAGE_BYTES = 256 * 1024;
/** Each read costs a round trip, so the short logs of ended tasks are fetched side by side. */
const READ_AHEAD = { containers: 64, bytes: 32 * 1024 };
/** The least time from one look at a job to the next. A short job's few changes are all looked at without it. */
const LOOK_PACE = { freeLooks: 8, ms: 30, msPerContainer: 0.2 };
const RETRY_MS = 500;
/** How often the last round tries a read, since the store may only be restarting. */
const LAST_ROUND_TRIES = 10;

export interface FeedParts {
  job: JobId;
  subject: Subject;
  follow: boolean;
  client: Pick<Stream<never, OutputMessage>, "send" | "closed" | "isClosed" | "signal">;
  pieces: PieceReader;
  changes: JobChanges;
  agents: AgentStreams;
  /** Makes a job's view fit for a client. */
  present(job: Look["job"]): Promise<Look["job"]>;
}

/** A container whose output has not all been sent. */
interface Cursor {
  container: ContainerView;
  offsets: LogOffsets;
  /** What its agent has just said. */
  sizes?: LogOffsets;
  ahead?: Partial<Record<LogStream, Promise<LogPiece | undefined>>>;
  watch?: GrowthWatch;
  /** A notice or a timer will make it due. */
  isWaiting?: boolean;
}

export class OutputFeed {
  private readonly parts: FeedParts;
  private readonly cursors = new Map<ContainerId, Cursor>();
  private readonly due = new Set<Cursor>();
  private readonly resumed: Map<ContainerId, LogOffsets>;
  private next: ContainerId;
  private revision = UNKNOWN_REVISION;
  private looks = 0;
  private isLookDue = true;
  private isLast = false;
  /** The last read failed in the cluster itself, so the next gets no patience. */
  private isFailing = false;
  private wake = (): void => {};

  /** It reads the `resumed` containers from those offsets, and the containers from `next` on whole. */
  constructor(parts: FeedParts, resumed: Map<ContainerId, LogOffsets>, next: ContainerId) {
    this.parts = parts;
    this.resumed = resumed;
    this.next = next;
  }

  async run(): Promise<void> {
    const { client } = this.parts;
    void client.closed.then(() => this.wake());
    try {
      while (!client.isClosed && !this.isLast) {
        if (this.isLookDue || this.due.size > 0) await this.makeRound();
        else await new Promise<void>((wake) => (this.wake = wake));
      }
    } finally {
      for (const { watch } of this.cursors.values()) watch?.close();
    }
  }

  private async makeRound(): Promise<void> {
    this.parts.pieces.startRound();
    const job = this.isLookDue ? await this.look() : undefined;
    for (const cursor of [...this.due]) await this.read(cursor);
    await this.parts.client.send({ kind: "caught-up", job });
  }

  private async look(): Promise<Look["job"]> {
    const { subject, follow, client, present } = this.parts;
    const startedAt = performance.now();
    this.isLookDue = false;
    this.looks++;
    const running = [...this.cursors.values()].flatMap(({ container }) => (container.end ? [] : container.id));
    const { job, isOver, containers } = await subject([...this.resumed.keys(), ...running], this.next);
    this.isLast = isOver || !follow;
    const queue: [Cursor, ContainerView][] = [];
    for await (const container of containers) {
      if (client.isClosed) break;
      const cursor = this.cursorOf(container);
      if (!cursor) continue;
      this.readAhead(cursor, container);
      queue.push([cursor, container]);
      for (const oldest of queue.splice(0, queue.length - READ_AHEAD.containers)) await this.update(...oldest);
    }
    for (const rest of queue) await this.update(...rest);
    this.resumed.clear();
    if (!this.isLast) void this.planLook(startedAt);
    else for (const cursor of this.cursors.values()) if (cursor.container.end) this.due.add(cursor);
    return fittedToMessage(await present(job));
  }

  private async planLook(lastLookAt: number): Promise<void> {
    const { job, changes, client } = this.parts;
    const paceMs = LOOK_PACE.ms + LOOK_PACE.msPerContainer * this.cursors.size;
    const restMs = this.looks > LOOK_PACE.freeLooks ? lastLookAt + paceMs - performance.now() : 0;
    if (restMs > 0) await delay(restMs, undefined, { ref: false });
    this.revision = await changes.after(job, this.revision, client.signal);
    this.isLookDue = true;
    this.wake();
  }

  /** Undefined for a container that is done with. */
  private cursorOf(container: ContainerView): Cursor | undefined {
    const resumed = this.resumed.get(container.id);
    if (!resumed && container.id < this.next) return this.cursors.get(container.id);
    this.next = Math.max(this.next, container.id + 1);
    return { container, offsets: resumed ?? { stdout: 0, stderr: 0 } };
  }

  private readAhead(cursor: Cursor, container: ContainerView): void {
    if (this.isFailing || cursor.ahead) return;
    for (const stream of STREAMS) {
      const offset = cursor.offsets[stream];
      const bytes = (container.end?.logBytes?.[stream] ?? 0) - offset;
      if (bytes <= 0 || bytes > READ_AHEAD.bytes) continue;
      cursor.ahead ??= {};
      // After a failure, the read in its turn finds out what that means.
      cursor.ahead[stream] = this.parts.pieces.read(container, stream, offset).catch(() => undefined);
    }
  }

  private async update(cursor: Cursor, container: ContainerView): Promise<void> {
    const hasChanged = !this.cursors.has(container.id) || stageOf(container) !== stageOf(cursor.container);
    cursor.container = container;
    this.cursors.set(container.id, cursor);
    if (hasChanged) await this.parts.client.send({ kind: "container", container });
    if (stageOf(container) === "waiting" || !(hasChanged || this.isLast)) return;
    // What was written before the first look comes in the order of the containers.
    if (container.end || this.isLast || this.looks === 1) await this.read(cursor);
    else void this.awaitMore(cursor, false);
  }

  private async read(cursor: Cursor): Promise<void> {
    const { client } = this.parts;
    const { id, task, end } = cursor.container;
    this.due.delete(cursor);
    const error = await this.copyPatiently(cursor);
    this.isFailing = error !== undefined && !isAbsence(error);
    if (error !== undefined) {
      const message = `${this.isFailing ? `cannot get the output of task ${task}: ` : ""}${messageOf(error)}`;
      // Its agent or the store may only be restarting.
      if (!this.isLast && end?.reason !== "lost") {
        if (this.isFailing) await client.send({ kind: "delayed", container: id, message: `${message}; still trying` });
        void this.awaitMore(cursor, true);
        return;
      }
      await client.send({ kind: "missing", container: id, message });
    }
    if (end) {
      cursor.watch?.close();
      this.cursors.delete(id);
      this.due.delete(cursor);
      await client.send({ kind: "ended", container: id });
    } else if (!this.isLast) void this.awaitMore(cursor, false);
  }

  /** Makes the container due when it has written, or after a failure when it is time to try again. */
  private async awaitMore(cursor: Cursor, hasFailed: boolean): Promise<void> {
    const { agents, client } = this.parts;
    if (cursor.container.end) cursor.watch?.close();
    if (cursor.isWaiting || client.isClosed) return;
    cursor.isWaiting = true;
    if (hasFailed) await delay(RETRY_MS, undefined, { ref: false });
    if (!cursor.container.end && !client.isClosed) {
      cursor.watch ??= new GrowthWatch(agents, cursor.container);
      cursor.sizes = await cursor.watch.beyond(cursor.offsets);
    }
    cursor.isWaiting = false;
    if (!this.cursors.has(cursor.container.id) || this.isLast) return;
    this.due.add(cursor);
    this.wake();
  }

  /** Returns what kept it from sending all. */
  private async copyPatiently(cursor: Cursor): Promise<unknown> {
    for (let tries = this.isLast && !this.isFailing ? LAST_ROUND_TRIES : 1; ; tries--) {
      const startedAt = performance.now();
      try {
        for (const stream of STREAMS) await this.copy(cursor, stream);
        return undefined;
      } catch (error) {
        tries -= Math.floor((performance.now() - startedAt) / RETRY_MS);
        if (tries <= 1 || isAbsence(error)) return error;
        await delay(RETRY_MS);
      }
    }
  }

  /** Up to the length at the first read, so that one busy task cannot keep the others waiting. */
  private async copy(cursor: Cursor, stream: LogStream): Promise<void> {
    const { client, pieces } = this.parts;
    const { container, offsets, ahead = {} } = cursor;
    const knownSizes = container.end || this.isLast ? container.end?.logBytes : cursor.sizes;
    let size = knownSizes?.[stream] ?? Number.POSITIVE_INFINITY;
    while (offsets[stream] < size && !client.isClosed) {
      const piece = (await ahead[stream]) ?? (await pieces.read(container, stream, offsets[stream]));
      ahead[stream] = undefined;
      if (piece.bytes.length === 0) return;
      size = Math.min(size, piece.size);
      for (let at = 0; at < piece.bytes.length; at += MESSAGE_BYTES) {
        const bytes = piece.bytes.subarray(at, at + MESSAGE_BYTES);
        await client.send({ kind: "output", container: container.id, stream, offset: piece.offset + at, bytes });
      }
      offsets[stream] = piece.offset + piece.bytes.length;
    }
  }
}

function stageOf({ startedAt, phase, end }: ContainerView): "waiting" | "running" | "ended" {
  if (end) return "ended";
  return startedAt === undefined || phase === "preparing" ? "waiting" : "running";
}

/** Neither its node nor the cluster has the log, as against a failure of the cluster. */
function isAbsence(error: unknown): boolean {
  return error instanceof HeddleError && error.code === "not-found";
}
