import type { Socket } from "node:net";
import type { StreamMessage } from "../../protocol/stream-packets.ts";
import { Stream } from "../../runtime/streams/stream.ts";
import { frameToPacket, packetToFrame } from "../../runtime/streams/websocket-frames.ts";

const LENGTH_BYTES = 4;

/** A stream between an agent and a terminal's holder. The frames are those of a WebSocket, each after its length. */
export function streamOverSocket<In extends StreamMessage, Out extends StreamMessage>(socket: Socket): Stream<In, Out> {
  const stream = new Stream<In, Out>({
    send(packet) {
      const frame = packetToFrame(packet);
      const length = Buffer.alloc(LENGTH_BYTES);
      length.writeUInt32BE(frame.length);
      socket.write(Buffer.concat([length, frame]));
    },
    release: () => socket.end(),
  });
  let unread: Buffer = Buffer.alloc(0);
  socket.on("data", (bytes: Buffer) => {
    unread = unread.length > 0 ? Buffer.concat([unread, bytes]) : bytes;
    while (unread.length >= LENGTH_BYTES) {
      const end = LENGTH_BYTES + unread.readUInt32BE();
      if (unread.length < end) return;
      const packet = frameToPacket(unread.subarray(LENGTH_BYTES, end));
      unread = unread.subarray(end);
      if (packet) stream.deliver(packet);
      else socket.destroy();
    }
  });
  socket.on("error", () => {}).on("close", () => stream.broken("the connection to its terminal broke on the node"));
  return stream;
}
