// An agent's side of its streams: it accepts the gateways' connections, and hands each stream to its kind's handler.
import { HeddleError } from "../../model/errors.ts";
import type { NodeName } from "../../model/ids.ts";
import type { Subjects } from "../../protocol/layout.ts";
import { type Opening, packStreamFrame, readStreamFrame, type StreamFrame } from "../../protocol/stream-frames.ts";
import type { StreamKind, StreamKinds } from "../../protocol/streams.ts";
import type { Bus, Cancel, Clock } from "../ports.ts";
import { Connection } from "./connection.ts";
import { type Stream, serveStream } from "./stream.ts";

/** An agent's end of a stream of this kind. */
export type StreamToGateway<K extends StreamKind> = Stream<StreamKinds[K]["toAgent"], StreamKinds[K]["fromAgent"]>;

/** The stream closes when the handler returns, or with the error that it throws. */
export type StreamHandler<K extends StreamKind> = (
  request: StreamKinds[K]["request"],
  stream: StreamToGateway<K>,
) => Promise<void>;

export type StreamHandlers = { [K in StreamKind]?: StreamHandler<K> };

export interface StreamServerParts {
  node: NodeName;
  /** Different for every start of the agent. */
  instance: string;
  clock: Clock;
  bus: Bus;
  subjects: Subjects;
  handlers: StreamHandlers;
}

export class StreamServer {
  private readonly parts: StreamServerParts;
  private readonly connections = new Map<string, { gateway: string; connection: Connection }>();
  private readonly unsubscribe: Cancel;
  private lastKey = 0;

  constructor(parts: StreamServerParts) {
    this.parts = parts;
    this.unsubscribe = parts.bus.subscribe(parts.subjects.streamsToAgent(parts.node), (bytes) => {
      const frame = readStreamFrame(bytes);
      if (frame) this.receive(frame);
    });
  }

  close(): void {
    for (const key of this.connections.keys()) this.hangUp(key, "the agent is stopping");
    this.unsubscribe();
  }

  private receive(frame: StreamFrame): void {
    const { gateway, key = "" } = frame;
    if (frame.kind === "hello") this.accept(gateway, frame.attempt);
    else if (frame.kind === "reset") this.hangUp(key, "the gateway has hung up");
    else if (!this.connections.has(key)) this.send({ kind: "reset", gateway, key });
    else if (frame.kind === "segment") this.connections.get(key)?.connection.receive(frame);
  }

  /** A repeated hello makes a second connection, which the gateway resets. */
  private accept(gateway: string, attempt: number): void {
    const key = `${this.parts.instance}/${++this.lastKey}`;
    const connection = new Connection(this.parts.clock, {
      transmit: (segment) => this.send({ ...segment, gateway, key }),
      opened: (stream, opening) => void serveStream(stream, () => this.serve(stream, opening)),
      silent: () => this.hangUp(key, "the gateway does not answer"),
    });
    this.connections.set(key, { gateway, connection });
    this.send({ kind: "welcome", gateway, key, attempt });
    connection.start();
  }

  private serve(stream: Stream, { kind, request }: Opening): Promise<void> {
    const { handlers, node } = this.parts;
    const handler = Object.hasOwn(handlers, kind) ? handlers[kind as StreamKind] : undefined;
    if (!handler) throw new HeddleError("invalid", `the agent of node ${node} has no stream ${kind}; upgrade it`);
    return handler(request as never, stream as never);
  }

  private hangUp(key: string, cause: string): void {
    const known = this.connections.get(key);
    if (!known) return;
    this.connections.delete(key);
    this.send({ kind: "reset", gateway: known.gateway, key });
    known.connection.close(cause);
  }

  private send(frame: StreamFrame): void {
    const { bus, subjects, node } = this.parts;
    bus.publish(subjects.streamsFromAgent(frame.gateway, node), packStreamFrame(frame));
  }
}
