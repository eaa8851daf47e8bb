import fc from "fast-check";
import { expect, test } from "vitest";
import { ResumableBytes } from "../../src/runtime/resumable-bytes.ts";

const settle = () => new Promise(setImmediate);

/** A sender and a receiver, joined by a connection that loses what is on its way when it breaks. */
function joined() {
  const [sender, receiver] = [new ResumableBytes(), new ResumableBytes()];
  const link = { sender, arrived: [], forth: [], back: [] };
  link.reconnect = () => {
    [link.forth, link.back] = [[], []];
    sender.resume({ send: ({ bytes }) => link.forth.push(bytes) }, receiver.received);
    receiver.resume({ sendUrgent: ({ offset }) => link.back.push(offset) }, 0);
  };
  link.deliver = () => {
    const bytes = link.forth.shift();
    if (!bytes) return;
    link.arrived.push(bytes);
    receiver.countReceived(bytes.length);
  };
  link.confirm = () => link.back.length > 0 && sender.confirm(link.back.shift());
  link.reconnect();
  return link;
}

test("bytes arrive once and in order, wherever the connection breaks", async () => {
  const sizes = fc.array(fc.oneof(fc.integer({ min: 1, max: 9 }), fc.integer({ min: 1, max: 200_000 })));
  const steps = fc.array(fc.constantFrom("deliver", "deliver", "confirm", "reconnect"), { size: "medium" });
  const property = fc.asyncProperty(sizes, steps, async (lengths, actions) => {
    const link = joined();
    const pieces = lengths.map((length, at) => Buffer.alloc(length, `${at}abcdef`));
    let isSent = false;
    void (async () => {
      for (const piece of pieces) await link.sender.send(piece);
      isSent = true;
    })();
    for (const action of actions) await settle().then(link[action]);
    while (!isSent || link.forth.length > 0) await settle().then(link.deliver).then(link.confirm);
    expect(Buffer.concat(link.arrived).equals(Buffer.concat(pieces))).toBe(true);
  });
  await fc.assert(property, { numRuns: 50 });
});

test("a sender waits for a receiver that takes nothing, and refuses an offset that it cannot serve", async () => {
  const link = joined();
  void link.sender.send(Buffer.alloc(2 ** 20));
  await settle();
  expect(Buffer.concat(link.forth)).toHaveLength(128 * 1024);
  expect(() => link.sender.confirm(2 ** 20)).toThrow("past the end");
  link.sender.confirm(10);
  expect(() => link.sender.resume({}, 9)).toThrow("no longer kept");
});
