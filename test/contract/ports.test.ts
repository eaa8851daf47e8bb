import { describe, expect, onTestFinished, test } from "vitest";
import { LmdbStore } from "../../src/runtime/embedded/lmdb-store.ts";
import { ThreadBus } from "../../src/runtime/embedded/thread-bus.ts";
import { serveJournals, ThreadJournals } from "../../src/runtime/embedded/thread-journals.ts";
import { openNats } from "../../src/runtime/nats/open.ts";
import { LARGEST_RECORD_BYTES } from "../../src/runtime/ports.ts";
import { onEachNatsVersion, runNats } from "../support/nats.ts";
import { scratch } from "../support/scratch.ts";

/** Each gives a way to connect, as another process or thread would, to one store and bus. */
const FORMS = {
  async embedded() {
    const store = new LmdbStore(scratch());
    const trunk = new ThreadBus();
    onTestFinished(() => Promise.all([trunk.close(), store.close()]));
    return async () => {
      const { port1, port2 } = new MessageChannel();
      serveJournals(store.journals, port1);
      onTestFinished(() => port1.close());
      return { bus: new ThreadBus(trunk.branch()), journals: new ThreadJournals(port2), blobs: store.blobs };
    };
  },
  async nats(server) {
    const urls = [(await runNats(server)).url];
    return async () => {
      const ports = await openNats({ urls, cluster: "test", replicas: 1 }, "test");
      onTestFinished(ports.close);
      return ports;
    };
  },
};

const bytes = (text) => new TextEncoder().encode(text);
const text = (content) => Buffer.from(content).toString();

async function readAll(journals, name, from = 1) {
  const records = await journals.read(name, from, 7);
  if (records.length === 0) return [];
  const rest = await readAll(journals, name, records.at(-1).sequence + 1);
  return [...records.map((record) => [record.sequence, text(record.bytes)]), ...rest];
}

describe("embedded", () => contract(FORMS.embedded));
onEachNatsVersion((server) => contract(() => FORMS.nats(server)));

function contract(open) {
  test("the bus delivers by pattern, to the publisher too, whole at any size, until cancelled", async () => {
    const connect = await open();
    const [{ bus: sender }, { bus: receiver }] = [await connect(), await connect()];
    const heard = [];
    const listen = (bus, who, pattern) =>
      bus.subscribe(pattern, (content, subject) => heard.push([who, subject, text(content)]));
    const hear = async (subject, content, times) => {
      heard.length = 0;
      sender.publish(subject, bytes(content));
      await expect.poll(() => heard.length).toBeGreaterThanOrEqual(times);
      return heard.map(([who, on, said]) => [who, on, said === content]).sort();
    };
    const cancel = listen(receiver, "wild", "a.*.c");
    listen(sender, "self", "a.b.c");
    let subscribed = false;
    receiver.subscribe("ready", () => (subscribed = true));
    await expect.poll(() => sender.publish("ready", bytes("")) ?? subscribed).toBe(true);

    sender.publish("a.b.c.d", bytes("too deep"));
    const both = [
      ["self", "a.b.c", true],
      ["wild", "a.b.c", true],
    ];
    expect(await hear("a.b.c", "small", 2)).toEqual(both);
    expect(await hear("a.b.c", "0123456789".repeat(350_000), 2)).toEqual(both);
    cancel();
    expect(await hear("a.b.c", "after", 1)).toEqual([["self", "a.b.c", true]]);
  });

  test("a journal numbers its records, reads them in order and trims", async () => {
    const { journals } = await (await open())();
    expect([await journals.last("j"), await journals.read("j", 1, 10)]).toEqual([0, []]);
    for (let at = 0; at < 20; at++) expect(await journals.append("j", bytes(`r${at + 1}`), at)).toBe(at + 1);
    await journals.append("j-other", bytes("elsewhere"));
    await journals.trim("j", 1);
    expect(await readAll(journals, "j")).toHaveLength(20);
    await journals.trim("j", 19);
    expect(await readAll(journals, "j")).toEqual([
      [19, "r19"],
      [20, "r20"],
    ]);
    expect(await journals.append("j", new Uint8Array(LARGEST_RECORD_BYTES), 20)).toBe(21);
    expect(await journals.last("j")).toBe(21);
  });

  test("of writers that expect the same last record, the first one too, exactly one wins", async () => {
    const connect = await open();
    const writers = [await connect(), await connect(), await connect()];
    await writers[0].journals.last("race");
    for (let last = 0; last < 10; last++) {
      const results = await Promise.all(
        writers.map(({ journals }, at) => journals.append("race", bytes(`${at}`), last)),
      );
      expect(results.filter((sequence) => sequence !== undefined)).toEqual([last + 1]);
    }
    expect(await writers[0].journals.last("race")).toBe(10);
  });

  test("blobs are stored, replaced, listed and deleted", async () => {
    const { blobs } = await (await open())();
    const contentOf = async (name) => {
      const chunks = [];
      for await (const chunk of await blobs.get(name)) chunks.push(chunk);
      return text(Buffer.concat(chunks));
    };
    const large = "abc".repeat(1_000_000);
    await blobs.put("logs/a b*.txt", [bytes("old")]);
    await blobs.put("logs/a b*.txt", [bytes(large), bytes("!")]);
    await blobs.put("files/empty", []);
    expect((await contentOf("logs/a b*.txt")) === `${large}!`).toBe(true);
    expect(await contentOf("files/empty")).toBe("");
    expect(await blobs.list("logs/")).toMatchObject([{ name: "logs/a b*.txt", size: large.length + 1 }]);
    await blobs.delete("logs/a b*.txt");
    await blobs.delete("never there");
    expect([await blobs.get("logs/a b*.txt"), await blobs.list("logs/")]).toEqual([undefined, []]);
  });

  test("a long journal is read in batches, which are bounded in bytes", async () => {
    const { journals } = await (await open())();
    await Promise.all(Array.from({ length: 300 }, () => journals.append("long", bytes("r"))));
    for (let count = 0; count < 40; count++) await journals.append("long", new Uint8Array(400_000));
    await journals.trim("long", 11);
    const batches = [];
    for (let next = 1; next <= 340; next = batches.at(-1).at(-1) + 1)
      batches.push((await journals.read("long", next, 200)).map(({ sequence }) => sequence));
    expect(batches.flat()).toEqual(Array.from({ length: 330 }, (_, at) => 11 + at));
    expect(batches[0]).toHaveLength(200);
    expect(batches[1].length).toBeLessThan(130);
  });

  test("blobs expire by prefix and age, and a listing follows what others store and delete", async () => {
    const connect = await open();
    const [{ blobs }, { blobs: other }] = [await connect(), await connect()];
    const names = async (prefix) => (await blobs.list(prefix)).map(({ name }) => name);
    await blobs.check();
    for (const name of ["files/kept", "files/deleted", "logs/old", "logs/renewed"]) await other.put(name, [bytes("x")]);
    expect(await names("files/")).toEqual(["files/deleted", "files/kept"]);
    const before = Date.now() + 1;
    await expect.poll(Date.now).toBeGreaterThan(before);
    for (const name of ["logs/renewed", "logs/young", "files/new"]) await other.put(name, [bytes("y")]);
    await other.delete("files/deleted");
    await Promise.all([blobs.expire("logs/", before), other.expire("logs/", before)]);
    expect(await names("files/")).toEqual(["files/kept", "files/new"]);
    expect(await names("")).toEqual(["files/kept", "files/new", "logs/renewed", "logs/young"]);
  });
}
