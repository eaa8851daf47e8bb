import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { lookup } from "node:dns/promises";
import {
  chmodSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  statSync,
  truncateSync,
  writeFileSync,
} from "node:fs";
import { hostname } from "node:os";
import { join } from "node:path";
import { beforeEach, expect, onTestFinished, test, vi } from "vitest";
import { withDefaults } from "../../src/agent/host/settings.ts";
import { Images, missingImageTools } from "../../src/agent/images/images.ts";
import { CLIENTS } from "../interop/fetch.mjs";
import { twoAccounts } from "../support/accounts.ts";
import {
  ARCHITECTURE,
  buildLayout,
  damage,
  digestOfLayout,
  ownLayerOf,
  requireImageTools,
  startRegistry,
} from "../support/images.ts";
import { requireProgram } from "../support/programs.ts";
import { certificateFor, inFrontOf } from "../support/registry-front.ts";
import { scratch } from "../support/scratch.ts";

beforeEach(requireImageTools);

/** Stands in for the jobs' shards: each job keeps the first digest that it is offered. */
function newJobs() {
  const digests = new Map();
  const credentials = new Map();
  const ask = async (_, { job, offer }) => {
    if (offer && !digests.has(job)) digests.set(job, offer);
    return { digest: digests.get(job), credentials: credentials.get(job) };
  };
  return { ask, credentials, count: 0 };
}

/** One agent's images. Each `acquire` is for a new job unless it names one. */
function newNode({ jobs = newJobs(), disk = scratch(), stallMs, ...settings } = {}) {
  chmodSync(disk, 0o711);
  const images = new Images({
    settings: withDefaults({ name: "n1", directory: disk, ...settings }),
    directories: { work: [disk], logs: disk, mode: 0o711 },
    gateway: jobs,
    secret: "secret",
    stallMs,
  });
  function acquire(reference, { job = ++jobs.count, credentials, ...rest } = {}) {
    jobs.credentials.set(job, credentials);
    const { signal } = new AbortController();
    return images.acquire({ allocation: { id: 1, job }, reference, signal, progress() {}, ...rest });
  }
  const cache = join(disk, "images");
  return { images, acquire, disk, entries: () => (existsSync(cache) ? readdirSync(cache) : []) };
}

const read = (image, file) => readFileSync(join(image.path, file), "utf8");
const withData = (mebibytes) => buildLayout({ files: { data: randomBytes(mebibytes * 2 ** 20) } });

test("tasks share one pull, which a later agent keeps, in Docker's format too", async () => {
  const registry = await startRegistry();
  const config = { Env: ["A=1"], Entrypoint: ["/bin/sh"], Cmd: ["-c", "true"], WorkingDir: "/tmp" };
  const layout = buildLayout({ files: { version: "1", "bin/raise": { content: "x", mode: 0o6755 } }, config });
  const digest = registry.push(layout, "lab/app:1", "--format", "v2s2");
  const reference = `${registry.host}/lab/app:1`;
  const node = newNode();
  const told = [[], []];

  const [first, second] = await Promise.all(
    told.map((texts) => node.acquire(reference, { progress: (text) => texts.push(text) })),
  );

  expect(first).toMatchObject({ kind: "oci", digest, path: second.path });
  expect(first.config).toEqual({ env: ["A=1"], entrypoint: ["/bin/sh"], cmd: ["-c", "true"], workingDir: "/tmp" });
  expect(read(first, "version")).toBe("1");
  expect(statSync(join(first.path, "bin/raise")).mode & 0o7777).toBe(0o755);
  for (const texts of told) expect(texts).toContain("unpacking its image");
  const later = await newNode({ disk: node.disk }).acquire(`${registry.host}/lab/app@${digest}`);
  expect(later.path).toBe(first.path);
  expect(registry.downloadsOf(layout)).toBe(1);
});

