import { open } from "lmdb";
import { expect, onTestFinished, test } from "vitest";
import { JobHistoryBatcher } from "../../actors/history-batcher.ts";
import { ContainerTables } from "../../src/gateway/history/container-tables.ts";
import { Archive, readHistoryRecord } from "../../src/runtime/journals/archive.ts";
import { DEFAULT_THRESHOLDS } from "../../src/runtime/ports.ts";
import { Random } from "../../src/simulator/clock/random.ts";
import { scratch } from "../support/scratch.ts";

/** The entries that an archive writes for these containers, when a turn ends after every 300. */
function entriesFor(containers) {
  const [entries, timers] = [[], []];
  const append = (_, bytes) => ({
    // biome-ignore lint/suspicious/noThenProperty: it stands in for a journal that answers at once
    then: (done) => done(entries.push(...readHistoryRecord(bytes))),
  });
  const world = { journals: { append }, clock: { after: (_, action) => timers.push(action) && (() => {}) } };
  const archive = new Archive(
    world,
    { values: new Map(), save() {}, erase() {} },
    new JobHistoryBatcher(DEFAULT_THRESHOLDS.historyBatch),
    () => {},
  );
  for (const [at, container] of containers.entries()) {
    archive.add({ kind: "container", container });
    if (at % 300 === 0 || at === containers.length - 1) archive.seal()();
  }
  while (timers.length > 0) timers.shift()();
  return entries;
}

test("containers that end in any order are paged by id, and counted once even if archived twice", async () => {
  const random = new Random(1);
  const ended = Array.from({ length: 3000 }, (_, at) => ({
    ...{ id: 7 * at, job: 1 + (at % 2), group: "main", task: at, node: "n", resources: { memory: 1 }, grantedAt: 0 },
    end: { reason: "exited", at: 7 * at + random.between(0, 9000), message: at % 97 === 0 ? "why" : undefined },
  })).sort((a, b) => a.end.at - b.end.at);
  const entries = entriesFor(ended);
  expect(entries.length).toBeLessThan(ended.length / 10);

  const root = open({ path: scratch(), noSubdir: false });
  onTestFinished(() => root.close());
  const tables = new ContainerTables(root);
  // A crash repeats whole entries. After a restore a container may end again, in other company.
  const again = entriesFor(ended.filter((_, at) => at % 3 === 0));
  for (const [at, { containers }] of [...entries, ...entries.slice(0, 50), ...again].entries())
    tables.add(containers, [at, 0]);
  await root.committed;

  const ofJob = ended.filter(({ job }) => job === 1).sort((a, b) => a.id - b.id);
  for (const from of [0, 4095, 4096, 9000, 20_900, 30_000])
    for (const limit of [1, 100, 1000])
      expect(tables.of(1, from, limit)).toEqual(ofJob.filter(({ id }) => id >= from).slice(0, limit));

  for (const task of [0, 256, 2998]) expect(tables.ofTask(1, task)).toEqual(ofJob.filter((one) => one.task === task));
  expect([tables.ofTask(1, 1), tables.nodesOf(1), tables.nodesOf(3)]).toEqual([[], ["n"], []]);

  const since = async (time) => {
    const ids = [];
    for await (const { id } of tables.endedSince(time)) ids.push(id);
    return ids.sort();
  };
  const later = ended.filter(({ end }) => end.at >= 15_000).map(({ id }) => id);
  expect(await since(15_000)).toEqual(later.sort());
  while (tables.removeBefore(15_000) > 0) await root.committed;
  expect(await since(15_000)).toEqual(later);
  expect((await since(0)).length).toBeLessThan(later.length + 900);
  expect(tables.nodesOf(1)).toEqual(["n"]);
  while (tables.removeBefore(50_000) > 0) await root.committed;
  expect([tables.ofTask(1, 2998), tables.nodesOf(1)]).toEqual([[], []]);
});
