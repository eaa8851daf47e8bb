import { expect, test } from "vitest";
import { HeddleError } from "../../src/model/errors.ts";
import { Subjects } from "../../src/protocol/layout.ts";
import { WINDOW_BYTES } from "../../src/protocol/stream-packets.ts";
import { Subscriptions } from "../../src/runtime/embedded/subscriptions.ts";
import { agentRights } from "../../src/runtime/nats/permissions.ts";
import { relay } from "../../src/runtime/streams/relay.ts";
import { Stream } from "../../src/runtime/streams/stream.ts";
import { StreamDialer } from "../../src/runtime/streams/stream-dialer.ts";
import { StreamServer } from "../../src/runtime/streams/stream-server.ts";
import { frameToPacket, packetToFrame } from "../../src/runtime/streams/websocket-frames.ts";
import { Random } from "../../src/simulator/clock/random.ts";
import { VirtualClock } from "../../src/simulator/clock/virtual-clock.ts";

const subjects = new Subjects("main");
const data = (length, fill = 0) => ({ kind: "data", bytes: new Uint8Array(length).fill(fill) });
const microtasks = () => new Promise((resolve) => process.nextTick(resolve));

/** A gateway and an agent on a bus that drops, repeats and delays by `faults`, on the virtual clock. */
function world(handlers, faults = {}, seed = 1) {
  const clock = new VirtualClock(0);
  const random = new Random(seed);
  const subscriptions = new Subscriptions();
  const published = [];
  const bus = {
    publish(subject, bytes) {
      published.push({ subject, bytes });
      const copies = random.chance(faults.drop ?? 0) ? 0 : random.chance(faults.repeat ?? 0) ? 2 : 1;
      for (let copy = 0; copy < copies; copy++) {
        const delayMs = random.chance(faults.straggle ?? 0) ? random.between(100, 5000) : 1;
        clock.after(delayMs, () => {
          for (const deliver of subscriptions.matching(subject)) deliver(bytes, subject);
        });
      }
    },
    subscribe: (pattern, deliver) => subscriptions.add(pattern, deliver),
  };
  let starts = 0;
  const startAgent = () => new StreamServer({ node: "n1", instance: `${++starts}`, clock, bus, subjects, handlers });
  const dialer = new StreamDialer("g1", clock, bus, subjects);

  /** Lets promises settle between the clock's events. */
  async function run(ms, done = () => false) {
    for (const end = clock.now() + ms; clock.now() < end && !done(); ) {
      await microtasks();
      let looks = 0;
      clock.run(end - clock.now(), () => looks++ > 0);
    }
    await microtasks();
  }

  async function settle(promise) {
    let isSettled = false;
    const outcome = promise.catch((error) => error).finally(() => (isSettled = true));
    await run(600_000, () => isSettled);
    expect(isSettled).toBe(true);
    return outcome;
  }

  /** A client's stream, through the gateway's relay, to the agent. */
  function open(kind, request = {}) {
    const to = (end) => ({ send: (packet) => clock.after(1, () => end().deliver(framed(packet))), release() {} });
    const client = new Stream(to(() => near));
    const near = new Stream(to(() => client));
    void relay(near, dialer.open("n1", kind, request));
    return client;
  }

  return { agent: startAgent(), startAgent, bus, dialer, faults, published, random, run, settle, open };
}

const framed = (packet) => frameToPacket(packetToFrame(packet));

async function readAll(stream) {
  const messages = [];
  for await (const message of stream) messages.push(message);
  return messages;
}

async function echo(_, stream) {
  for await (const message of stream) await stream.send(message);
}

const untilClosed = (_, stream) => stream.closed;

test.each([1, 2, 3, 4, 5])("streams stay whole and in order on a faulty bus, and open once: seed %i", async (seed) => {
  const opened = [];
  const handlers = { echo: (request, stream) => opened.push(request.index) && echo(request, stream) };
  const { open, settle, random } = world(handlers, { drop: 0.15, repeat: 0.15, straggle: 0.1 }, seed);
  const outline = ({ at, bytes }) => [at, bytes.length, bytes.at(-1)];
  const talks = [0, 1, 2].map(async (index) => {
    const stream = open("echo", { index });
    const sent = Array.from({ length: 60 }, (_, at) => ({ ...data(random.pick([0, 1, 900, 200_000]), at), at }));
    const heard = readAll(stream);
    for (const message of sent) await stream.send(message);
    stream.end();
    expect((await heard).map(outline)).toEqual(sent.map(outline));
  });
  expect(await settle(Promise.all(talks))).toEqual([undefined, undefined, undefined]);
  expect(opened).toEqual([0, 1, 2]);
});

test("a reader that stalls stops the writer at the far end, and holds up no other stream", async () => {
  let sentBytes = 0;
  async function flood(_, stream) {
    while (await stream.send(data(65_536))) sentBytes += 65_536;
  }
  const { open, run, settle } = world({ flood, echo });
  const stalled = open("flood");
  await run(60_000);
  const whileStalled = sentBytes;
  expect(whileStalled).toBeGreaterThan(WINDOW_BYTES);
  expect(whileStalled).toBeLessThan(2.2 * WINDOW_BYTES);

  const other = open("echo");
  other.send({ kind: "hello" });
  expect(await settle(other.receive())).toEqual({ kind: "hello" });
  for (let taken = 0; taken < 100; taken++) await settle(stalled.receive());
  expect(sentBytes).toBeGreaterThanOrEqual(100 * 65_536);
});