test("layers in zstd are unpacked too, from a registry or a layout", async () => {
  const registry = await startRegistry();
  const [layout, packed] = [buildLayout({ files: { version: "1" } }), scratch()];
  execFileSync("skopeo", [
    "--insecure-policy",
    "copy",
    "--dest-compress-format=zstd",
    `oci:${layout}`,
    `oci:${packed}`,
  ]);
  registry.push(packed, "app", "--preserve-digests");
  const node = newNode();

  expect(read(await node.acquire(`${registry.host}/app:latest`), "version")).toBe("1");
  const image = await node.acquire(`oci:${packed}`);
  expect([read(image, "version"), readdirSync(join(image.path, ".."))]).toEqual(["1", ["image"]]);
  damage(join(packed, "blobs/sha256", ownLayerOf(packed)));
  await expect(newNode().acquire(`oci:${packed}`)).rejects.toThrow("one of its layers is corrupt");
});

test("a job keeps its digest on every node while the tag moves, and the next job follows the tag", async () => {
  const registry = await startRegistry();
  const reference = `${registry.host}/app:latest`;
  const jobs = newJobs();
  const [one, other] = [newNode({ jobs }), newNode({ jobs })];
  const digest = registry.push(buildLayout({ files: { version: "1" }, architecture: ["mips", ARCHITECTURE] }), "app");
  expect((await one.acquire(reference, { job: 70 })).digest).toBe(digest);

  registry.push(buildLayout({ files: { version: "2" } }), "app");

  expect(read(await other.acquire(reference, { job: 70 }), "version")).toBe("1");
  expect(read(await one.acquire(reference, { job: 71 }), "version")).toBe("2");
  // The other node's offer arrives between this one's question and its offer.
  const overtaken = newNode({ jobs: { ...newJobs(), ask: async (_, { offer }) => ({ digest: offer && digest }) } });
  expect(read(await overtaken.acquire(reference), "version")).toBe("1");
});

