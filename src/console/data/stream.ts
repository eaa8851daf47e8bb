import { type Endpoint, type InputOf, requestFor, type StreamOf } from "../../api/endpoints.ts";
import { HeddleError } from "../../model/errors.ts";
import { Stream } from "../../runtime/streams/stream.ts";
import { frameToPacket, packetToFrame } from "../../runtime/streams/websocket-frames.ts";
import { withQuery } from "./api.ts";

/** Opens an operation's stream, which `signal` closes. A browser does not say why a WebSocket was refused. */
export function openStream<E extends Endpoint>(
  endpoint: E,
  input: InputOf<E>,
  signal: AbortSignal,
): Promise<StreamOf<E>> {
  signal.throwIfAborted();
  const { path, query = {} } = requestFor(endpoint, input);
  const socket = new WebSocket(location.origin.replace(/^http/, "ws") + withQuery(path, query));
  socket.binaryType = "arraybuffer";
  const abort = (): void => socket.close();
  signal.addEventListener("abort", abort);
  const stream = new Stream({ send: (packet) => socket.send(packetToFrame(packet)), release: () => socket.close() });
  socket.onmessage = ({ data }) => {
    const packet = frameToPacket(new Uint8Array(data));
    if (packet) stream.deliver(packet);
    else stream.broken("the gateway sent something that is not part of a stream");
  };
  return new Promise((resolve, reject) => {
    socket.onopen = () => resolve(stream as unknown as StreamOf<E>);
    socket.onclose = () => {
      signal.removeEventListener("abort", abort);
      stream.broken("the connection to the gateway broke");
      reject(new HeddleError("unavailable", "no WebSocket reaches the gateway; a proxy in front of it must pass them"));
    };
  });
}
