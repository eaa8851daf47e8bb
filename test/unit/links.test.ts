import { expect, test } from "vitest";
import { actorSystem } from "../../actors/create-actors.ts";
import { Links } from "../../src/runtime/links/links.ts";
import { VirtualClock } from "../../src/simulator/clock/virtual-clock.ts";

const release = (id) => ({ kind: "release", id });
const forget = (id) => ({ kind: "forget", id, node: "n" });

/** Two linked ends whose reports have been exchanged. Each lets out what waits when it is woken. */
function linked(near, far) {
  const clock = new VirtualClock(0);
  const wire = { frames: 0, isDown: false };
  const end = (self, other) => {
    const heard = [];
    const owner = {
      transmit(_, frame) {
        wire.frames++;
        if (!wire.isDown) clock.after(1, () => ends[other].links.receive(self, frame));
      },
      linked() {},
      canWait: actorSystem.canWaitForAgent,
      deliver: (_, messages) => heard.push(...messages.map(({ id }) => id)),
      wake: () => clock.soon(() => links.seal()()),
    };
    const links = new Links(self, 1, clock, owner, new Map());
    return { links, heard };
  };
  const ends = { [near]: end(near, far), [far]: end(far, near) };
  ends[near].links.meet(far, 1);
  clock.run(5000);
  wire.frames = 0;
  return { clock, wire, links: ends[near].links, heard: ends[far].heard };
}

test("what is put ahead overtakes a body that waits for its commit", () => {
  const { clock, links, heard } = linked("jobs-0", "control");
  links.put("control", 1, release(1));
  const committed = links.seal();
  links.putAhead("control", 2, release(2));
  links.releaseAhead();
  clock.run(10);
  expect(heard).toEqual([2]);
  committed();
  clock.run(1000);
  expect([heard, links.backlog]).toEqual([[2, 1], 0]);
});

test("nothing overtakes the report", () => {
  const { links, wire } = linked("jobs-0", "control");
  links.meet("control", 2);
  links.putAhead("control", 1, release(1));
  links.releaseAhead();
  expect(wire.frames).toBe(0);
});

test("an agent is told to forget with its next order, or else within a second", () => {
  const { clock, wire, links, heard } = linked("nodes-0", "agent:n");
  links.put("agent:n", 1, forget(1));
  links.seal()();
  links.put("agent:n", 2, release(2));
  links.seal()();
  clock.run(10);
  expect([heard, wire.frames]).toEqual([[1, 2], 1]);
  links.put("agent:n", 2, forget(3));
  clock.run(1010);
  expect(heard).toEqual([1, 2, 3]);
  clock.run(10_000);
  const settled = wire.frames;
  clock.run(60_000);
  expect([links.backlog, wire.frames]).toEqual([0, settled]);
});

test.each([
  ["control", 400],
  ["agent:n", 2600],
])("a body that %s missed comes again within %i ms", (peer, ms) => {
  const { clock, wire, links, heard } = linked("nodes-0", peer);
  wire.isDown = true;
  links.put(peer, 1, release(1));
  links.seal()();
  wire.isDown = false;
  clock.run(ms);
  expect(heard).toEqual([1]);
});
