import { setTimeout as delay } from "node:timers/promises";
import { HeddleError } from "../model/errors.ts";
import type { JobId } from "../model/ids.ts";
import type { ContainerView } from "../protocol/jobs.ts";
import type { Client } from "./client.ts";

/** So much input is remembered, for a task that has to run again. */
const REMEMBERED_BYTES = 64 * 2 ** 20;
const POLL_MS = { fastest: 10, slowest: 500 };

/** Gives the next bytes, an empty piece while there are none, and undefined at the end. */
export type InputSource = (waitMs: number) => Promise<Buffer | undefined>;

/** Feeds each run of a job's one task the same input from its start. It goes on until `signal` aborts. */
export async function forwardInput(client: Client, id: JobId, read: InputSource, signal: AbortSignal): Promise<void> {
  const input = { pieces: [] as Buffer[], bytes: 0, hasEnded: false };
  const nextPiece = async (): Promise<Buffer> => {
    const piece = input.hasEnded ? undefined : await read(POLL_MS.slowest);
    input.hasEnded = piece === undefined;
    input.bytes += piece?.length ?? 0;
    if (input.bytes > REMEMBERED_BYTES) input.pieces = [];
    else if (piece?.length) input.pieces.push(piece);
    return piece ?? Buffer.alloc(0);
  };
  for (let from = 0; !signal.aborted; ) {
    const container = await nextRun(client, id, from, signal);
    if (!container) return;
    if (input.bytes > REMEMBERED_BYTES) {
      throw new HeddleError("limit", "its task had to run again, and its input is too long to repeat; use --file");
    }
    const replay = [...input.pieces];
    for (let offset = 0, isClosed = false; !isClosed && !signal.aborted; ) {
      const piece = replay.shift() ?? (await nextPiece());
      const end = input.hasEnded && replay.length === 0;
      // While nothing comes, a look is enough to notice that the task has moved.
      if (piece.length === 0 && !end) isClosed = (await firstFrom(client, id, container.id))?.end !== undefined;
      else isClosed = await send(client, container, offset, piece, end);
      offset += piece.length;
    }
    from = container.id + 1;
  }
}

async function firstFrom(client: Client, id: JobId, from: number): Promise<ContainerView | undefined> {
  for await (const container of client.containers(id, from)) return container;
  return undefined;
}

async function nextRun(
  client: Client,
  id: JobId,
  from: number,
  signal: AbortSignal,
): Promise<ContainerView | undefined> {
  for (let next = from, waitMs = POLL_MS.fastest; !signal.aborted; waitMs = Math.min(waitMs * 1.3, POLL_MS.slowest)) {
    const container = await firstFrom(client, id, next);
    if (container?.end) next = container.id + 1;
    else if (container?.startedAt !== undefined) return container;
    else await delay(waitMs, undefined, { signal }).catch(() => {});
  }
  return undefined;
}

/** Returns whether the task takes no more. */
async function send(
  client: Client,
  { job, id }: ContainerView,
  offset: number,
  piece: Buffer,
  end: boolean,
): Promise<boolean> {
  for (let sent = 0; ; ) {
    const body = { offset: offset + sent, content: piece.subarray(sent).toString("base64"), end };
    const params = { id: job, container: id };
    const { taken, closed } = await client.transport.call("POST /v1/jobs/:id/containers/:container/stdin", {
      params,
      body,
    });
    if (taken < offset) throw new HeddleError("conflict", "another client feeds its task too");
    sent = taken - offset;
    if (closed || (sent >= piece.length && !end)) return closed;
  }
}
