import { MessageChannel, type MessagePort } from "node:worker_threads";
import { pack, unpack } from "../../protocol/codec.ts";
import type { Bus, Cancel } from "../ports.ts";
import { Subscriptions } from "./subscriptions.ts";

type Deliver = (bytes: Uint8Array, subject: string) => void;
type Frame = [subject: string, bytes: Uint8Array];
/** Frames cross as one piece of msgpack, which costs less than cloning each of them. */
type Post = Uint8Array | ["subscribe" | "unsubscribe", string];

/**
 * The embedded bus: one for each thread, joined in a star around the main thread's. Each knows what its neighbours
 * want, so a frame crosses threads only when somebody there listens.
 */
export class ThreadBus implements Bus {
  private readonly local = new Subscriptions<Deliver>();
  private readonly remote = new Subscriptions<MessagePort>();
  /** For each neighbour, the patterns that it wants. */
  private readonly neighbours = new Map<MessagePort, Map<string, Cancel[]>>();
  private readonly patterns: string[] = [];
  /** Waking a thread is the largest cost of a frame, so those of one event are posted together. */
  private outgoing = new Map<MessagePort, Frame[]>();
  private arrived: [...Frame, readonly Deliver[]][] = [];
  private isFlushRequested = false;

  /** A worker passes the port that the main thread's `branch` gave it. */
  constructor(trunk?: MessagePort) {
    if (trunk) this.join(trunk);
  }

  branch(): MessagePort {
    const { port1, port2 } = new MessageChannel();
    this.join(port1);
    return port2;
  }

  publish(subject: string, bytes: Uint8Array): void {
    this.route(subject, bytes);
  }

  subscribe(pattern: string, deliver: Deliver): Cancel {
    const cancel = this.local.add(pattern, deliver);
    this.want(pattern);
    return () => {
      cancel();
      this.unwant(pattern);
    };
  }

  close(): void {
    for (const port of this.neighbours.keys()) port.close();
  }

  private join(port: MessagePort): void {
    const wanted = new Map<string, Cancel[]>();
    const forget = (pattern: string): void => {
      wanted.get(pattern)?.pop()?.();
      this.unwant(pattern, port);
    };
    for (const pattern of this.patterns) port.postMessage(["subscribe", pattern] satisfies Post);
    this.neighbours.set(port, wanted);
    port.on("message", (post: Post) => {
      if (post instanceof Uint8Array)
        for (const [subject, bytes] of unpack<Frame[]>(post)) this.route(subject, bytes, port);
      else if (post[0] === "unsubscribe") forget(post[1]);
      else {
        // Only the first of equal subscriptions routes, and it is the last to be taken back.
        const cancels = wanted.get(post[1]) ?? [];
        wanted.set(post[1], [...cancels, cancels.length === 0 ? this.remote.add(post[1], port) : () => {}]);
        this.want(post[1], port);
      }
    });
    port.on("close", () => {
      this.neighbours.delete(port);
      for (const [pattern, cancels] of wanted) while (cancels.length > 0) forget(pattern);
    });
  }

  private want(pattern: string, source?: MessagePort): void {
    this.patterns.push(pattern);
    this.tell(["subscribe", pattern], source);
  }

  private unwant(pattern: string, source?: MessagePort): void {
    this.patterns.splice(this.patterns.indexOf(pattern), 1);
    this.tell(["unsubscribe", pattern], source);
  }

  private tell(post: Post, source: MessagePort | undefined): void {
    for (const port of this.neighbours.keys()) if (port !== source) port.postMessage(post);
  }

  private route(subject: string, bytes: Uint8Array, source?: MessagePort): void {
    for (const port of this.remote.matching(subject)) {
      if (port === source) continue;
      const frames = this.outgoing.get(port);
      if (frames) frames.push([subject, bytes]);
      else this.outgoing.set(port, [[subject, bytes]]);
    }
    const subscribers = this.local.matching(subject);
    if (subscribers.length > 0) this.arrived.push([subject, bytes, subscribers]);
    if (this.isFlushRequested) return;
    this.isFlushRequested = true;
    // Later, so that no publisher is re-entered.
    queueMicrotask(() => this.flush());
  }

  private flush(): void {
    const { arrived } = this;
    this.arrived = [];
    this.isFlushRequested = false;
    // Posting a view would clone all of the buffer behind it.
    for (const [port, frames] of this.outgoing) port.postMessage(new Uint8Array(pack(frames)) satisfies Post);
    this.outgoing = new Map();
    for (const [subject, bytes, subscribers] of arrived) for (const deliver of subscribers) deliver(bytes, subject);
  }
}
