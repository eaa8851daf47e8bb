import { execFileSync, spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { buffer } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { backUp, restore } from "../../src/deploy/backup/backup.ts";
import { natsFile } from "../../src/deploy/install/nats-file.ts";
import { newNatsSeeds } from "../../src/deploy/install/nats-identities.ts";
import { openLayout } from "../../src/runtime/journals/cluster-record.ts";
import { connectNats } from "../../src/runtime/nats/connection.ts";
import { MAX_FILE_STORE_BYTES } from "../../src/runtime/nats/durability.ts";
import { openNats } from "../../src/runtime/nats/open.ts";
import { onEachNatsVersion, runNats, runNatsCluster } from "../support/nats.ts";
import { scratch } from "../support/scratch.ts";

const BLOB_STREAM = "OBJ_heddle_test";
const canMount = spawnSync("unshare", ["--mount", "mount", "-t", "tmpfs", "none", "/mnt"]).status === 0;

async function open(urls, { replicas = 1, cluster = "test" } = {}) {
  const ports = await openNats({ urls, cluster, replicas }, "test");
  onTestFinished(ports.close);
  return ports;
}

/** The servers as another program sees them. */
async function inspect(urls) {
  const connection = await connectNats({ urls }, "inspector");
  onTestFinished(() => connection.close());
  return { connection, streams: (await connection.jetstreamManager({ checkAPI: false })).streams };
}

test("the configurations of heddle init and of Docker Compose set max_file_store", async () => {
  const installation = { servers: ["a"], ports: {}, seeds: newNatsSeeds(), machines: [] };
  for (const text of [await natsFile(installation, "a"), readFileSync("docker-compose.yml", "utf8")])
    expect(text).toContain(`max_file_store: ${MAX_FILE_STORE_BYTES}`);
});

onEachNatsVersion((server) => {
  test("a store that fills half of its disk opens after a restart", async ({ skip }) => {
    skip(!canMount, "it takes root, to mount a small tmpfs");
    const store = scratch();
    execFileSync("mount", ["-t", "tmpfs", "-o", "size=100m", "none", store]);
    onTestFinished(() => void execFileSync("umount", ["--lazy", store]));
    const first = await runNats(server, { store });
    const before = await open([first.url]);
    await before.journals.append("journal", Buffer.from("kept"));
    for (let at = 0; at < 24; at++) await before.blobs.put(`pieces/${at}`, [Buffer.alloc(2_000_000, at)]);
    await first.kill();

    const { journals, blobs } = await open([(await runNats(server, { store })).url]);
    expect(await journals.append("journal", Buffer.from("more"), 1)).toBe(2);
    await blobs.put("pieces/more", [Buffer.alloc(2_000_000)]);
    expect(await blobs.list("pieces/")).toHaveLength(25);
  });

  test("deleted blobs leave no record, those of release 0.1 neither, and a sweep reads few of the others", async () => {
    const urls = [(await runNats(server)).url];
    const { blobs } = await open(urls);
    const { connection, streams } = await inspect(urls);
    const messages = async () => (await streams.info(BLOB_STREAM)).state.messages;
    await blobs.put("files/a", [Buffer.alloc(300_000)]);
    await blobs.delete("files/a");
    expect(await messages()).toBe(0);

    // Release 0.1 stored and deleted with these calls of the client.
    const bucket = await connection.jetstream().views.os("heddle_test");
    for (const name of ["logs/expired", "logs/deleted"]) await bucket.putBlob({ name }, Buffer.from(name));
    await bucket.delete("logs/deleted");
    expect(`${await buffer(await blobs.get("logs/expired"))}`).toBe("logs/expired");
    await blobs.expire("logs/", Date.now() + 1);
    expect(await messages()).toBe(0);

    await Promise.all(Array.from({ length: 300 }, (_, at) => blobs.put(`logs/${at}`, [])));
    await blobs.list("files/");
    const before = blobs.connection.stats().inMsgs;
    await blobs.list("files/");
    await blobs.expire("logs/", 0);
    expect(blobs.connection.stats().inMsgs - before).toBeLessThan(100);
  });

  test("streams grow to three replicas, and are backed up and restored", { timeout: 240_000 }, async () => {
    const urls = (await runNatsCluster(server)).map(({ url }) => url);
    const single = await open(urls);
    await expect.poll(() => openLayout(single.journals)).toBeDefined();
    await Promise.all(Array.from({ length: 100 }, () => single.journals.append("history", Buffer.from("record"))));
    await single.blobs.put("files/a", [Buffer.from("content")]);

    const tripled = await open(urls, { replicas: 3 });
    await Promise.all([tripled.journals.last("history"), tripled.blobs.check()]);
    const { streams } = await inspect(urls);
    const followers = async (name) => (await streams.info(name)).cluster.replicas?.filter(({ current }) => current);
    for (const name of ["heddle_test_history", BLOB_STREAM]) await expect.poll(() => followers(name)).toHaveLength(2);

    await tripled.journals.trim("history", 11);
    const copy = await open(urls, { replicas: 3, cluster: "copy" });
    await restore(backUp(tripled), copy, Date.now());
    await copy.blobs.put("logs/expired", [Buffer.from("x")]);
    await copy.blobs.expire("logs/", Date.now() + 1);
    await copy.journals.drop("jobs-0");
    expect(await copy.blobs.list("")).toMatchObject([{ name: "files/a", size: 7 }]);
    expect(await copy.journals.last("history")).toBe(90);
  });

  test("a journal is read record by record while no consumer can be made", async () => {
    const urls = [(await runNats(server)).url];
    const { connection, streams } = await inspect(urls);
    await streams.add({ name: "heddle_test_j", subjects: ["heddle.test.journal.j"], max_consumers: 1 });
    await (await connection.jetstreamManager()).consumers.add("heddle_test_j", {
      durable_name: "only",
      ack_policy: "explicit",
    });
    const { journals } = await open(urls);
    await Promise.all(Array.from({ length: 100 }, () => journals.append("j", Buffer.from("record"))));
    expect((await journals.read("j", 11, 100)).map(({ sequence }) => sequence).slice(0, 3)).toEqual([11, 12, 13]);
  });
});
