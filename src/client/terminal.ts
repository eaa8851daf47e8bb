// A client's end of a task's terminal. When a gateway, an agent or the network breaks it attaches again, and goes on
// at the same key and the same byte of output.
import { setTimeout as delay } from "node:timers/promises";
import { HeddleError } from "../model/errors.ts";
import type { TerminalSize } from "../model/terminal.ts";
import type { ContainerView } from "../protocol/jobs.ts";
import type { FromTerminal, ToTerminal } from "../protocol/terminal.ts";
import { ResumableBytes } from "../runtime/resumable-bytes.ts";
import type { Stream } from "../runtime/streams/stream.ts";
import type { Transport } from "./transport.ts";

const RETRY_MS = { first: 50, slowest: 1000 };
const ENDPOINT = "GET /v1/jobs/:id/containers/:container/terminal";

export interface TerminalScreen {
  readonly size: TerminalSize;
  /** Resolves when it can take more. */
  write(bytes: Uint8Array): Promise<void>;
  /** At the first attach, and at each after a break. */
  attached?(): void;
  /** At each failed attempt, too. Throw to give up. */
  broke?(cause: string): void;
}

export class TerminalConnection {
  private readonly transport: Transport;
  private readonly container: Pick<ContainerView, "job" | "id">;
  private readonly screen: TerminalScreen;
  private readonly name = crypto.randomUUID();
  private readonly bytes = new ResumableBytes();
  private stream: Stream<FromTerminal, ToTerminal> | undefined;
  private retryMs = RETRY_MS.first;

  constructor(transport: Transport, container: Pick<ContainerView, "job" | "id">, screen: TerminalScreen) {
    this.transport = transport;
    this.container = container;
    this.screen = screen;
  }

  /** Keys are kept while it is not attached. Wait for one call before the next. */
  type(keys: Uint8Array): Promise<void> {
    return this.bytes.send(keys);
  }

  resize(size: TerminalSize): void {
    this.stream?.sendUrgent({ kind: "resize", size });
  }

  /** Resolves once the task's last output is written. It rejects with `not-found` if the node has no such terminal. */
  async run(): Promise<void> {
    for (;;) {
      try {
        return await this.attach();
      } catch (error) {
        if (!(error instanceof HeddleError) || error.code !== "unavailable") throw error;
        this.screen.broke?.(error.message);
      } finally {
        this.stream?.close();
      }
      await delay(this.retryMs);
      this.retryMs = Math.min(2 * this.retryMs, RETRY_MS.slowest);
    }
  }

  private async attach(): Promise<void> {
    const { bytes, screen } = this;
    const params = { id: this.container.job, container: this.container.id };
    const patienceMs = { unreachable: 0, unavailable: 0, proxy: 0 };
    const stream = await this.transport.openStream(ENDPOINT, { params, patienceMs });
    this.stream = stream;
    void stream.send({ kind: "attach", client: this.name, offset: bytes.received, size: screen.size });
    stream.onUrgent((message) => message.kind === "received" && bytes.confirm(message.offset));
    for await (const message of stream) {
      if (message.kind === "attached") {
        this.retryMs = RETRY_MS.first;
        bytes.resume(stream, message.offset);
        screen.attached?.();
      } else if (message.kind === "data") {
        await screen.write(message.bytes);
        bytes.countReceived(message.bytes.length);
      } else if (message.kind === "ended") {
        stream.sendUrgent({ kind: "leave" });
        return;
      }
    }
    throw new HeddleError("unavailable", "its terminal's stream was closed");
  }
}
