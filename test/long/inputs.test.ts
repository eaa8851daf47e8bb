import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { userInfo } from "node:os";
import { join } from "node:path";
import { expect, test } from "vitest";
import { rigOf } from "../kernel/checks.mjs";
import { ENDLESS_MATCH, fetchersOf, webServer } from "../support/fetchers.ts";
import { heddleHome, isAlive } from "../support/heddle.ts";
import { startNats } from "../support/nats.ts";
import { scratch } from "../support/scratch.ts";

const sh = (code) => ["sh", "-c", code];

/** A cluster of one node, and `app.zip` in its directory. */
async function clusterWithZip(...flags) {
  const heddle = heddleHome();
  const { directory, write } = heddle;
  mkdirSync(join(directory, "lib"));
  writeFileSync(join(directory, "tool"), "#!/bin/sh\necho tool\n", { mode: 0o755 });
  symlinkSync("lib/one.jar", join(directory, "latest"));
  const names = [write("lib/one.jar", "one\n"), write(ENDLESS_MATCH.name, ""), "tool", "latest"];
  execFileSync("zip", ["-qy", "app.zip", ...names], { cwd: directory });
  const up = await heddle.up("-r", "memory=16Gi,vcores=8", ...flags);
  const rig = rigOf(heddle.client(), directory);
  const submit = (command, input, more) =>
    rig.client.submit({ command, files: input && [{ link: "in", ...input }], ...more });
  const outputOf = async (id) => {
    const job = await rig.client.wait(id);
    return job.state === "succeeded" ? rig.output((await rig.containers(id)).at(-1)) : `${job.state}: ${job.message}`;
  };
  const zip = { url: `file://${directory}/app.zip` };
  return {
    heddle,
    up,
    rig,
    zip,
    submit,
    outputOf,
    run: async (...job) => outputOf(await submit(...job)),
    endlessMatch: { source: zip, kind: "pattern", pattern: ENDLESS_MATCH.pattern },
  };
}

test("zip and pattern archives are unpacked, and an input that never ends costs only its own task", async () => {
  const { heddle, up, rig, zip, submit, outputOf, run, endlessMatch } = await clusterWithZip("--cache-size", "8Mi");
  const fetchers = () => fetchersOf(up.child.pid);
  const web = await webServer((path, response) => {
    if (path === "/large") response.end(Buffer.alloc(9 * 2 ** 20));
    if (path === "/app.zip") response.end(readFileSync(join(heddle.directory, "app.zip")));
  });

  const spinning = await submit(["true"], endlessMatch);
  await expect.poll(fetchers).toHaveLength(2);
  const spinners = fetchers();
  expect(await heddle.succeed("run", "--archive", "app.zip#app", "--", ...sh("app/tool; cat app/latest"))).toBe(
    "tool\none\n",
  );
  const jars = { source: zip, kind: "pattern", pattern: "lib/.*" };
  expect(await run(sh("cd in; find . -type f | sort"), jars)).toBe("./app.zip\n./lib/one.jar\n");
  expect(await run(["true"], { ...endlessMatch, pattern: "(a+)+b" }, { timeLimit: "1s" })).toMatch(
    /^failed: .*time limit of 1s while its inputs were fetched/,
  );
  await rig.cancel(spinning);
  await expect.poll(() => [...spinners.filter(isAlive), ...fetchers()]).toEqual([]);

  execFileSync("mkfifo", [join(heddle.directory, "pipe")]);
  const refusals = [
    [{ source: { url: `file://${heddle.directory}/pipe` } }, "is a pipe, a socket or a device"],
    [{ source: { url: "file:///dev/zero" } }, "is a pipe, a socket or a device"],
    [{ source: { text: "no archive" }, kind: "archive" }, "not a whole zip, tar or tar.gz"],
    [{ source: zip, kind: "pattern", pattern: "(" }, "Invalid regular expression"],
  ];
  const outcomes = await Promise.all(refusals.map(([input]) => run(["true"], input)));
  expect(outcomes).toEqual(refusals.map(([, message]) => expect.stringMatching(`^failed: .*${message}`)));
  expect((await rig.node()).state).toBe("ready");

  // Larger than the cache, so it is there for as long as its task runs.
  const large = { source: { url: `${web.url}/large` } };
  expect(await run(sh("wc -c <in"), large)).toBe(`${9 * 2 ** 20}\n`);
  expect(await run(sh("wc -c <in"), large)).toBe(`${9 * 2 ** 20}\n`);
  expect(web.downloads["/large"]).toHaveLength(2);

  // The second waits for the first one's download, and takes it over when the first is cancelled.
  const stalled = { source: { url: `${web.url}/stalled`, version: "1" } };
  const first = await submit(["cat", "in"], stalled);
  await expect.poll(() => web.downloads["/stalled"]).toHaveLength(1);
  const second = await submit(["cat", "in"], stalled);
  await expect.poll(() => rig.containers(second)).toHaveLength(1);
  await rig.cancel(first);
  await expect.poll(() => web.downloads["/stalled"]).toHaveLength(2);
  web.downloads["/stalled"][1].end("at last");
  expect(await outputOf(second)).toBe("at last");

  const array = await submit(
    ["test", "-x", "in/tool"],
    { source: { url: `${web.url}/app.zip` }, kind: "archive" },
    { count: 50 },
  );
  expect((await rig.client.wait(array)).state).toBe("succeeded");
  expect(web.downloads["/app.zip"]).toHaveLength(1);
});

