import { execFileSync, spawnSync } from "node:child_process";
import { chmodSync, chownSync, existsSync, mkdirSync, readFileSync, realpathSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { stopTasks } from "../../dist/src/agent/start.js";
import { retireLegacyCache } from "../../src/agent/inputs/legacy-cache.ts";
import { locateGroup } from "../../src/agent/isolation/hierarchy.ts";
import { Client } from "../../src/client/client.ts";
import { uploadFile } from "../../src/client/upload.ts";
import { rigOf } from "../kernel/checks.mjs";
import { twoAccounts } from "../support/accounts.ts";
import { withoutCgroups, withoutRoot } from "../support/cgroups.ts";
import { fetchersOf, webServer } from "../support/fetchers.ts";
import { heddleHome } from "../support/heddle.ts";
import { startNats } from "../support/nats.ts";
import { scratch } from "../support/scratch.ts";

const MIB = 2 ** 20;
const TOKEN = "a-token-for-this-test";
const sh = (code) => ["sh", "-c", code];
const canRead = ({ uid, gid }, path) => spawnSync("test", ["-r", path], { uid, gid }).status === 0;

/** A manager, a gateway and an agent that is root. */
async function rootCluster(...agentFlags) {
  const heddle = heddleHome({ HEDDLE_NATS: await startNats(), HEDDLE_TOKEN: TOKEN });
  const { directory } = heddle;
  chmodSync(directory, 0o755);
  onTestFinished(() => stopTasks(join(directory, "agent")));
  heddle.start(["manager"]);
  const agent = heddle.start(["agent", "--directory", "agent", "-r", "memory=8Gi,vcores=8", ...agentFlags]);
  const gateway = heddle.start(["gateway", "--port", "0"]);
  await expect.poll(() => gateway.stdout).toContain("listening: ");
  const client = new Client({ url: /listening: (\S+)/.exec(gateway.stdout)[1], token: TOKEN });
  return { heddle, directory, agent, client, rig: rigOf(client, directory) };
}

test("one user can read nothing of another's inputs, scratch space or logs", async ({ skip }) => {
  if (withoutRoot) skip(withoutRoot);
  const [ana, ben] = await twoAccounts();
  const { heddle, directory, agent, client, rig } = await rootCluster("--allow-root");
  const submit = ({ name }, command, files, more) => client.submit({ command, files, ...more }, { as: name });
  writeFileSync(join(ben.home, "key"), "ben's\n", { mode: 0o600 });
  chownSync(join(ben.home, "key"), ben.uid, ben.gid);
  execFileSync("tar", ["-czf", join(directory, "pack.tgz"), "-C", ben.home, "key"]);
  heddle.write("large", Buffer.alloc(17 * MIB));
  const upload = async (name) => ({ blob: await uploadFile(client, join(directory, name)) });
  const files = [
    { link: "pack", kind: "archive", source: await upload("pack.tgz") },
    { link: "large", source: await upload("large") },
    { link: "small", source: { url: `file://${ben.home}/key` } },
    { link: "home", source: { url: `file://${ben.home}` } },
  ];
  const script =
    'umask 0; echo x >"$TMPDIR/x"; cat pack/key large small home/key >/dev/null && echo $PWD $TMPDIR $HOME $SHELL; exec sleep 1000';
  const bens = await submit(ben, sh(script), files);
  const roots = await submit({ name: "root" }, sh("echo private; exec sleep 1000"), files.slice(0, 1));
  const [work, tmpdir, home, shell] = (await rig.said(await rig.started(bens))).split(" ");
  await rig.said(await rig.started(roots));
  expect([home, shell]).toEqual([ben.home, "/bin/bash"]);

  const linked = ["pack/key", "large", "home/key"].map((name) => realpathSync(join(work, name)));
  expect([...linked, `${tmpdir}/x`].filter((path) => !canRead(ben, path))).toEqual([]);
  const trees = ["work", "logs", "containers"].map((name) => join(directory, "agent", name));
  const everything = execFileSync("find", [...trees, "-type", "f"], { encoding: "utf8" })
    .trim()
    .split("\n");
  expect(everything).toEqual(expect.arrayContaining(linked));
  expect([...everything, `${tmpdir}/x`].filter((path) => canRead(ana, path))).toEqual([]);

  // The answer is the same whether or not the file is there, and although ben's copy is in the cache.
  for (const name of ["key", "nothing"]) {
    const path = join(ben.home, name);
    const job = await client.wait(
      await submit(ana, ["true"], [{ link: "x", source: { url: `file://${path}`, version: "1" } }]),
    );
    expect(job.message).toMatch(new RegExp(`its input x could not be had: ${path}: Permission denied$`));
  }

  const web = await webServer(() => {});
  const stalled = await submit(ana, ["true"], [{ link: "x", source: { url: web.url } }], {
    resources: "memory=200Mi,vcores=2",
  });
  await expect.poll(() => web.downloads["/"]).toHaveLength(1);
  const [, fetcher] = fetchersOf(agent.child.pid);
  expect(readFileSync(`/proc/${fetcher}/status`, "utf8")).toMatch(new RegExp(`^Uid:(\\s+${ana.uid}){4}$`, "m"));
  if (!withoutCgroups) {
    const { directories } = locateGroup(
      readFileSync(`/proc/${fetcher}/cgroup`, "utf8"),
      readFileSync("/proc/self/mountinfo", "utf8"),
    );
    const limits = [`${directories.memory}/memory.limit_in_bytes`, `${directories.cpu}/cpu.shares`];
    expect(limits.map((file) => Number(readFileSync(file)))).toEqual([200 * MIB, 2048]);
  }
  await rig.cancel(bens, roots, stalled);
});

test("of the cache that version 0.1.0 left open, a running task keeps its entry, and nobody else gets any", async ({
  skip,
}) => {
  if (withoutRoot) skip(withoutRoot);
  const [ana, ben] = await twoAccounts();
  const disk = scratch();
  const [used, unused] = ["used", "unused"].map((name) => join(disk, "cache", name, "content/key"));
  for (const path of [used, unused]) {
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, "ben's");
  }
  execFileSync("chmod", ["-R", "a+rX", disk]);
  expect(canRead(ana, used)).toBe(true);
  await retireLegacyCache(disk, [{ work: ben.home, cached: ["used"] }]);
  expect([canRead(ben, used), canRead(ana, used), existsSync(unused)]).toEqual([true, false, false]);
  await retireLegacyCache(disk, []);
  expect(existsSync(join(disk, "cache"))).toBe(false);
});

