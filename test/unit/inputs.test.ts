import { execFileSync } from "node:child_process";
import {
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { FileCache } from "../../src/agent/inputs/cache.ts";
import { Interrupted, SharedWork } from "../../src/agent/inputs/shared-work.ts";
import { OutOfSpace, SpaceBudget } from "../../src/agent/inputs/space.ts";
import { unpack } from "../../src/agent/inputs/unpack.ts";
import { completeLaunch } from "../../src/agent/launch/node-environment.ts";
import { scratch } from "../support/scratch.ts";

const MIB = 2 ** 20;
const { signal } = new AbortController();

function workshop() {
  const root = scratch();
  let made = 0;
  return {
    root,
    run: (program, ...args) => execFileSync(program, args, { cwd: root, stdio: "ignore" }),
    async unpacked(archive, reservedBytes = 0) {
      const target = join(root, `unpacked-${++made}`);
      const budget = new SpaceBudget(root, reservedBytes);
      await unpack({ archive: join(root, archive), target, budget });
      return target;
    },
  };
}

test("a tar keeps its links, and cannot write outside its directory", async () => {
  const { root, run, unpacked } = workshop();
  mkdirSync(join(root, "outside"));
  writeFileSync(join(root, "file"), "12345");
  symlinkSync(join(root, "outside"), join(root, "link"));
  run("tar", "-czf", "good", "file", "link");
  run("tar", "-cPf", "climbing", "--transform", "s,file,../outside/file,", "file");
  run("tar", "-cf", "through", "--transform", "s,^file,link/file,", "link", "file");
  const good = await unpacked("good");
  expect(readFileSync(join(good, "file"), "utf8")).toBe("12345");
  expect(readlinkSync(join(good, "link"))).toBe(join(root, "outside"));
  await expect(unpacked("climbing")).rejects.toThrow("points outside");
  await expect(unpacked("through")).rejects.toThrow();
  expect(readdirSync(join(root, "outside"))).toEqual([]);
});

const formats = [
  { name: "tar", pack: ["tar", "-cf"] },
  { name: "tar.gz", pack: ["tar", "-czf"] },
  { name: "zip", pack: ["zip", "-ry"] },
];
for (const { name, pack } of formats) {
  test(`a ${name} is bounded by the free space, and is refused when it is cut short`, async () => {
    const { root, run, unpacked } = workshop();
    writeFileSync(join(root, "zeros"), Buffer.alloc(20 * MIB));
    mkdirSync(join(root, "many"));
    for (let index = 0; index < 300; index++) writeFileSync(join(root, "many", String(index)), "");
    run(...pack, "large.pack", "zeros");
    run(...pack, "many.pack", "many");
    const whole = readFileSync(join(root, "large.pack"));
    writeFileSync(join(root, "cut.pack"), whole.subarray(0, whole.length / 2));
    expect(readFileSync(join(await unpacked("large.pack"), "zeros")).length).toBe(20 * MIB);
    await expect(unpacked("large.pack", 2 ** 60)).rejects.toThrow(OutOfSpace);
    await expect(unpacked("many.pack", 2 ** 60)).rejects.toThrow(OutOfSpace);
    await expect(unpacked("cut.pack")).rejects.toThrow("not a whole zip, tar or tar.gz");
  });
}

test("the cache fetches once, drops the least recently used idle entry, and fetches again what has vanished", async () => {
  const used = new Set(["a"]);
  const directory = scratch();
  const cache = new FileCache({ directory, mode: 0o700, limitBytes: 30, inUse: () => used });
  const fetched = [];
  const get = (name) =>
    cache.get(name, {
      signal,
      async fill(draft) {
        fetched.push(name);
        writeFileSync(join(draft, "content"), name);
        return 10;
      },
    });
  const [a] = await Promise.all([get("a"), get("a")]);
  const [b, c] = [await get("b"), await get("c"), await get("b"), await get("d")];
  expect(fetched).toEqual(["a", "b", "c", "d"]);
  expect([existsSync(a), existsSync(b), existsSync(c)]).toEqual([true, true, false]);
  rmSync(join(a, ".."), { recursive: true });
  expect(readFileSync(await get("a"), "utf8")).toBe("a");
});

test("tasks that wait for shared work get its error, but take it over when it is interrupted", async () => {
  const shared = new SharedWork();
  const outcomeAfter = async (error) => {
    const first = shared.run("key", () => Promise.reject(error), signal);
    const second = shared.run("key", async () => "done by the second", signal);
    await expect(first).rejects.toBe(error);
    return second.catch(({ message }) => message);
  };
  expect(await outcomeAfter(new Error("a bad archive"))).toBe("a bad archive");
  expect(await outcomeAfter(new Interrupted("cancelled"))).toBe("done by the second");
});

const environments = [
  { name: "nothing given", env: {}, gets: ["/tmp/own", "2,3"] },
  { name: "an explicit TMPDIR", env: { TMPDIR: "/mine" }, gets: ["/mine", "2,3"] },
  { name: "hidden GPUs", env: { CUDA_VISIBLE_DEVICES: "" }, gets: ["/tmp/own", ""] },
  { name: "a copied shell", env: { PWD: "/", TMPDIR: "/gone", CUDA_VISIBLE_DEVICES: "0" }, gets: ["/tmp/own", "2,3"] },
  {
    name: "an environment that was copied without a shell",
    env: { PATH: "/bin", HOME: "/", TMPDIR: "/gone", CUDA_VISIBLE_DEVICES: "0" },
    gets: ["/tmp/own", "2,3"],
  },
];
const facts = { container: 1, defaults: {}, work: "/work", temporary: "/tmp/own", gpus: ["2", "3"] };
for (const { name, env, gets } of environments) {
  test(`TMPDIR and GPUs with ${name}`, () => {
    const { TMPDIR, CUDA_VISIBLE_DEVICES } = completeLaunch({ env, directory: "/" }, facts).env;
    expect([TMPDIR, CUDA_VISIBLE_DEVICES]).toEqual(gets);
  });
}

test.each([
  ["0", ["2", "3"], "2", false],
  ["1,0", ["GPU-a", "GPU-b"], "GPU-b,GPU-a", false],
  ["GPU-b", ["GPU-a", "GPU-b"], "GPU-b", false],
  ["0,5", ["2", "3"], "2,3", true],
  ["0", [], "", true],
  ["0", undefined, "0", false],
])("a job that asks for the GPUs %s, of its own %j, sees %j", (asked, gpus, visible, isTold) => {
  const env = { PATH: "/bin", HOME: "/", CUDA_VISIBLE_DEVICES: asked };
  const launch = completeLaunch({ env, umask: 0o22 }, { ...facts, gpus });
  expect([launch.env.CUDA_VISIBLE_DEVICES, launch.notice !== undefined]).toEqual([visible, isTold]);
});
