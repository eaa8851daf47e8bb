import { Scheduler } from "../../actors/scheduler/scheduler.ts";
import { Layout } from "../../src/protocol/layout.ts";
import { DEFAULT_THRESHOLDS } from "../../src/runtime/ports.ts";

const SENDERS = { configuration: "control", node: "nodes-0" };

/**
 * The scheduler actor alone, reached only as its peers reach it: by messages, calls and timers. Nothing here knows how
 * it keeps its state. The pool never answers, so nothing is preempted.
 */
export function driveScheduler() {
  const timers = new Map();
  let grants = [];
  const unusable = [];
  const effects = {
    now: 0,
    thresholds: DEFAULT_THRESHOLDS,
    layout: new Layout({ shardCount: 1, createdAt: 0, incarnation: 0 }),
    send(_peer, _key, message) {
      const { kind, allocation } = message;
      if (kind === "unusable") unusable.push(message);
      if (kind === "grant") grants.push({ ...allocation, holdsAfter: scheduler.holds() });
    },
    setTimer: (key, at, action) => timers.set(key, { at, action }),
    clearTimer: (key) => timers.delete(key),
    save() {},
    erase() {},
    compute() {},
  };
  const scheduler = new Scheduler(effects, new Map());
  for (const peer of effects.layout.peersOf("scheduler")) scheduler.reported(peer, []);

  return {
    send: (message) => scheduler.received(SENDERS[message.kind] ?? "jobs-0", message),
    report: (messages) => scheduler.reported("jobs-0", messages),
    unusable,
    advanceTo(now) {
      effects.now = now;
      for (const [key, { at, action }] of [...timers]) {
        if (at > now) continue;
        timers.delete(key);
        action();
      }
    },
    /** Ends the turn. Returns its grants in their order, each with the holds that stood once it was made. */
    settle() {
      grants = [];
      while (scheduler.settle());
      return grants;
    },
    holds: () => scheduler.holds(),
    checkInvariants: () => scheduler.checkInvariants(),
    call(method, request = {}) {
      let answer: unknown;
      scheduler.calls[method](request, (result) => (answer = result));
      return answer;
    },
  };
}
