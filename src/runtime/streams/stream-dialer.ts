/**
 * A gateway's side of its streams to agents. It keeps one connection to each agent with which it has streams.
 *
 * A connection begins with a handshake, in which the agent gives it a key that it has never used before. So no frame
 * of an earlier connection, however late it comes, can open a stream again or put bytes into another.
 */
import type { NodeName } from "../../model/ids.ts";
import type { Subjects } from "../../protocol/layout.ts";
import { packStreamFrame, readStreamFrame, type StreamFrame } from "../../protocol/stream-frames.ts";
import type { StreamKind, StreamKinds } from "../../protocol/streams.ts";
import type { Bus, Cancel, Clock } from "../ports.ts";
import { Connection } from "./connection.ts";
import type { Stream } from "./stream.ts";

const HELLO_MS = 500;
const MOST_HELLOS = 20;
const MOST_IDLE_BEATS = 15;

/** A gateway's end of a stream of this kind. */
export type StreamToAgent<K extends StreamKind> = Stream<StreamKinds[K]["fromAgent"], StreamKinds[K]["toAgent"]>;

interface Line {
  connection: Connection;
  attempt: number;
  /** Absent until the agent has answered. */
  key?: string;
  cancelHello?: Cancel;
}

export class StreamDialer {
  private readonly gateway: string;
  private readonly clock: Clock;
  private readonly bus: Bus;
  private readonly subjects: Subjects;
  private readonly lines = new Map<NodeName, Line>();
  private readonly unsubscribe: Cancel;
  private lastAttempt = 0;
  private isClosed = false;

  /** The name `gateway` must be different for every start. */
  constructor(gateway: string, clock: Clock, bus: Bus, subjects: Subjects) {
    this.gateway = gateway;
    this.clock = clock;
    this.bus = bus;
    this.subjects = subjects;
    this.unsubscribe = bus.subscribe(subjects.streamsFromAgent(gateway), (bytes, subject) => {
      const frame = readStreamFrame(bytes);
      if (frame) this.receive(subjects.publisher(subject), frame);
    });
  }

  isConnected(node: NodeName): boolean {
    return this.lines.get(node)?.key !== undefined;
  }

  /** The stream can be used at once. If the agent refuses it or does not answer, it closes with that error. */
  open<K extends StreamKind>(node: NodeName, kind: K, request: StreamKinds[K]["request"]): StreamToAgent<K> {
    const stream = (this.lines.get(node) ?? this.dial(node)).connection.open(kind, request);
    if (this.isClosed) this.hangUp(node, "the gateway is stopping");
    return stream as unknown as StreamToAgent<K>;
  }

  close(): void {
    this.isClosed = true;
    for (const node of this.lines.keys()) this.hangUp(node, "the gateway is stopping");
    this.unsubscribe();
  }

  private dial(node: NodeName): Line {
    const { gateway } = this;
    const connection = new Connection(this.clock, {
      transmit: (segment) => this.send(node, { ...segment, gateway, key: line.key }),
      idle: (beats) => beats >= MOST_IDLE_BEATS && this.hangUp(node, "the connection was idle"),
      silent: () => this.hangUp(node, silenceOf(node)),
    });
    const line: Line = { connection, attempt: ++this.lastAttempt };
    this.lines.set(node, line);
    this.greet(node, line, MOST_HELLOS);
    return line;
  }

  private greet(node: NodeName, line: Line, triesLeft: number): void {
    if (triesLeft === 0) {
      this.hangUp(node, silenceOf(node));
      return;
    }
    this.send(node, { kind: "hello", gateway: this.gateway, attempt: line.attempt });
    line.cancelHello = this.clock.after(HELLO_MS, () => this.greet(node, line, triesLeft - 1));
  }

  private receive(node: NodeName, frame: StreamFrame): void {
    const line = this.lines.get(node);
    if (frame.kind === "welcome" && line?.attempt === frame.attempt && line.key === undefined) {
      line.key = frame.key;
      line.cancelHello?.();
      line.connection.start();
    } else if (!line || line.key !== frame.key) {
      if (frame.kind !== "reset") this.send(node, { kind: "reset", gateway: this.gateway, key: frame.key });
    } else if (frame.kind === "segment") line.connection.receive(frame);
    else if (frame.kind === "reset") this.hangUp(node, `the agent of node ${node} has stopped or restarted`);
  }

  private hangUp(node: NodeName, cause: string): void {
    const line = this.lines.get(node);
    if (!line) return;
    this.lines.delete(node);
    line.cancelHello?.();
    if (line.key !== undefined) this.send(node, { kind: "reset", gateway: this.gateway, key: line.key });
    line.connection.close(cause);
  }

  private send(node: NodeName, frame: StreamFrame): void {
    this.bus.publish(this.subjects.streamsToAgent(node), packStreamFrame(frame));
  }
}

function silenceOf(node: NodeName): string {
  return `the agent of node ${node} does not answer`;
}
