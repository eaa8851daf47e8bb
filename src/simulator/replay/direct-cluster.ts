import { HeddleError, isRefusal, type Refusal } from "../../model/errors.ts";
import type { JobId } from "../../model/ids.ts";
import type { JobSpec } from "../../model/job.ts";
import type { QueueConfig } from "../../model/queue-config.ts";
import type { TraceJob, TraceNode } from "../../model/trace.ts";
import type { Finished } from "../../protocol/jobs.ts";
import { Layout, type Peer, type ShardName } from "../../protocol/layout.ts";
import type { Message, Method, Reply, Request, Result } from "../../protocol/messages.ts";
import { VirtualClock } from "../clock/virtual-clock.ts";
import { DirectShard, type DirectWorld } from "./direct-shard.ts";
import { type RunObserver, SimulatedNodes } from "./simulated-nodes.ts";

const NODES: ShardName = "nodes-0";

export interface Setup {
  config: QueueConfig;
  nodes: TraceNode[];
}

export interface Observer extends RunObserver {
  archived(entry: Finished): void;
}

/** The production queues, scheduler and applications on a virtual clock, wired straight to each other. */
export class DirectCluster implements DirectWorld {
  readonly clock = new VirtualClock(0);
  readonly layout = new Layout({ shardCount: 1, createdAt: 0, incarnation: 0 });
  private readonly observer: Observer;
  private readonly shards = new Map<Peer, DirectShard>();
  private readonly nodes: SimulatedNodes;
  private submissions = 0;

  constructor({ config, nodes }: Setup, observer: Observer) {
    this.observer = observer;
    this.nodes = new SimulatedNodes(this.clock, observer, (statuses) => this.deliver(NODES, "jobs-0", statuses));
    for (const name of this.layout.shards) if (name !== NODES) this.shards.set(name, new DirectShard(name, this));
    for (const shard of this.shards.values()) {
      for (const peer of this.layout.peersOf(shard.shard)) {
        shard.actors.linked(peer);
        shard.actors.reported(peer, []);
      }
      shard.requestTurn();
    }
    for (const { name, capacity, rack, partition } of nodes) {
      const offer = { incarnation: "simulated", capacity, unclaimed: {}, open: true, rack, partition };
      this.deliver(NODES, "scheduler", [{ kind: "node", name, offer }]);
    }
    // Access lists are switched off: a trace does not list its users' groups, and its jobs were admitted when it was
    // recorded.
    this.call("control", "queues.apply", { config: { ...config, aclsEnabled: false } }, (answer) => {
      if (isRefusal(answer)) throw new HeddleError(answer.refused, answer.message);
    });
    this.clock.run(0);
  }

  submit(job: TraceJob, queue: string | undefined, done: Reply<"job.submit">): void {
    const key = String(this.submissions++);
    const groups = job.userGroup === undefined ? [] : [job.userGroup];
    const submission = { user: job.user, groups, spec: specOf(job, queue), key, fingerprint: key, keepKeyMs: 0 };
    this.call("jobs-0", "job.submit", submission, done);
  }

  /** The code of the main reason for which the job waits. Undefined once it has ended. */
  whyWaiting(id: JobId): string | undefined {
    let code: string | undefined;
    this.call("jobs-0", "job.get", { id }, (answer) => {
      if (!isRefusal(answer) && answer.job) code = answer.job.waiting?.[0]?.code ?? "no-room";
    });
    this.call("scheduler", "scheduler.why", { jobs: [id], mainOnly: true }, (answer) => {
      if (!isRefusal(answer)) code = answer.reasons[0]?.[0]?.code ?? code;
    });
    return code;
  }

  call<M extends Method>(
    target: ShardName,
    method: M,
    request: Request<M>,
    done: (result: Result<M> | Refusal) => void,
  ): void {
    const shard = this.shards.get(target);
    shard?.actors.calls[method]?.(request as never, done as never);
    shard?.requestTurn();
  }

  deliver(from: ShardName, to: Peer, messages: Iterable<Message>): void {
    const shard = this.shards.get(to);
    for (const message of messages) {
      if (shard) shard.actors.received(from, message);
      else this.nodes.follow(message);
    }
    shard?.requestTurn();
  }

  archived(entry: Finished): void {
    this.observer.archived(entry);
  }
}

function specOf({ groups, gang, priority, timeLimitMs }: TraceJob, queue: string | undefined): JobSpec {
  const specs = groups.map(({ count, resources, throttle, partition }, at) => {
    const placement = partition === undefined ? undefined : { partition };
    return { name: `g${at}`, count, resources, throttle, placement, timeLimitMs, command: ["simulated"], env: {} };
  });
  return { name: "simulated", queue, gang, priority, env: {}, groups: specs };
}
