import { kindOf } from "../../src/protocol/layout.ts";
import type { Effects, ShardActors } from "../../src/runtime/actor.ts";
import { check } from "./check.ts";
import { before } from "./scheduling-judge.ts";

/**
 * Queues that decide on part of the jobs seldom pass a limit that a machine could see, so the decision itself is judged:
 * no verdict may leave while a job shard's report is missing.
 */
export function judgeAdmission(effects: Effects, control: ShardActors): void {
  const unreported = new Set<string>(effects.layout.jobShards);
  before(control, "linked", (peer) => kindOf(peer) === "jobs" && unreported.add(peer));
  before(control, "reported", (peer) => unreported.delete(peer));
  before(effects, "send", (_, __, { kind, job }) => {
    check(
      kind !== "verdict" || unreported.size === 0,
      () => `job ${job} got a verdict before ${[...unreported]} had reported`,
    );
  });
}
