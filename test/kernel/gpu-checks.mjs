// The fence around GPUs, tried with a stand-in nvidia-smi and stand-in device nodes. No driver answers behind these, so
// an open that the fence lets through fails with "No such device or address", and any other with "Operation not permitted".
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { standInNvidiaSmi } from "../support/nvidia-smi.mjs";
import { until } from "./rig.mjs";

/** The stand-in's cards have the minor numbers 1 to 4. All tasks need nvidiactl, and `blockdev` only shares a number. */
const DEVICES = {
  0: "c 195 1",
  1: "c 195 2",
  2: "c 195 3",
  3: "c 195 4",
  nvidiactl: "c 195 255",
  blockdev: "b 195 1",
};
const COMMON = ["nvidiactl", "blockdev"];

/** Makes `DIRECTORY/devices/NAME`, where a card's name is its index. Returns the paths. */
export function standInDevices(directory) {
  execFileSync("mkdir", [join(directory, "devices")]);
  return Object.entries(DEVICES).map(([name, numbers]) => {
    const path = join(directory, "devices", name);
    execFileSync("mknod", ["-m", "666", path, ...numbers.split(" ")]);
    return path;
  });
}

const TRY_ALL = `for name in ${Object.keys(DEVICES).join(" ")}; do
  case $( { true <devices/$name; } 2>&1) in *"No such device"*) printf "%s " $name;; *"not permitted"*) ;; *) printf "? ";; esac
done`;

/** Runs until it is told to end, and tries every device whenever it is asked. */
export const PROBE = `me=$HEDDLE_CONTAINER_ID; echo "$CUDA_VISIBLE_DEVICES"
until [ -e end-$me ]; do
  if [ -e ask-$me ]; then rm ask-$me; (${TRY_ALL}) >draft-$me; mv draft-$me answer-$me; fi
  sleep 0.1
done`;

/** Asserts that, of the cards, a container that runs `PROBE` can open exactly these. */
export async function assertOpens({ directory }, container, cards) {
  const answer = join(directory, `answer-${container.id}`);
  writeFileSync(join(directory, `ask-${container.id}`), "");
  await until("its answer", () => existsSync(answer));
  assert.deepEqual(readFileSync(answer, "utf8").trim().split(" "), [...cards.map(String), ...COMMON]);
  rmSync(answer);
}

const probe = async (rig, gpu) => rig.started(await rig.submit(["sh", "-c", PROBE], `memory=64Mi,gpu=${gpu}`));

export const GPU_SUITE = {
  name: "with stand-in GPUs",
  flags: () => ["--resources", "memory=2Gi,vcores=4"],
  env(directory) {
    standInNvidiaSmi(join(directory, "tools"));
    standInDevices(directory);
    return { PATH: `${join(directory, "tools")}:${process.env.PATH}` };
  },
  checks: {
    async "a task cannot open a device that it was not granted"(rig) {
      assert.match((await rig.node()).isolation, /; GPUs fenced$/);
      const [pair, single, none] = [await probe(rig, 2), await probe(rig, 1), await probe(rig, 0)];
      assert.deepEqual([await rig.said(pair), await rig.said(single)], ["GPU-0,GPU-2", "GPU-1"]);
      await assertOpens(rig, pair, [0, 2]);
      await assertOpens(rig, single, [1]);
      await assertOpens(rig, none, []);
      await rig.cancel(pair.job, single.job, none.job);
    },
    async "a gang's members open each other's cards, until another job gets one"(rig) {
      const other = await probe(rig, 1);
      const id = await rig.submit(["sh", "-c", PROBE], "memory=64Mi,gpu=1", { gang: true, count: 2 });
      await rig.started(id, 2);
      const [first, second] = await rig.containers(id);
      assert.deepEqual([await rig.said(first), await rig.said(second)], ["GPU-0", "GPU-2"]);
      await assertOpens(rig, first, [0, 2]);
      await assertOpens(rig, second, [0, 2]);
      writeFileSync(join(rig.directory, `end-${second.id}`), "");
      const next = await probe(rig, 2);
      await assertOpens(rig, next, [2, 3]);
      await assertOpens(rig, first, [0]);
      await rig.cancel(id, other.job, next.job);
    },
    async "tasks that follow each other under one supervisor each have their own fence"(rig) {
      const script = `echo "$PPID $CUDA_VISIBLE_DEVICES" $(${TRY_ALL})`;
      const id = await rig.submit(["sh", "-c", script], "memory=64Mi,gpu=1", { count: 12 });
      assert.equal((await rig.client.wait(id)).state, "succeeded");
      const lines = await Promise.all((await rig.containers(id)).map(rig.output));
      for (const line of lines) assert.match(line, /^\d+ GPU-(\d) \1 nvidiactl blockdev\n$/);
      assert.ok(new Set(lines.map((line) => Number.parseInt(line, 10))).size < 12, "no supervisor was used again");
    },
  },
};