test("tasks leave a node whose disk is full, and an input that is too large for the disk fails only its job", async ({
  skip,
}) => {
  const disk = scratch();
  const isMounted = spawnSync("mount", ["-t", "tmpfs", "-o", "size=16m", "tmpfs", disk]).status === 0;
  if (!isMounted) skip("skipped: it needs the right to mount a tmpfs");
  onTestFinished(() => execFileSync("umount", ["--lazy", disk]));
  // With checks an hour apart, it is the task's start that finds the fault.
  const flags = ["--same-user", "--health-interval", "1h"];
  const { heddle, directory, client, rig } = await rootCluster(...flags, "--name", "small", "--work-dir", disk);
  const stateOfSmall = async () => (await client.nodes()).nodes.find(({ name }) => name === "small")?.state;

  execFileSync("tar", ["-czf", "zeros.tgz", heddle.write("zeros", Buffer.alloc(32 * MIB))], { cwd: directory });
  const files = [{ link: "in", kind: "archive", source: { url: `file://${directory}/zeros.tgz` } }];
  const tooLarge = await client.wait(await client.submit({ command: ["true"], files }));
  expect(tooLarge).toMatchObject({ state: "failed", message: expect.stringContaining("too little free space") });
  const web = await webServer((_, response) => response.end(Buffer.alloc(15 * MIB)));
  const filling = await client.submit({ command: ["true"], files: [{ link: "in", source: { url: `${web.url}/in` } }] });
  expect(await client.wait(filling)).toMatchObject({
    state: "failed",
    message: expect.stringContaining("filled the disk"),
  });
  expect(await stateOfSmall()).toBe("ready");

  // It is full with under 1.6 MiB free.
  writeFileSync(join(disk, "filler"), Buffer.alloc(14 * MIB));
  const small = [{ link: "in", source: { url: `file://${join(directory, heddle.write("small", "abc"))}` } }];
  expect((await client.wait(await client.submit({ command: ["true"], files: small }))).state).toBe("succeeded");

  spawnSync("cp", [join(directory, "zeros"), disk]);
  const moved = await client.submit({ command: sh('echo x >"$TMPDIR/x"'), retries: 0 });
  await expect.poll(stateOfSmall).toBe("unhealthy");
  heddle.start(["agent", "--directory", "other", "--name", "other", ...flags]);
  expect((await client.wait(moved)).state).toBe("succeeded");
  const [returned, ran] = [(await rig.containers(moved))[0], (await rig.containers(moved)).at(-1)];
  expect(returned.end).toMatchObject({ reason: "returned", message: expect.stringContaining("100% full") });
  expect(ran.node).toBe("other");
});
