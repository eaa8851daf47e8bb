import { setTimeout as delay } from "node:timers/promises";
import { invariant } from "../src/model/errors.ts";
import type { NodeView } from "../src/protocol/nodes.ts";
import { DEFAULT_TIMINGS } from "../src/runtime/ports.ts";
import { secondsOf, spread } from "./figures.ts";
import type { Fleeted } from "./fleet.ts";
import { show, showTarget } from "./measure.ts";

const PROBE_MS = 20;
const SLOWEST_ANSWER_MS = 1000;
/** After three heartbeats a node counts as silent. */
const OLDEST_HEARTBEAT_MS = 3 * DEFAULT_TIMINGS.heartbeatMs;

export interface Stalls {
  slowestAnswerMs: number;
  /** Of one node, as its actor saw it. Up to a second is no delay. */
  oldestHeartbeatMs: number;
}

/** Keeps asking for the queues and for one node while `work` runs. Fails if a shard is taken over meanwhile. */
export async function watchStalls<T>({ client }: Fleeted, work: () => Promise<T>): Promise<Stalls & { result: T }> {
  const epochs = async (): Promise<string> => (await client.cluster()).shards.map(({ epoch }) => epoch).join();
  const before = await epochs();
  const stalls: Stalls = { slowestAnswerMs: 0, oldestHeartbeatMs: 0 };
  const askNode = async (): Promise<void> => {
    const { node } = await client.transport.json<{ node: NodeView }>({ method: "GET", path: "/v1/nodes/n0" });
    // It counts from when the node is first seen to answer.
    if (node.state === "ready" || stalls.oldestHeartbeatMs > 0)
      stalls.oldestHeartbeatMs = Math.max(stalls.oldestHeartbeatMs, Date.now() - (node.heardAt ?? 0));
  };
  let isOver = false;
  const probe = async (ask: () => Promise<unknown>): Promise<void> => {
    for (; !isOver; await delay(PROBE_MS))
      stalls.slowestAnswerMs = Math.max(stalls.slowestAnswerMs, 1000 * (await secondsOf(ask)));
  };
  const working = work().finally(() => {
    isOver = true;
  });
  const [result] = await Promise.all([working, probe(() => client.queues()), probe(askNode)]);
  invariant(stalls.oldestHeartbeatMs > 0, "a heartbeat was seen");
  invariant((await epochs()) === before, "no shard was taken over");
  return { ...stalls, result };
}

/** It judges the worst run. */
export function showStalls(runs: Stalls[]): void {
  const answers = runs.map(({ slowestAnswerMs }) => slowestAnswerMs);
  const heartbeats = runs.map(({ oldestHeartbeatMs }) => oldestHeartbeatMs);
  show("", `slowest API answer ${spread(answers)} ms, oldest heartbeat ${spread(heartbeats)} ms`);
  showTarget("the slowest API answer, in milliseconds", Math.max(...answers), "at most", SLOWEST_ANSWER_MS);
  showTarget("the oldest heartbeat, in milliseconds", Math.max(...heartbeats), "at most", OLDEST_HEARTBEAT_MS);
}
