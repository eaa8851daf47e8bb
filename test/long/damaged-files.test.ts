import { readFileSync, rmSync, statSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { open } from "lmdb";
import { expect, test } from "vitest";
import { LmdbStore } from "../../src/runtime/embedded/lmdb-store.ts";
import { heddleHome } from "../support/heddle.ts";
import { scratch } from "../support/scratch.ts";

/** A stopped cluster that has run one job, and a backup of it. */
async function usedHome() {
  const heddle = heddleHome();
  const up = await heddle.up();
  await heddle.succeed("run", "--name", "remembered", "--", "true");
  await expect.poll(() => heddle.succeed("jobs")).toContain("remembered");
  await heddle.succeed("backup", "saved");
  await stop(up);
  return heddle;
}

async function stop(up) {
  up.child.kill("SIGTERM");
  await up.done;
}

test("a truncated store is named with its fix, is left as it is, and can be restored", async () => {
  const heddle = await usedHome();
  const file = join(heddle.home, "embedded/store/data.mdb");
  for (const [size, command] of [
    [statSync(file).size / 2, ["up", "--port", 0]],
    [8192, ["backup", "other"]],
    [100, ["up", "--port", 0]],
    [0, ["up", "--port", 0]],
  ]) {
    truncateSync(file, size);
    const { code, stderr } = await heddle.run(...command);
    expect([code, statSync(file).size]).toEqual([1, size]);
    expect(stderr).toContain(`${file} is truncated or damaged; restore a backup`);
  }
  await heddle.succeed("restore", "saved", "--replace");
  await heddle.up();
  expect(await heddle.succeed("jobs")).toContain("remembered");
});

test("a damaged history index is built again, whether or not its gateway had closed it", async () => {
  const heddle = await usedHome();
  const index = join(heddle.home, "embedded/gateway/history");
  const file = join(index, "data.mdb");
  const truncate = () => truncateSync(file, 12_288);
  const overwrite = () => writeFileSync(file, readFileSync(file).fill(0xa5, 8192));
  for (const [damage, wasClosed] of [
    [truncate, true],
    [truncate, false],
    [overwrite, false],
  ]) {
    damage();
    if (!wasClosed) rmSync(join(index, "closed"));
    const up = await heddle.up();
    expect(await heddle.succeed("jobs")).toContain("remembered");
    expect(up.stderr).toContain("is built again");
    await stop(up);
  }
  rmSync(join(index, "closed"));
  expect((await heddle.up()).stderr).not.toContain("is built again");
});

test("embedded blobs of release 0.1, which have no key by age, expire", async () => {
  const directory = scratch();
  let store = new LmdbStore(directory);
  await store.blobs.put("logs/old", [Buffer.from("x")]);
  await store.close();
  const root = open({ path: directory, noSubdir: false });
  await root.openDB("blobs-by-age").drop();
  await root.close();
  store = new LmdbStore(directory);
  await store.blobs.expire("logs/", Date.now() + 1);
  expect(await store.blobs.list("")).toEqual([]);
  await store.close();
});
