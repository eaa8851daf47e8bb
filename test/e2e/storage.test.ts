import { execFileSync, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { Client } from "../../src/client/client.ts";
import { HistoryIndex } from "../../src/gateway/history/history-index.ts";
import { FORMAT_VERSION, pack } from "../../src/protocol/codec.ts";
import { LmdbStore } from "../../src/runtime/embedded/lmdb-store.ts";
import { readLayout } from "../../src/runtime/journals/cluster-record.ts";
import { heddleHome, MAIN } from "../support/heddle.ts";

const canMount =
  spawnSync("unshare", ["--map-root-user", "--mount", "mount", "-t", "tmpfs", "none", "/mnt"]).status === 0;
if (!canMount) console.error("skipped the full disk: it takes the right to mount a tmpfs in a namespace");

async function stop(up, signal = "SIGTERM") {
  up.child.kill(signal);
  await up.done;
}

function homeFrom(fixture) {
  const heddle = heddleHome();
  mkdirSync(heddle.home);
  execFileSync("tar", ["-xzf", join("test/fixtures", fixture), "--no-same-owner", "-C", heddle.home]);
  const expected = JSON.parse(readFileSync(join(heddle.home, "expected.json"), "utf8"));
  return { heddle, ...expected, data: join(heddle.home, "embedded/store/data.mdb") };
}

const FIXTURES = readdirSync("test/fixtures").filter((name) => name.startsWith("home-v"));

test("every format has a stored home", () => {
  expect(FIXTURES).toEqual(Array.from({ length: FORMAT_VERSION }, (_, at) => `home-v${at + 1}.tar.gz`));
});

test.each(FIXTURES)("%s opens, with its tokens, queues, history and unfinished work", async (fixture) => {
  const { heddle, token, unfinished, data } = homeFrom(fixture);
  // Read as a gateway would, since a running one drops what is past its retention.
  const store = new LmdbStore(join(data, ".."));
  const history = await HistoryIndex.open(
    join(heddle.directory, "index"),
    (await readLayout(store.journals)).record,
    store.journals,
    console,
  );
  await history.catchUp();
  expect((await history.findJobs({}, 10)).map(({ name, queue, exitCode }) => [name, queue, exitCode])).toEqual([
    ["failed", "root.etl", 3],
    ["succeeded", "root.ml", 0],
  ]);
  await history.close();
  await store.close();

  const up = await heddle.up("--resources", "memory=8Gi,vcores=4");
  const ana = new Client({ url: up.url, token });
  expect(await ana.access.whoami()).toEqual({ user: "ana", groups: ["ml"], role: "user" });
  expect((await ana.wait(unfinished)).tasks.succeeded).toBe(3);
  expect((await ana.queues()).queues.map(({ path }) => path)).toEqual(["root", "root.ml", "root.etl"]);
  expect([(await ana.cluster()).setAside, up.stderr.includes('"level":"error"')]).toEqual([[], false]);
});

test("a store of a newer format is refused untouched", async () => {
  const { heddle, data } = homeFrom(FIXTURES[0]);
  const store = new LmdbStore(join(data, ".."));
  await store.journals.append("nodes-1", pack([FORMAT_VERSION + 1, {}]));
  await store.close();
  const before = readFileSync(data);
  expect(await heddle.run("up", "--port", 0)).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/is newer.*upgrade Heddle\n$/),
  });
  expect(readFileSync(data).equals(before)).toBe(true);
});

test("a job whose record is damaged on the disk is named, and the cluster goes on", async () => {
  const { heddle, data, unfinished } = homeFrom(FIXTURES[0]);
  writeFileSync(data, readFileSync(data, "latin1").replaceAll("/bin/sleep", "/bin/sleeq"), "latin1");
  const up = await heddle.up();
  expect(up.stderr).toContain(`a record of job ${unfinished} is unreadable`);
  expect((await heddle.run("status", unfinished)).stderr).toContain("unreadable and is set aside");
  await expect.poll(() => heddle.succeed("cluster")).toContain(`set aside: job/${unfinished}`);
  expect(await heddle.succeed("run", "--queue", "ml", "--", "echo", "hi")).toBe("hi\n");
});

