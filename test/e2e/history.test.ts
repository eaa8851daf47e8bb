import { execFileSync } from "node:child_process";
import { rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { heddleHome } from "../support/heddle.ts";

test("finished jobs are searched, summed and replayed, also from a rebuilt index, until their retention ends", async () => {
  const heddle = heddleHome();
  const queues = heddle.write("queues.yaml", "queues: {ml: {queues: {train: {}}}, etl: {}}");
  let up = await heddle.up("--queues", queues, "--resources", "memory=8Gi,vcores=8");
  const client = heddle.client();
  const ids = [];
  for (const [as, name, queue, command, tags] of [
    ["ana", "train-1", "train", "true", ["nightly"]],
    ["ana", "Train-2", "train", "false", []],
    ["=bo", "load", "etl", "true", ["nightly"]],
  ]) {
    ids.push((await client.wait(await client.submit({ name, queue, command: [command], tags }, { as }))).id);
  }
  const large = await client.submit({
    queue: "etl",
    resources: "vcores=3",
    command: ["sleep", "600"],
    comment: "two\nlines",
  });
  await expect
    .poll(async () => (await client.jobs({ over: "memory=64Gi,vcores=2" })).jobs)
    .toMatchObject([{ id: large }]);
  expect((await client.jobs({ over: "vcores=3" })).jobs).toEqual([]);
  await client.cancel(large);
  await expect.poll(async () => (await client.workload(0)).jobs).toHaveLength(4);

  const restart = async (...flags) => {
    up.child.kill();
    await up.done;
    rmSync(join(heddle.home, "embedded/gateway"), { recursive: true });
    up = await heddle.up(...flags);
  };
  await restart("--resources", "memory=8Gi,vcores=8");
  expect(await heddle.succeed("status", `${large}`)).toMatch(/^comment +two\\x0alines$/m);
  const found = async (query) => (await heddle.client().jobs(query)).jobs.map(({ id }) => ids.indexOf(id));
  expect(await found({ user: "ana" })).toEqual([1, 0]);
  expect(await found({ queue: "root.ml", state: "failed" })).toEqual([1]);
  expect(await found({ name: "train*" })).toEqual([1, 0]);
  expect(await found({ tag: "nightly", queue: "etl" })).toEqual([2]);
  const { submittedAt } = await heddle.client().job(ids[1]);
  expect([await found({ since: submittedAt, user: "ana" }), await found({ until: submittedAt })]).toEqual([[1], [0]]);
  const { next } = await heddle.json("jobs", "--limit", "3", "--since", "1h");
  expect(await found({ page: next })).toEqual([0]);

  expect(await heddle.succeed("usage", "--csv")).toMatch(/^user,.*vcores_hours[\s\S]*^'=bo,,1,1,/m);
  expect((await heddle.json("usage", "--by", "job", "--user", "ana")).rows.map(({ name }) => name).sort()).toEqual([
    "Train-2",
    "train-1",
  ]);
  expect(await heddle.json("simulate", "--history", "1h", "--nodes", "2", "--compare")).toMatchObject({
    completed: 4,
    nodes: 2,
    present: { nodes: 1 },
  });
  expect(await heddle.succeed("top")).toMatch(/1 of 1 nodes ready/);

  await restart("--history-retention", "1s");
  await expect.poll(() => found({})).toEqual([]);
  expect((await heddle.client().usage()).rows).toEqual([]);
});

test("bash completes commands and their flags", async () => {
  const script = await heddleHome().succeed("completion", "bash");
  const asking = `${script}\nCOMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _heddle; echo $COMPREPLY`;
  const complete = (...words) =>
    execFileSync("bash", ["-c", asking, "bash", "heddle", ...words], { encoding: "utf8" }).trim();
  expect([complete("simu"), complete("queues", "apply", "--dry")]).toEqual(["simulate", "--dry-run"]);
});
