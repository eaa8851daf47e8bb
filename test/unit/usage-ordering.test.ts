import { expect, test } from "vitest";
import { usage } from "../../src/model/orderings/usage.ts";
import { queueSpec } from "../../src/model/queue-config.ts";

const HOUR_MS = 3_600_000;

test("a user's record is erased once their use has faded, and not before", () => {
  const ranker = usage.createRanker();
  const queue = queueSpec("root.a", { usageHalfLifeMs: HOUR_MS });
  const account = (user, userShare) => ({ queue, partition: "", user, userWeight: 1, userShare });
  const users = (keys) => [...keys].map((key) => JSON.parse(key)[2]);
  ranker.usageChanged(account("gone", 0.5), 0);
  ranker.usageChanged(account("staying", 0.5), 0);
  ranker.usageChanged(account("gone", 0), 1000);
  ranker.saved.unsaved.clear();
  ranker.beforeRerank([], 2 * HOUR_MS);
  expect(users(ranker.saved.records.keys())).toEqual(["gone", "staying"]);
  ranker.beforeRerank([], 100 * HOUR_MS);
  expect(users(ranker.saved.records.keys())).toEqual(["staying"]);
  expect(users(ranker.saved.unsaved)).toEqual(["gone"]);
});
