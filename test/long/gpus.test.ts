import { renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { assertOpens, GPU_SUITE, PROBE } from "../kernel/gpu-checks.mjs";
import { rigOf } from "../kernel/rig.mjs";
import { withoutCgroups, withoutRoot } from "../support/cgroups.ts";
import { heddleHome } from "../support/heddle.ts";
import { standInNvidiaSmi } from "../support/nvidia-smi.mjs";
import { scratch } from "../support/scratch.ts";

test("GPUs that are found late are those of CUDA_VISIBLE_DEVICES, and reach jobs by model, as numbers or UUIDs", async () => {
  const tools = scratch();
  standInNvidiaSmi(tools);
  renameSync(join(tools, "-q"), join(tools, "later"));
  const heddle = heddleHome({ PATH: `${tools}:${process.env.PATH}`, CUDA_VISIBLE_DEVICES: "2,3" });
  await heddle.up("-r", "memory=8Gi,vcores=8", "--health-interval", "200ms", "--no-cgroups");
  const rig = rigOf(heddle.client(), heddle.directory);
  expect((await rig.node()).warnings).toEqual([expect.stringMatching(/^nvidia-smi ended with 1.*tried again/)]);
  const waiting = await rig.submit(["true"], "gpu=2", { constraints: "gpu.model=stand_in" });
  renameSync(join(tools, "later"), join(tools, "-q"));
  expect((await rig.client.wait(waiting)).state).toBe("succeeded");
  expect((await rig.node()).warnings ?? []).toEqual([]);

  const show = 'echo "$CUDA_VISIBLE_DEVICES $CUDA_DEVICE_ORDER"';
  expect(await heddle.succeed("run", "-r", "gpu=2", "--", "sh", "-c", show)).toBe("GPU-2,GPU-3 \n");
  expect(await heddle.succeed("run", "-r", "gpu=2", "--gpu-ids", "numbers", "--", "sh", "-c", show)).toBe(
    "2,3 PCI_BUS_ID\n",
  );
  writeFileSync(join(heddle.directory, "job.sh"), `#!/bin/sh\n#SBATCH --gres=gpu:standin9:2 -o out\n${show}\n`);
  await rig.client.wait(Number(await heddle.succeed("submit", "job.sh")));
  expect(heddle.lines("out")).toEqual(["2,3 PCI_BUS_ID"]);

  const member = "echo $RANK $LOCAL_RANK $LOCAL_WORLD_SIZE $CUDA_VISIBLE_DEVICES";
  const said = await heddle.succeed("run", "--gang", "-n", "2", "-r", "gpu=1", "--", "sh", "-c", member);
  expect(said.trim().split("\n").sort()).toEqual(["0 0 2 GPU-2", "1 0 2 GPU-3"]);
});

test.skipIf(withoutCgroups ?? withoutRoot)(
  "on cgroups v1 GPUs are fenced, also if they are found late, and after a SIGKILL of the agent",
  async () => {
    const heddle = heddleHome();
    const env = GPU_SUITE.env(heddle.directory);
    const tools = join(heddle.directory, "tools");
    renameSync(join(tools, "-q"), join(tools, "later"));
    await heddle.commandOf({ env }).up("--cluster", "--health-interval", "1s", ...GPU_SUITE.flags());
    const rig = rigOf(heddle.client(), heddle.directory);
    renameSync(join(tools, "later"), join(tools, "-q"));
    await expect.poll(async () => (await rig.node()).capacity.gpu).toBe(4);
    for (const check of Object.values(GPU_SUITE.checks)) await check(rig);

    const submit = (gpu, more) => rig.submit(["sh", "-c", PROBE], `memory=64Mi,gpu=${gpu}`, more);
    const gang = await submit(2, { gang: true, count: 2, gpuIds: "numbers" });
    await rig.started(gang, 2);
    const [first, second] = await rig.containers(gang);
    expect([await rig.said(first), await rig.said(second)]).toEqual(["0,2", "1,3"]);
    process.kill(heddle.processes().find(({ role }) => role === "agent").pid, "SIGKILL");
    heddle.write(`end-${second.id}`, "");
    const next = await rig.started(await submit(2));
    await assertOpens(rig, next, [1, 3]);
    await assertOpens(rig, first, [0, 2]);
  },
);
