import { expect, inject, test } from "vitest";
import { heddleHome } from "../support/heddle.ts";

import { RELEASED_MAIN } from "./release.mjs";

const [pinned, oldest] = inject("natsServers");
const QUEUES = "queues: { ml: { capacity: 60%, reservable: true }, default: { capacity: 40% } }";
const NODE = ["--resources", "memory=16Gi,vcores=8"];
const SHOW_INPUT = ["sh", "-c", 'cat "$HEDDLE_WORK_DIR/input.txt"'];

async function stop(up, signal) {
  up.child.kill(signal);
  await up.done;
}

/** Leaves something of each kind that a home stores, and returns a check that all of it is there. */
async function fill(heddle, old) {
  await old.succeed("queues", "apply", heddle.write("queues.yaml", QUEUES));
  const { token } = await old.json("token", "create", "ana", "--groups", "ml");
  await old.succeed(
    "reservations",
    "create",
    "--name",
    "nightly",
    "--resources",
    "vcores=1",
    "--start",
    "10h",
    "--duration",
    "1h",
  );
  const uploaded = await old.detach("--file", heddle.write("input.txt", "uploaded\n"), "--", ...SHOW_INPUT);
  const failed = await old.detach("--count", 4, "--", "sh", "-c", "[ -e mended ] || exit $((HEDDLE_TASK_INDEX % 2))");
  const held = await old.detach("--hold", "--file", "input.txt", "--", ...SHOW_INPUT);
  const retrying = await old.detach("--count", 2, "--retries", 1, "--retry-delay", "1h", "--", "false");
  for (const id of [uploaded, failed]) await old.run("wait", id);
  await expect.poll(async () => (await old.json("status", retrying)).retries).toBe(2);
  const finished = [await old.json("status", uploaded), await old.json("status", failed)];
  const audit = await old.json("audit");

  return async (present) => {
    for (const job of finished) expect(await present.json("status", job.id)).toMatchObject(job);
    expect(await present.succeed("logs", uploaded)).toBe("uploaded\n");
    expect(await present.json("whoami", "--token", token)).toMatchObject({ user: "ana", groups: ["ml"] });
    expect(await present.succeed("queues")).toContain("ml");
    expect(await present.succeed("reservations")).toContain("nightly");
    expect((await present.json("audit")).entries).toEqual(expect.arrayContaining(audit.entries));
    expect(await present.json("status", retrying)).toMatchObject({ retries: 2, tasks: { pending: 2, running: 0 } });
    expect((await present.json("why", retrying)).reasons[0].code).toBe("delayed");
    await present.succeed("release", held);
    await present.succeed("wait", held);
    expect(await present.succeed("logs", held)).toBe("uploaded\n");
    heddle.write("mended", "");
    const rerun = Number(await present.succeed("rerun", failed));
    expect(rerun).toBeGreaterThan(retrying);
    await present.succeed("wait", rerun);
    expect((await present.json("status", rerun)).tasks.succeeded).toBe(2);
    expect((await present.json("cluster")).setAside).toEqual([]);
  };
}

test("the home of a killed heddle up opens whole, and its running task is adopted", async () => {
  const heddle = heddleHome();
  const old = heddle.commandOf({ main: RELEASED_MAIN });
  const up = await old.up(...NODE);
  const expectWhole = await fill(heddle, old);
  const running = await old.detach("--", "sh", "-c", "echo x >> starts; until [ -e go ]; do sleep 0.2; done; exit 7");
  await expect.poll(() => heddle.lines("starts")).toEqual(["x"]);
  await stop(up, "SIGKILL");

  await heddle.up(...NODE);
  await expectWhole(heddle);
  heddle.write("go", "");
  expect([(await heddle.run("wait", running)).code, heddle.lines("starts")]).toEqual([7, ["x"]]);
});

test("the home of heddle up --cluster opens whole, on the pinned nats-server", async () => {
  const heddle = heddleHome({ HEDDLE_NATS_SERVER: pinned.path });
  const old = heddle.commandOf({ main: RELEASED_MAIN, env: { HEDDLE_NATS_SERVER: oldest.path } });
  const up = await old.up("--cluster", ...NODE);
  const expectWhole = await fill(heddle, old);
  await stop(up, "SIGTERM");

  await heddle.up("--cluster", ...NODE);
  await expectWhole(heddle);
});

test("a backup that the release made restores whole", async () => {
  const heddle = heddleHome();
  const old = heddle.commandOf({ main: RELEASED_MAIN });
  const up = await old.up(...NODE);
  const expectWhole = await fill(heddle, old);
  await old.succeed("backup", "nightly.heddle");
  await stop(up, "SIGTERM");

  await heddle.succeed("restore", "nightly.heddle", "--cluster");
  await heddle.up("--cluster", ...NODE);
  await expectWhole(heddle);
});
