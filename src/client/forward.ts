// A local port that reaches a task's. Each TCP connection is a stream of its own. One more stream stays open all along,
// and closes when the task ends.
import { once } from "node:events";
import { type AddressInfo, createServer, type Server, type Socket } from "node:net";
import { setTimeout as delay } from "node:timers/promises";
import { codeOf, HeddleError, messageOf } from "../model/errors.ts";
import type { ContainerView } from "../protocol/jobs.ts";
import { FORWARDED_SOCKET, sendBytes, writeBytes } from "../runtime/streams/bytes.ts";
import type { Client } from "./client.ts";
import { isThisMachine } from "./same-machine.ts";

const LOOPBACK = "127.0.0.1";
const REOPEN_MS = 500;
/** How long the connections of a task that has ended may take to deliver its last bytes. */
const DRAIN_MS = 5000;

export interface ForwardOptions {
  /** 0 picks a free one. The default is the task's port, or a free one if the task runs on this machine. */
  localPort?: number;
  /** Told why a connection failed. The forwarding goes on. */
  onProblem?(message: string): void;
}

export interface Forwarding {
  /** On 127.0.0.1. */
  localPort: number;
  /** The ports on which the task listened when the forwarding began. */
  listening: number[];
  /** Resolves when the task has ended, or after `close`. It rejects if the cluster stays away or refuses the token. */
  ended: Promise<void>;
  close(): void;
}

/** `container` is a running one, as `runningTask` gives. */
export async function forwardPort(
  client: Client,
  container: ContainerView,
  port: number,
  { localPort, onProblem }: ForwardOptions = {},
): Promise<Forwarding> {
  const params = { id: container.job, container: container.id };
  const stopping = new AbortController();
  const { signal } = stopping;
  const openWatch = () =>
    client.transport.openStream("GET /v1/jobs/:id/containers/:container/ports", { params, signal });
  const sockets = new Set<Socket>();
  const server = createServer(FORWARDED_SOCKET, (socket) => {
    sockets.add(socket);
    socket.on("error", () => {}).on("close", () => sockets.delete(socket));
    carry(client, { ...params, port }, socket).catch((error) => {
      if (socket.destroyed) return;
      socket.resetAndDestroy();
      onProblem?.(messageOf(error));
    });
  });

  // There the task's port is a local one too. To hold it before the task does would make the task fail.
  const isTasksOwn = (localPort ?? port) === port && (await isThisMachine(client.transport, container.node));
  let watch = await openWatch();
  const first = await watch.receive();
  if (!first) throw new HeddleError("conflict", `task ${container.task} of job ${container.job} has ended`);
  try {
    if (isTasksOwn && localPort === port && !first.ports.includes(port)) {
      throw cannotListen(port, "the task runs on this machine, and will need it");
    }
    await listen(server, localPort ?? (isTasksOwn ? 0 : port));
  } catch (error) {
    watch.close();
    throw error;
  }

  async function untilTaskEnds(): Promise<void> {
    for (let error = await watch.closed; error; error = await watch.closed) {
      if (error.code !== "unavailable") throw error;
      await delay(REOPEN_MS, undefined, { signal });
      watch = await openWatch();
    }
  }

  async function run(): Promise<void> {
    try {
      await untilTaskEnds();
    } catch (error) {
      // The gateway refuses with a conflict once the container has ended.
      if (!signal.aborted && codeOf(error) !== "conflict") throw error;
    } finally {
      const drained = new Promise((resolve) => server.close(resolve));
      await Promise.race([drained, delay(DRAIN_MS, undefined, { signal, ref: false }).catch(() => {})]);
      for (const socket of sockets) socket.destroy();
    }
  }

  const { port: boundPort } = server.address() as AddressInfo;
  return { localPort: boundPort, listening: first.ports, ended: run(), close: () => stopping.abort() };
}

async function listen(server: Server, port: number): Promise<void> {
  try {
    await once(server.listen(port, LOOPBACK), "listening");
  } catch (error) {
    const causes: Record<string, string> = { EADDRINUSE: "it is in use", EACCES: "only root may use it" };
    throw cannotListen(port, causes[codeOf(error) ?? ""] ?? messageOf(error));
  }
}

function cannotListen(port: number, cause: string): HeddleError {
  return new HeddleError("conflict", `cannot listen on local port ${port} (${cause}); name another, or 0 for any`);
}

/** The agent closes the stream once both directions have ended, so closing it here gives the connection up. */
async function carry(
  client: Client,
  params: { id: number; container: number; port: number },
  socket: Socket,
): Promise<void> {
  const gone = new AbortController();
  socket.on("close", () => (socket.readableEnded && socket.writableFinished) || gone.abort());
  const endpoint = "GET /v1/jobs/:id/containers/:container/ports/:port";
  const stream = await client.transport.openStream(endpoint, { params, signal: gone.signal });
  sendBytes(stream, socket, (bytes) => ({ kind: "data", bytes })).then(
    () => stream.end(),
    () => stream.close(),
  );
  for await (const { bytes } of stream) await writeBytes(socket, bytes);
  socket.end();
  // Whatever else the local program sends has nowhere to go.
  await stream.closed;
  socket.destroySoon();
}