test("each fault of an image or its registry is named, and leaves nothing in the cache", async () => {
  const registry = await startRegistry({ users: { ana: "ana's password" } });
  const { host } = registry;
  const login = (password) => ({ credentials: { [host]: { username: "ana", password } } });
  const node = newNode({ imageCacheMiB: 5 });
  const refusal = (name, options = login("ana's password")) => expect(node.acquire(`${host}/${name}`, options)).rejects;
  const corrupt = buildLayout({ files: { a: "1" } });
  registry.push(corrupt, "corrupt");
  registry.corrupt(corrupt);
  registry.push(buildLayout({ architecture: "mips" }), "foreign:one");
  registry.push(buildLayout({ architecture: ["mips", "arm"] }), "foreign:two");
  const large = withData(6);
  registry.push(large, "large");

  await refusal("large:nightly").toThrow(
    `its image ${host}/large:nightly could not be had: ${host} has no tag nightly in large`,
  );
  await refusal("large", {}).toThrow("denied access, and the job has no credentials for it");
  await refusal("large", login("wrong")).toThrow("denied access with the job's credentials");
  await refusal("corrupt").toThrow(`its layer sha256:${ownLayerOf(corrupt)} is corrupt`);
  await refusal("foreign:one").toThrow(`built for linux/mips, and this node's architecture is linux/${ARCHITECTURE}`);
  await refusal("foreign:two").toThrow("built for linux/mips, linux/arm, and");
  await refusal("large").toThrow(/larger than the node's image cache: it takes at least \dMi, and the cache has 5Mi/);
  expect(registry.downloadsOf(large)).toBe(0);
  const packsWell = buildLayout({ files: { zeros: Buffer.alloc(8 * 2 ** 20) } });
  await expect(node.acquire(`oci:${packsWell}`)).rejects.toThrow("larger than the node's image cache");
  await registry.stop();
  await refusal("large").toThrow(`${host} cannot be reached (connect: connection refused)`);
  expect(node.entries()).toEqual([]);
});

test("a layout gives its only image or a tagged one, and its faults are named", async () => {
  const node = newNode();
  const layout = buildLayout({ files: { version: "1" }, tag: "v1" });
  expect(await node.acquire(`oci:${layout}`)).toMatchObject({ digest: digestOfLayout(layout) });
  expect(read(await node.acquire(`oci:${layout}:v1`), "version")).toBe("1");

  await expect(node.acquire(`oci:${layout}:v2`)).rejects.toThrow("the layout has no tag v2; its tags: v1");
  await expect(node.acquire(`oci:${layout}/blobs`)).rejects.toThrow(`this node has no file ${layout}/blobs/index.json`);
  const corrupt = buildLayout({ files: { version: "2" } });
  damage(join(corrupt, "blobs/sha256", ownLayerOf(corrupt)));
  await expect(node.acquire(`oci:${corrupt}`)).rejects.toThrow("one of its layers is corrupt");
  writeFileSync(join(layout, "notes.sif"), "some text");
  await expect(node.acquire(join(layout, "notes.sif"))).rejects.toThrow("the file is not a SIF");
});

test("the least recently used image leaves a full cache, and one in use stays", async () => {
  const node = newNode({ imageCacheMiB: 10 });
  const running = await node.acquire(`oci:${withData(2)}`);
  const ended = await node.acquire(`oci:${withData(2)}`);
  ended.release();
  expect(existsSync(ended.path)).toBe(true);

  const newest = await node.acquire(`oci:${withData(2)}`);

  await expect.poll(() => node.entries().sort()).toEqual([running.entry, newest.entry].sort());
  // An agent that was cut short in a pull, and whose successor has a smaller cache and adopts one task.
  mkdirSync(join(node.disk, "images/new-abc/content"), { recursive: true });
  const next = newNode({ disk: node.disk, imageCacheMiB: 1 });
  next.images.retain(running.entry);
  await next.images.sweep();
  await expect.poll(next.entries).toEqual([running.entry]);
  await newNode({ disk: node.disk, diskLeastMiB: Number.MAX_SAFE_INTEGER }).images.sweep();
  expect(next.entries(), "a full disk empties the cache").toEqual([]);
});

test("a cancelled pull ends at once, and a task that waited for it pulls for itself", async () => {
  const registry = await startRegistry();
  registry.push(buildLayout({ files: { version: "1" } }), "app");
  const node = newNode();
  const cancel = new AbortController();
  const reference = `${registry.host}/app:latest`;
  const texts = [];
  // The registry freezes as the download begins.
  const progress = (text) => texts.push(text) === 2 && registry.child.kill("SIGSTOP");
  const cancelled = node.acquire(reference, { job: 1, signal: cancel.signal, progress });
  const waiting = node.acquire(reference, { job: 1 });
  await expect.poll(() => texts.at(-1)).toMatch(/^pulling its image, \S+ of \dMi$/);

  cancel.abort();

  await expect(cancelled).rejects.toThrow("its task was stopped");
  registry.child.kill("SIGCONT");
  expect(read(await waiting, "version")).toBe("1");
  expect(node.entries().filter((name) => name.includes("-"))).toEqual([]);
});

test("a cancel does not fail the tasks that wait behind it for another task's download", async () => {
  const registry = await startRegistry();
  const files = { version: "1" };
  const layout = buildLayout({ files });
  const digest = registry.push(layout, "app");
  const index = registry.push(buildLayout({ files, architecture: [ARCHITECTURE] }), "app:index");
  const held = [];
  const host = await inFrontOf(registry, ({ url }, _, pass) =>
    url.endsWith(ownLayerOf(layout)) ? held.push(pass) : pass(),
  );
  const node = newNode();
  // An index and its image share a download, and are unpacked apart.
  const downloading = node.acquire(`${host}/app@${digest}`);
  await expect.poll(() => held).toHaveLength(1);
  const cancel = new AbortController();
  const texts = [];
  const progress = (text) => texts.push(text);
  const cancelled = node.acquire(`${host}/app@${index}`, { job: 70, signal: cancel.signal, progress });
  const waiting = node.acquire(`${host}/app@${index}`, { job: 70 });
  await expect.poll(() => texts.at(-1)).toMatch(/^pulling its image, /);

  cancel.abort();

  await expect(cancelled).rejects.toThrow("its task was stopped");
  held[0]();
  for (const image of await Promise.all([waiting, downloading])) expect(read(image, "version")).toBe("1");
});

test("a download that stalls fails, and leaves nothing in the cache", async () => {
  const registry = await startRegistry();
  const layout = buildLayout();
  registry.push(layout, "app");
  const host = await inFrontOf(registry, ({ url }, _, pass) => url.endsWith(ownLayerOf(layout)) || pass());
  const node = newNode({ stallMs: 1000 });

  await expect(node.acquire(`${host}/app`)).rejects.toThrow("its registry sent nothing for 1 s");
  expect(node.entries()).toEqual([]);
});

test("a registry with bearer tokens takes a password or an identity token", async () => {
  const registry = await startRegistry();
  registry.push(buildLayout({ files: { version: "1" } }), "app");
  const host = await inFrontOf(registry, async (request, response, pass) => {
    const { authorization, host } = request.headers;
    if (authorization === "Bearer granted") return pass();
    const form = new URLSearchParams((await request.toArray()).join(""));
    const isKnown = authorization === `Basic ${btoa("ana:right")}` || form.get("refresh_token") === "right";
    if (request.url.startsWith("/token") && isKnown) return response.end('{"access_token":"granted"}');
    response.writeHead(401, { "www-authenticate": `Bearer realm="http://${host}/token",service="test"` }).end();
  });
  const node = newNode();
  const acquire = (credential) => node.acquire(`${host}/app`, { credentials: credential && { [host]: credential } });

  expect(read(await acquire({ username: "ana", password: "right" }), "version")).toBe("1");
  expect(read(await acquire({ identityToken: "right" }), "version")).toBe("1");
  await expect(acquire({ identityToken: "expired" })).rejects.toThrow("denied access with the job's credentials");
  await expect(acquire()).rejects.toThrow("the job has no credentials for it");
});

test("a registry needs a certificate that the node trusts, unless it is listed as insecure", async (context) => {
  requireProgram(context, "openssl");
  // By this name the registry is on loopback, and yet is not taken to be.
  const name = hostname().toLowerCase();
  const addresses = await lookup(name, { all: true }).catch(() => []);
  const isUsable =
    name !== "localhost" && addresses.length > 0 && addresses.every(({ address }) => address === "127.0.0.1");
  if (!isUsable) context.skip("the host's name must stand for 127.0.0.1");
  const registry = await startRegistry();
  registry.push(buildLayout({ files: { version: "1" } }), "app");
  const certificate = certificateFor(name);
  const secured = await inFrontOf(registry, (_request, _response, pass) => pass(), certificate);
  const [plain, tls] = [registry.host, secured].map((host) => host.replace("127.0.0.1", name));
  const [strict, lenient] = [newNode(), newNode({ insecureRegistries: [plain, tls] })];

  await expect(strict.acquire(`${plain}/app`)).rejects.toThrow(`${plain} speaks only plain HTTP`);
  await expect(strict.acquire(`${tls}/app`)).rejects.toThrow(`${tls} has no certificate that this node trusts`);
  for (const host of [plain, tls]) expect(read(await lenient.acquire(`${host}/app`), "version")).toBe("1");
  vi.stubEnv("SSL_CERT_FILE", certificate.path);
  onTestFinished(() => vi.unstubAllEnvs());
  expect(read(await strict.acquire(`${tls}/app`), "version")).toBe("1");
});

test("a message repeats neither a signed address nor a login that a registry has echoed", async () => {
  const registry = await startRegistry();
  registry.push(buildLayout(), "app");
  const host = await inFrontOf(registry, ({ url, headers, socket }, response, pass) => {
    if (!headers.authorization) return response.writeHead(401, { "www-authenticate": 'Basic realm="test"' }).end();
    if (url.startsWith("/store")) return socket.end("no HTTP\r\n\r\n");
    if (url.includes("/blobs/")) return response.writeHead(307, { location: "/store?Signature=signed" }).end();
    if (!url.includes("/echo/")) return pass();
    const errors = [{ code: "UNSUPPORTED", message: `got ${headers.authorization} for s3cret` }];
    response.writeHead(400, { "content-type": "application/json" }).end(JSON.stringify({ errors }));
  });
  const credentials = { [host]: { username: "ana", password: "s3cret" } };
  const refusal = (name) => expect(newNode().acquire(`${host}/${name}`, { credentials })).rejects;

  await refusal("app").toThrow(`"http://${host}/store"`);
  await refusal("echo").toThrow("got Basic *** for ***");
});

test.skipIf(process.getuid() !== 0)("an account gets only what it could read itself (needs root)", async () => {
  const [ana, ben] = await twoAccounts();
  const registry = await startRegistry({ users: { ana: "a", ben: "b" } });
  const layout = buildLayout({ files: { secret: "weights" } });
  const digest = registry.push(layout, "app");
  const node = newNode();
  const as = (account, username, password) => ({ account, credentials: { [registry.host]: { username, password } } });
  const readAs = ({ uid, gid }, path) => execFileSync("cat", [path], { uid, gid, encoding: "utf8", stdio: "pipe" });

  const hers = await node.acquire(`${registry.host}/app:latest`, as(ana, "ana", "a"));

  expect(readAs(ana, join(hers.path, "secret"))).toBe("weights");
  expect(() => readAs(ben, join(hers.path, "secret"))).toThrow("Permission denied");
  await expect(node.acquire(`${registry.host}/app@${digest}`, { account: ben })).rejects.toThrow("denied access");
  const his = await node.acquire(`${registry.host}/app:latest`, as(ben, "ben", "b"));
  expect(readAs(ben, join(his.path, "secret"))).toBe("weights");
  expect(registry.downloadsOf(layout)).toBe(1);

  execFileSync("chown", [ana.name, layout]);
  chmodSync(layout, 0o700);
  expect(read(await node.acquire(`oci:${layout}`, { account: ana }), "secret")).toBe("weights");
  await expect(node.acquire(`oci:${layout}`, { account: ben })).rejects.toThrow(
    `${ben.name} cannot read ${layout}/index.json: Permission denied`,
  );
});

test("the same manifest in another repository does not open a cached image", async () => {
  const [original, other] = [await startRegistry(), await startRegistry()];
  const layout = buildLayout({ files: { secret: "weights" } });
  for (const registry of [original, other]) registry.push(layout, "app");
  other.corrupt(layout);
  const node = newNode();
  await node.acquire(`${original.host}/app:latest`);

  await expect(node.acquire(`${other.host}/app:latest`)).rejects.toThrow("is corrupt");
});

test("a SIF is unpacked once, and pinned", { timeout: 300_000 }, async (context) => {
  if (missingImageTools("sif").length > 0) {
    requireProgram(context, "micromamba");
    vi.stubEnv("PATH", `${join(await CLIENTS.apptainer(), "env/bin")}:${process.env.PATH}`);
    onTestFinished(() => void vi.unstubAllEnvs());
  }
  const home = scratch();
  const sif = join(home, "app.sif");
  const build = ["--silent", "build", sif, `oci:${buildLayout({ files: { version: "1" } })}`];
  execFileSync("apptainer", build, { env: { PATH: process.env.PATH, HOME: home } });
  const jobs = newJobs();
  const node = newNode({ jobs });

  const image = await node.acquire(sif, { job: 70 });

  expect([image.kind, read(image, "version")]).toEqual(["sif", "1"]);
  expect((await node.acquire(sif)).path).toBe(image.path);
  truncateSync(sif, statSync(sif).size >> 1);
  await expect(newNode({ jobs }).acquire(sif, { job: 70 })).rejects.toThrow(
    "no longer the one that the job's first task",
  );
  await expect(node.acquire(sif)).rejects.toThrow(/it is corrupt, or cannot be unpacked \(\w/);
});