test("a task gets a login's variables and a short TMPDIR, and its node outlasts an emptied directory", async () => {
  const { heddle, rig, zip, submit, run } = await clusterWithZip("--health-interval", "100ms", "--log-retention", "1s");
  const { homedir, username, shell } = userInfo();
  expect(await run(["printenv", "HOME", "USER", "LOGNAME", "SHELL"])).toBe(
    `${homedir}\n${username}\n${username}\n${shell}\n`,
  );

  const showTmpdir = ["--", ...sh('touch "$TMPDIR/x" && printf %s "$TMPDIR"')];
  const { stdout: tmpdir } = await heddle.start(["run", ...showTmpdir], { env: { TMPDIR: "/not/on/the/node" } }).done;
  // Ray puts its sockets 69 characters deeper, and a socket's path holds 107.
  expect(tmpdir).toMatch(/^\/.{1,37}$/);
  await expect.poll(() => existsSync(tmpdir)).toBe(false);
  expect(await heddle.succeed("run", "--env", `TMPDIR=${heddle.directory}`, ...showTmpdir)).toBe(heddle.directory);

  const agent = join(heddle.home, "embedded/agents/node-1");
  const talker = await submit(sh("trap 'exit 7' USR1; echo still here; while :; do sleep 0.1; done"));
  const talking = await rig.started(talker);
  await expect.poll(() => readdirSync(join(agent, "logs")).filter((name) => /^\d+$/.test(name))).toEqual([]);
  expect(await rig.said(talking)).toBe("still here");

  const archive = { source: zip, kind: "archive" };
  expect(await run(["in/tool"], archive)).toBe("tool\n");
  for (const name of readdirSync(agent)) rmSync(join(agent, name), { recursive: true, maxRetries: 5 });
  expect(await run(["in/tool"], archive)).toBe("tool\n");
  expect(existsSync(join(agent, `containers/${talking.id}`))).toBe(true);

  // A file in its place, so that the directory cannot be made again.
  execFileSync("sh", ["-c", 'until rm -rf "$0" && echo >"$0"; do :; done', join(agent, "work")], { stdio: "ignore" });
  await expect.poll(async () => (await rig.node()).state).toBe("unhealthy");
  const waiting = await submit(["true"]);
  expect(await heddle.succeed("why", waiting)).toContain("work cannot be written");
  rmSync(join(agent, "work"));
  expect((await rig.client.wait(waiting)).state).toBe("succeeded");
  await heddle.succeed("signal", talker, "USR1");
  expect((await rig.client.wait(talker)).exitCode).toBe(7);
});

