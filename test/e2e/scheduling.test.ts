import { expect, test } from "vitest";
import { heddleHome } from "../support/heddle.ts";

test("two gangs take turns on four agents, and whoever waits is told why", async () => {
  const heddle = heddleHome();
  await heddle.up("--agents", 4, "--resources", "memory=8Gi,vcores=8,gpu=2");
  const script = 'echo "$HEDDLE_JOB_ID" >> started; until [ -e "go-$HEDDLE_JOB_ID" ]; do sleep 0.1; done';
  const gang = ["--gang", "--count", 6, "--resources", "gpu=1", "--", "sh", "-c", script];
  const first = await heddle.detach(...gang);
  await expect.poll(() => heddle.lines("started")).toHaveLength(6);

  const waiting = heddle.start(["run", ...gang]);
  await expect.poll(() => waiting.stderr).toMatch(/job \d+ waits: its 6 members must start together/);
  const second = Number(/job (\d+) waits/.exec(waiting.stderr)[1]);
  const [why, status, jobs, nodes, queue] = await Promise.all([
    heddle.json("why", second),
    heddle.succeed("status", second),
    heddle.succeed("jobs"),
    heddle.succeed("nodes"),
    heddle.json("queues", "show", "default"),
  ]);
  expect(why.reasons).toMatchObject([{ code: "gang", message: expect.stringContaining("with free capacity for 2") }]);
  expect(status).toContain("must start together");
  expect(jobs).toMatch(new RegExp(`^${second} .* pending .* gang$`, "m"));
  expect(nodes).toContain(
    "free: memory=26Gi,vcores=26,gpu=2; the largest task that fits now: memory=8Gi,vcores=8,gpu=2",
  );
  expect(queue.users).toMatchObject([{ used: { gpu: 6 }, pending: { gpu: 6 } }]);
  expect(heddle.lines("started")).toEqual(Array(6).fill(String(first)));

  heddle.write(`go-${first}`, "");
  await expect.poll(() => heddle.lines("started").slice(6)).toEqual(Array(6).fill(String(second)));
  heddle.write(`go-${second}`, "");
  expect((await waiting.done).code).toBe(0);
  expect(await heddle.json("why", second)).toEqual({ reasons: [] });
});