test("a backup restores in place under a running task, and from one kind of store to the other and back", {
  timeout: 240_000,
}, async () => {
  const heddle = heddleHome();
  const size = ["--resources", "memory=8Gi,vcores=8"];
  let up = await heddle.up(...size, "--queues", heddle.write("queues.yaml", "queues: { ml: { capacity: 100% } }"));
  const submit = (script) =>
    heddle.client().submit({ queue: "ml", directory: heddle.directory, command: ["/bin/sh", "-c", script] });
  const { token } = await heddle.client().access.createToken({ user: "ana" });
  const running = await submit("echo >> runs; until [ -e go ]; do sleep 0.1; done");
  await expect.poll(() => existsSync(join(heddle.directory, "runs"))).toBe(true);
  await heddle.succeed("backup", "first");
  const later = await submit("true");
  await heddle.client().wait(later);
  expect((await heddle.run("restore", "first", "--replace")).stderr).toContain("is running");
  await stop(up, "SIGKILL");

  heddle.write("torn", readFileSync(join(heddle.directory, "first")).subarray(0, -9));
  expect((await heddle.run("restore", "torn", "--replace")).stderr).toContain("damaged");
  expect((await heddle.run("restore", "first")).stderr).toContain("--replace");
  await heddle.succeed("restore", "first", "--replace");
  up = await heddle.up(...size);
  await expect(heddle.client().job(later)).rejects.toMatchObject({ code: "not-found" });
  expect(await submit("true")).toBeGreaterThan(later + 1000);
  heddle.write("go", "");
  expect((await heddle.client().wait(running)).state).toBe("succeeded");
  expect(readFileSync(join(heddle.directory, "runs"), "utf8")).toBe("\n");
  await stop(up);

  const store = new LmdbStore(join(heddle.home, "embedded/store"));
  await store.blobs.put("a/blob", [Buffer.alloc(2_000_000, "x")]);
  await store.close();
  await heddle.succeed("backup", "second");
  await heddle.succeed("restore", "second", "--cluster");
  up = await heddle.up("--cluster", ...size);
  expect((await new Client({ url: up.url, token }).job(running)).state).toBe("succeeded");
  const onNats = await submit("true");
  await heddle.client().wait(onNats);
  await heddle.succeed("backup", "third", "--cluster");
  await stop(up);

  const other = heddleHome();
  await other.succeed("restore", join(heddle.directory, "third"));
  const copy = new LmdbStore(join(other.home, "embedded/store"));
  expect(await copy.blobs.list("a/")).toMatchObject([{ name: "a/blob", size: 2_000_000 }]);
  await copy.close();
  expect((await new Client({ url: (await other.up()).url, token }).job(onNats)).state).toBe("succeeded");
});

test.skipIf(!canMount && !process.env.CI)(
  "a full disk refuses new work, loses nothing, and recovers by itself",
  async () => {
    const { directory, home } = heddleHome();
    mkdirSync(home);
    const script = 'mount -t tmpfs -o size=32m none "$HEDDLE_HOME" && exec "$@" up --port 0 --resources vcores=2';
    const up = spawn("unshare", ["--map-root-user", "--mount", "sh", "-c", script, "sh", process.execPath, MAIN], {
      env: { ...process.env, HEDDLE_HOME: home },
      stdio: ["ignore", "pipe", "ignore"],
    });
    const exited = once(up, "exit");
    onTestFinished(() => up.kill() && exited);
    await once(up.stdout, "data");
    const inside = `/proc/${up.pid}/root${home}`;
    const client = new Client(JSON.parse(readFileSync(join(inside, "client.json"), "utf8")));
    const job = {
      directory,
      count: 6,
      command: ["/bin/sh", "-c", "echo $HEDDLE_TASK_INDEX >> runs; until [ -e go ]; do sleep 0.05; done"],
    };
    const id = await client.submit(job);
    await expect.poll(async () => (await client.job(id)).tasks.running).toBe(2);

    expect(() => writeFileSync(join(inside, "filler"), Buffer.alloc(32 * 2 ** 20))).toThrow(/ENOSPC/);
    writeFileSync(join(directory, "go"), "");
    const { url, token } = JSON.parse(readFileSync(join(inside, "client.json"), "utf8"));
    const post = async (path, body) => {
      const headers = { authorization: `Bearer ${token}`, "content-type": "application/json" };
      return (await fetch(url + path, { method: "POST", headers, body: JSON.stringify(body) })).text();
    };
    await expect.poll(() => post("/v1/jobs", { command: ["true"] })).toMatch(/disk of .* is full/);
    const groups = Array.from({ length: 1000 }, (_, at) => `${at}`.padEnd(128, "x"));
    await expect
      .poll(() => post("/v1/tokens", { user: "ana", groups }))
      .toMatch(/takes no writes: the disk of .* is full/);

    rmSync(join(inside, "filler"));
    expect(await client.wait(id)).toMatchObject({ state: "succeeded" });
    expect(new Set(readFileSync(join(directory, "runs"), "utf8").trim().split("\n")).size).toBe(6);
    await expect.poll(() => post("/v1/jobs", { command: ["true"] })).toMatch(/^\{"id":/);
  },
);