test("a task that is drained while its inputs are fetched has not run, even for a job that forbids requeueing", async () => {
  const { heddle, submit, outputOf, rig } = await clusterWithZip();
  const web = await webServer(() => {});
  const input = { source: { url: web.url, version: "1" } };
  const id = await submit(["printenv", "HEDDLE_RESTART_COUNT"], input, { requeue: false });
  await expect.poll(() => web.downloads["/"]).toHaveLength(1);
  await heddle.succeed("nodes", "drain", "node-1", "--deadline", "1ms");
  await expect.poll(async () => (await rig.node()).state).toBe("drained");
  await heddle.succeed("nodes", "undrain", "node-1");
  await expect.poll(() => web.downloads["/"]).toHaveLength(2);
  web.downloads["/"][1].end("x");
  expect(await outputOf(id)).toBe("0\n");
});

test("an hdfs: input reaches a task through its fetcher", async () => {
  const nameNode = await webServer((path, response) => {
    const status = { FileStatus: { type: "FILE", modificationTime: 5 } };
    response.end(path.includes("op=OPEN") ? "from HDFS" : JSON.stringify(status));
  });
  const { host } = new URL(nameNode.url);
  const conf = scratch();
  const address = `<property><name>dfs.namenode.http-address.store</name><value>${host}</value></property>`;
  writeFileSync(join(conf, "hdfs-site.xml"), `<configuration>${address}</configuration>`);
  const heddle = heddleHome({ HEDDLE_NATS: await startNats(), HEDDLE_TOKEN: "a-token-for-this-test" });
  heddle.start(["manager"]);
  heddle.start(["agent", "--same-user", "--hostname", "localhost", "--yarn-rpc", "--yarn-conf", conf]);
  const gateway = heddle.start(["gateway", "--port", "0"]);
  await expect.poll(() => gateway.stdout).toContain("listening: ");
  const { succeed } = heddle.commandOf({ env: { HEDDLE_URL: /listening: (\S+)/.exec(gateway.stdout)[1] } });
  expect(await succeed("run", "--file", "hdfs://store/a.jar", "--", "cat", "a.jar")).toBe("from HDFS");
});

test("a killed agent leaves no fetcher, and the next one removes its scratch space", async () => {
  const { heddle, rig, submit, endlessMatch } = await clusterWithZip("--cluster");
  const agentPid = heddle.processes().find(({ role }) => role === "agent").pid;
  const work = join(heddle.home, "cluster/agents/node-1/work");
  const web = await webServer(() => {});
  const survivor = await submit(sh('touch "$TMPDIR/kept"; echo "$TMPDIR"; exec sleep 1000'));
  const kept = join(await rig.said(await rig.started(survivor)), "kept");
  const stuck = [
    await submit(["true"], endlessMatch),
    await submit(["true"], { source: { url: `${web.url}/stalled` } }),
  ];
  const drafts = () => readdirSync(join(work, "inputs")).map((name) => join(work, "inputs", name));
  await expect.poll(() => web.downloads["/stalled"]).toHaveLength(1);
  await expect.poll(() => drafts().some((draft) => existsSync(join(draft, "content")))).toBe(true);
  const fetchers = fetchersOf(agentPid);
  const scratches = readdirSync(work).filter((name) => /\.\d+$/.test(name) && !kept.includes(`/${name}/`));
  const left = [...drafts(), ...scratches.map((name) => join(work, name))];
  expect([fetchers.length, left.length]).toEqual([4, 4]);

  process.kill(agentPid, "SIGKILL");
  await expect.poll(() => fetchers.filter(isAlive)).toEqual([]);
  await expect.poll(() => left.filter(existsSync)).toEqual([]);
  expect(existsSync(kept)).toBe(true);
  await rig.cancel(survivor, ...stuck);
  await expect.poll(() => existsSync(kept)).toBe(false);
});
