import type { StreamOf } from "../api/endpoints.ts";
import { HeddleError } from "../model/errors.ts";
import type { ContainerId, JobId } from "../model/ids.ts";
import type { InputPiece } from "../protocol/task-io.ts";
import type { Client } from "./client.ts";
import { explainOldGateway, Reopening } from "./reopening.ts";

const INPUT = "GET /v1/jobs/:id/input";
/** So much input is remembered, for a task that has to run again. */
const REMEMBERED_BYTES = 64 * 2 ** 20;
const PIECE_BYTES = 256 * 1024;
const SOURCE_WAIT_MS = 500;

/** Gives the next bytes, an empty piece while there are none, and undefined at the end. */
export type InputSource = (waitMs: number) => Promise<Buffer | undefined>;

/** Feeds each run of a job's one task the same input from its start, until the job finishes or `signal` aborts. */
export async function forwardInput(
  { transport }: Client,
  id: JobId,
  read: InputSource,
  signal: AbortSignal,
): Promise<void> {
  const input = new RememberedInput(read);
  const reopening = new Reopening();
  let run = { container: 0 as ContainerId, taken: 0 };
  for (let from = 0; !signal.aborted; ) {
    const stream = await transport
      .openStream(INPUT, { params: { id }, query: { from }, signal })
      .catch((error) => explainOldGateway(error, transport.url, "input"));
    try {
      const first = await stream.receive();
      if (first?.kind !== "running") return;
      if (first.container !== run.container) run = { container: first.container, taken: 0 };
      from = run.container;
      send(input, run.taken, stream).catch((error) => stream.close(error));
      for await (const message of stream) {
        if (message.kind === "taken") run.taken = message.offset;
        input.forgetBefore(run.taken);
      }
      from = run.container + 1;
    } catch (error) {
      // Giving up would cancel the job, so it goes on for as long as a gateway opens the stream.
      reopening.progressed();
      await reopening.after(error, signal);
    } finally {
      stream.close();
    }
  }
}

async function send(input: RememberedInput, from: number, stream: StreamOf<typeof INPUT>): Promise<void> {
  for (let offset = from; !stream.isClosed; ) {
    const piece = await input.pieceAt(offset);
    if (!piece) continue;
    await stream.send(piece);
    if (piece.end) return;
    offset = piece.offset + piece.bytes.length;
  }
}

/** What the source has given: all of it while that is little, and otherwise what the task has yet to take. */
class RememberedInput {
  private readonly read: InputSource;
  private readonly pieces: InputPiece[] = [];
  private length = 0;
  /** A read that a broken stream began is the next stream's too. */
  private reading: Promise<void> | undefined;

  constructor(read: InputSource) {
    this.read = read;
  }

  /** The piece that has this offset, or the last one. Undefined if the source has given nothing for a moment. */
  async pieceAt(offset: number): Promise<InputPiece | undefined> {
    if (offset >= this.length && !this.pieces.at(-1)?.end) {
      this.reading ??= this.readMore();
      await this.reading;
      if (offset >= this.length && !this.pieces.at(-1)?.end) return undefined;
    }
    const piece = this.pieces.findLast((one) => one.offset <= offset);
    if (piece) return piece;
    throw new HeddleError("limit", "its task had to run again, and its input is too long to repeat; use --file");
  }

  forgetBefore(offset: number): void {
    if (this.length <= REMEMBERED_BYTES) return;
    this.pieces.splice(
      0,
      this.pieces.findLastIndex((piece) => piece.offset <= offset),
    );
  }

  private async readMore(): Promise<void> {
    const bytes = await this.read(SOURCE_WAIT_MS);
    this.reading = undefined;
    if (!bytes) this.add(Buffer.alloc(0), true);
    else for (let at = 0; at < bytes.length; at += PIECE_BYTES) this.add(bytes.subarray(at, at + PIECE_BYTES), false);
  }

  private add(bytes: Buffer, end: boolean): void {
    this.pieces.push({ kind: "input", offset: this.length, bytes, end });
    this.length += bytes.length;
  }
}