test("an urgent message and a close overtake the bytes that nobody reads", async () => {
  const seen = [];
  async function deaf(_, stream) {
    stream.onUrgent(({ name }) => seen.push(name));
    seen.push((await stream.closed)?.message);
  }
  const { open, run } = world({ deaf });
  const stream = open("deaf");
  let sent = 0;
  void (async () => {
    while (await stream.send(data(500_000))) sent++;
  })();
  await run(10_000);
  expect(sent).toBeLessThan(8);
  stream.sendUrgent({ kind: "signal", name: "SIGINT" });
  await run(100);
  expect(seen).toEqual(["SIGINT"]);
  stream.close(new HeddleError("conflict", "gave up"));
  await run(100);
  expect(seen).toEqual(["SIGINT", "gave up"]);
});

test("a slow reader gets all that was sent before a failure, and then the failure", async () => {
  async function fails(_, stream) {
    for (let count = 0; count < 20; count++) await stream.send(data(100_000));
    throw new HeddleError("not-found", "the file has gone");
  }
  const { open, run, settle } = world({ fails });
  const stream = open("fails");
  await run(60_000);
  for (let count = 0; count < 20; count++) expect((await settle(stream.receive())).bytes).toHaveLength(100_000);
  expect(await settle(stream.receive())).toMatchObject({ code: "not-found", message: "the file has gone" });
});

test("a writer that ignores the window is cut off", async () => {
  const sent = [];
  const stream = new Stream({ send: (packet) => sent.push(packet), release() {} });
  for (let count = 0; count < 100; count++) stream.deliver({ type: "message", message: data(65_536) });
  expect(sent).toMatchObject([{ type: "close", error: { code: "limit" } }]);
  await expect(stream.receive()).rejects.toThrow("did not wait");
});

test("an unknown kind is refused, and so is an agent that never answers", async () => {
  const { open, settle, dialer } = world({});
  expect(await settle(open("toString").closed)).toMatchObject({
    code: "invalid",
    message: expect.stringContaining("has no stream toString"),
  });
  const error = await settle(dialer.open("n2", "echo", {}).closed);
  expect([error.code, error.message]).toEqual(["unavailable", "the agent of node n2 does not answer"]);
});

test("silent streams share one keep-alive, which ends with the last of them", async () => {
  const { open, run, published } = world({ untilClosed });
  const streams = Array.from({ length: 200 }, () => open("untilClosed"));
  await run(1000);
  published.length = 0;
  await run(60_000);
  expect(published).toHaveLength(60);
  expect(streams.some(({ isClosed }) => isClosed)).toBe(false);
  for (const stream of streams) stream.close();
  await run(60_000);
  published.length = 0;
  await run(60_000);
  expect(published).toEqual([]);
});

test("a stream outlasts a short outage of the bus, and both ends notice a long one", async () => {
  const ends = [];
  const { open, run, settle, faults } = world({ echo: (_, stream) => echo(_, stream).catch((end) => ends.push(end)) });
  const stream = open("echo");
  await run(1000);
  faults.drop = 1;
  stream.send({ kind: "hello" });
  await run(10_000);
  faults.drop = 0;
  expect(await settle(stream.receive())).toEqual({ kind: "hello" });
  faults.drop = 1;
  await run(20_000);
  expect(stream.isClosed).toBe(true);
  expect([await stream.closed, ...ends].map(({ code }) => code)).toEqual(["unavailable", "unavailable"]);
});

test("a restarted agent breaks the old streams, and no late frame opens them again", async () => {
  let openings = 0;
  const { agent, startAgent, bus, open, run, faults, published } = world({
    untilClosed: (_, stream) => ++openings && stream.closed,
  });
  const stream = open("untilClosed");
  await run(1000);
  faults.drop = 1;
  agent.close();
  faults.drop = 0;
  startAgent();
  await run(3000);
  expect(stream.isClosed).toBe(true);
  expect((await stream.closed).message).toBe("the agent of node n1 has stopped or restarted");
  for (const { subject, bytes } of [...published]) bus.publish(subject, bytes);
  await run(60_000);
  expect(openings).toBe(1);
  open("untilClosed");
  await run(1000);
  expect(openings).toBe(2);
});

test("streams keep to the subjects that an agent's credentials allow", () => {
  const { publish, subscribe } = agentRights("main", "gpu.7");
  expect(subjects.streamsFromAgent("g1", "gpu.7").startsWith(publish.slice(0, -1))).toBe(true);
  expect(subjects.streamsToAgent("gpu.7").startsWith(subscribe.slice(0, -1))).toBe(true);
});

test("a frame keeps its bytes, newlines included, and a malformed one is no packet", () => {
  const packet = { type: "message", message: { kind: "data", note: "a\nb", bytes: Uint8Array.of(10, 0, 255, 10) } };
  expect(framed(packet)).toEqual(packet);
  const malformed = ["", "null", "7", "{}", '{"type":"message"}', '{"type":"taken","count":-1}', '{"type":"open"}'];
  malformed.push('{"type":"message","message":{"kind":"data","bytes":"text"}}', '{"type":"close","error":{}}');
  for (const text of malformed) expect(frameToPacket(Buffer.from(text)), text).toBeUndefined();
});
