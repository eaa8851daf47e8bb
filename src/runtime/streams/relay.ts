import type { StreamMessage } from "../../protocol/stream-packets.ts";
import type { Stream } from "./stream.ts";

/**
 * Joins two streams until both are closed. A message is taken from one only when the other can send it, so a slow
 * reader holds up the writer at the far end. Urgent messages, ends and errors pass through too.
 */
export async function relay<Up extends StreamMessage, Down extends StreamMessage>(
  near: Stream<Up, Down>,
  far: Stream<Down, Up>,
): Promise<void> {
  await Promise.all([pump(near, far), pump(far, near)]);
}

async function pump<Forth extends StreamMessage, Back extends StreamMessage>(
  from: Stream<Forth, Back>,
  to: Stream<Back, Forth>,
): Promise<void> {
  from.onUrgent((message) => to.sendUrgent(message));
  // Otherwise a reader that has stalled would never learn that its peer is gone.
  void from.closed.then(() => to.stopWaiting());
  try {
    for await (const message of from) await to.send(message);
    if (!from.isClosed) to.end();
    to.close(await from.closed);
  } catch (error) {
    to.close(error);
  }
}
