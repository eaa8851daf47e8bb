import { HeddleError, messageOf } from "../../model/errors.ts";
import type { LogStream } from "../../protocol/container.ts";
import type { ContainerView } from "../../protocol/job-views.ts";
import { request } from "./api.ts";
import { openStream } from "./stream.ts";

const AGAIN_MS = 1000;
/** No log is that long, so nothing is read from here. */
const BEYOND_ALL = Number.MAX_SAFE_INTEGER;

export interface TailListener {
  text(more: string): void;
  /** Undefined when all is well again. */
  trouble(message: string | undefined): void;
}

/** Follows one log from its last `tailBytes` on, until its container has ended or `signal` aborts. */
export async function followTail(
  { job: id, id: container, end }: ContainerView,
  name: LogStream,
  tailBytes: number,
  listener: TailListener,
  signal: AbortSignal,
): Promise<void> {
  const decoder = new TextDecoder();
  let offset: number | undefined;
  while (!signal.aborted) {
    try {
      // Also after a break, since only this request says why it is refused.
      const answer = await request("GET /v1/jobs/:id/containers/:container/logs/:stream", {
        params: { id, container, stream: name },
        query: { offset: BEYOND_ALL },
      });
      offset ??= Math.max(0, Number(answer.headers.get("heddle-log-size")) - tailBytes);
      const query = { container, follow: true };
      const stream = await openStream("GET /v1/jobs/:id/output", { params: { id }, query }, signal);
      void stream.send({ kind: "position", container, stdout: BEYOND_ALL, stderr: BEYOND_ALL, [name]: offset });
      void stream.send({ kind: "start", from: container + 1 });
      listener.trouble(undefined);
      for await (const message of stream) {
        if ("message" in message) listener.trouble(message.message);
        if (message.kind !== "output") continue;
        offset = message.offset + message.bytes.length;
        listener.trouble(undefined);
        listener.text(decoder.decode(message.bytes, { stream: true }));
      }
      return;
    } catch (error) {
      if (signal.aborted) return;
      listener.trouble(messageOf(error));
      const code = error instanceof HeddleError ? error.code : undefined;
      if (code === "forbidden" || (end && code === "not-found")) return;
      await new Promise((resolve) => setTimeout(resolve, AGAIN_MS));
    }
  }
}
