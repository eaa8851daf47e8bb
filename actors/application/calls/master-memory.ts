import { type Refusal, refusal } from "../../../src/model/errors.ts";
import type { JobId } from "../../../src/model/ids.ts";
import type { MasterCalls } from "../../../src/protocol/masters.ts";
import type { Handlers } from "../../../src/protocol/messages.ts";
import type { Effects } from "../../../src/runtime/actor.ts";
import { budgetFor, formatBytes, Holdings, heapBytesOf } from "../../shared/heap-budget.ts";
import type { Application } from "../job/application.ts";

/**
 * Bounds what masters add to their jobs after admission: launches, asks and blocked hosts. The count only ever rises,
 * so nothing has to report a release. When it would refuse a call, what is really held is counted again first.
 */
class MasterMemory {
  private readonly live: ReadonlyMap<JobId, Application>;
  private readonly budget: number;
  private readonly launchBytes = new WeakMap<object, number>();
  private held: Holdings | undefined;

  constructor(effects: Effects, live: ReadonlyMap<JobId, Application>) {
    this.live = live;
    this.budget = budgetFor("masters", effects) / effects.layout.jobShards.length;
  }

  charge({ record: { user } }: Application, bytes: number): Refusal | undefined {
    const fits = (held: Holdings): boolean => held.of(user) + bytes <= held.allowanceOf(user, this.budget);
    if (!this.held || !fits(this.held)) this.held = this.recount();
    if (fits(this.held)) {
      this.held.add(user, bytes);
      return undefined;
    }
    const use = `the launches and asks of ${user}'s masters take ${formatBytes(this.held.of(user))} of a manager's memory`;
    const limit = `this call adds ${formatBytes(bytes)}, but they may take ${formatBytes(this.held.allowanceOf(user, this.budget))}`;
    const remedy =
      "release containers or launch with a smaller environment; an operator can give the managers a larger heap";
    return refusal("limit", `${use}, and ${limit}; ${remedy}`);
  }

  private recount(): Holdings {
    const held = new Holdings();
    for (const job of this.live.values()) {
      const { record, containers, master } = job;
      if (!master) continue;
      held.add(record.user, heapBytesOf([master.record.asks, master.record.blocklist]));
      for (const { launch } of containers.values()) {
        if (!launch) continue;
        const bytes = this.launchBytes.get(launch) ?? heapBytesOf(launch);
        this.launchBytes.set(launch, bytes);
        held.add(record.user, bytes);
      }
    }
    return held;
  }
}

/** The same calls, which refuse what would take a user's masters past their part of the heap. */
export function withinMasterMemory(
  effects: Effects,
  live: ReadonlyMap<JobId, Application>,
  calls: Handlers<keyof MasterCalls>,
): Handlers<keyof MasterCalls> {
  const memory = new MasterMemory(effects, live);
  return {
    ...calls,
    "master.launch": (request, reply) => {
      const job = live.get(request.id);
      const container = job?.containers.get(request.container);
      // A repeated launch adds nothing.
      if (!job || !container || container.launch) return calls["master.launch"](request, reply);
      const inherited = request.launch.inherit ? job.record.spec.env : undefined;
      const refused = memory.charge(job, heapBytesOf([request.launch, inherited]));
      return refused ? reply(refused) : calls["master.launch"](request, reply);
    },
    "master.allocate": (request, reply) => {
      const job = live.get(request.id);
      const added = [...(request.asks?.filter(({ count }) => count > 0) ?? []), ...(request.block ?? [])];
      const refused = job && added.length > 0 ? memory.charge(job, heapBytesOf(added)) : undefined;
      return refused ? reply(refused) : calls["master.allocate"](request, reply);
    },
  };
}
