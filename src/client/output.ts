import type { StreamOf } from "../api/endpoints.ts";
import type { OutputMessage } from "../api/output.ts";
import { invariant } from "../model/errors.ts";
import type { ContainerId, JobId } from "../model/ids.ts";
import type { LogStream } from "../protocol/container.ts";
import type { TaskChoice } from "../protocol/job-queries.ts";
import type { ContainerView, JobView } from "../protocol/jobs.ts";
import type { LogOffsets } from "../protocol/task-io.ts";
import type { Client } from "./client.ts";
import { explainOldGateway, Reopening } from "./reopening.ts";

const OUTPUT = "GET /v1/jobs/:id/output";

export type OutputEvent =
  | { kind: "output"; container: ContainerView; stream: LogStream; bytes: Buffer }
  /** The container has ended, and all of its output has come. */
  | { kind: "ended"; container: ContainerView }
  /** Output that is `delayed` is asked for again, and in the end comes or is `missing`. */
  | { kind: "missing" | "dropped" | "delayed"; container: ContainerView; message: string }
  /** The job, as it was before the output that came last. */
  | { kind: "job"; job: JobView };

/**
 * The output of a job, or of one of its tasks. The offsets live here, so a gateway can die in between and no byte is
 * lost or repeated.
 */
export async function* readOutput(
  { transport }: Client,
  id: JobId,
  follow: boolean,
  task?: TaskChoice,
): AsyncGenerator<OutputEvent> {
  const position = new Position();
  const reopening = new Reopening();
  for (;;) {
    const stream = await transport
      .openStream(OUTPUT, { params: { id }, query: { follow, task: task?.task, group: task?.group } })
      .catch((error) => explainOldGateway(error, transport.url, "output"));
    try {
      position.sendTo(stream);
      for await (const message of stream) {
        if (message.kind !== "container") reopening.progressed();
        yield* position.advance(message);
      }
      return;
    } catch (error) {
      await reopening.after(error);
    } finally {
      stream.close();
    }
  }
}

/** How far a job's output has been read. */
class Position {
  /** The containers that have been named, and whose output is not all here. */
  private readonly open = new Map<ContainerId, { container: ContainerView; offsets: LogOffsets }>();
  private next: ContainerId = 0;
  private job: JobView | undefined;
  private hasToldOfDelay = false;

  sendTo(stream: StreamOf<typeof OUTPUT>): void {
    for (const [container, { offsets }] of this.open) void stream.send({ kind: "position", container, ...offsets });
    void stream.send({ kind: "start", from: this.next });
  }

  *advance(message: OutputMessage): Generator<OutputEvent> {
    if (message.kind === "caught-up") {
      this.job = message.job ?? this.job;
      if (this.job) yield { kind: "job", job: this.job };
      return;
    }
    if (message.kind === "container") {
      const { container } = message;
      const offsets = this.open.get(container.id)?.offsets ?? { stdout: 0, stderr: 0 };
      this.open.set(container.id, { container, offsets });
      this.next = Math.max(this.next, container.id + 1);
      return;
    }
    const known = this.open.get(message.container);
    invariant(known !== undefined, "a gateway names a container before its output");
    const { container, offsets } = known;
    if (message.kind === "output") {
      const { stream, offset, bytes } = message;
      if (offset > offsets[stream]) {
        const dropped = `${offset - offsets[stream]} bytes of the ${stream} of task ${container.task}`;
        yield { kind: "dropped", container, message: `${dropped} were dropped, since it outgrew the limit for logs` };
      }
      offsets[stream] = offset + bytes.length;
      yield { kind: "output", container, stream, bytes: Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length) };
    } else if (message.kind === "ended") {
      this.open.delete(container.id);
      yield { kind: "ended", container };
    } else if (message.kind === "missing" || !this.hasToldOfDelay) {
      this.hasToldOfDelay ||= message.kind === "delayed";
      yield { kind: message.kind, container, message: message.message };
    }
  }
}
