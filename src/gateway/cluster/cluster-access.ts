import { HeddleError } from "../../model/errors.ts";
import type { ContainerId, JobId, NodeName } from "../../model/ids.ts";
import { isFinished } from "../../model/job.ts";
import { type ContainerView, type JobFilter, type JobView, matchesFilter, newestFirst } from "../../protocol/jobs.ts";
import type { Layout } from "../../protocol/layout.ts";
import type { Result } from "../../protocol/messages.ts";
import type { NodeView } from "../../protocol/nodes.ts";
import type { Caller } from "../../runtime/calls/caller.ts";
import type { HistoryIndex } from "../history/history-index.ts";
import { LiveUses } from "./live-use.ts";

/**
 * The cluster's jobs and nodes, put together from the shards, the history and what agents have measured. It asks the
 * shards first and the history second: a job moves only that way, so none can slip between the two looks.
 */
export class ClusterAccess {
  readonly caller: Caller;
  readonly layout: Layout;
  readonly history: HistoryIndex;
  readonly liveUses = new LiveUses();

  constructor(caller: Caller, layout: Layout, history: HistoryIndex) {
    this.caller = caller;
    this.layout = layout;
    this.history = history;
  }

  /** With `waitMs`, returns when the job finishes or that time has passed. */
  async job(id: JobId, waitMs = 0): Promise<JobView> {
    const { job } = await this.caller.ask(this.layout.jobShard(id), "job.get", { id, waitMs }, { waitMs });
    return job ?? this.finishedJob(id);
  }

  async jobs(filter: JobFilter, limit: number): Promise<JobView[]> {
    const replies = this.layout.jobShards.map((shard) => this.caller.ask(shard, "jobs.list", { filter, limit }));
    const jobs = new Map((await Promise.all(replies)).flatMap((reply) => reply.jobs).map((job) => [job.id, job]));
    if (!filter.over && (filter.state === undefined || isFinished(filter.state))) {
      await this.history.catchUp();
      for (const job of await this.history.findJobs(filter, limit)) jobs.set(job.id, job);
    }
    const matching = [...jobs.values()].filter((job) => matchesFilter(job, filter));
    return matching.sort(newestFirst).slice(0, limit);
  }

  /** In the order of their ids, from `from` on. */
  async containers(id: JobId, from: ContainerId, limit: number): Promise<ContainerView[]> {
    const { containers } = await this.caller.ask(this.layout.jobShard(id), "job.containers", { id, from, limit });
    await this.history.catchUp();
    const byId = new Map([...containers, ...this.history.containersOf(id, from, limit)].map((one) => [one.id, one]));
    return [...byId.values()].sort((a, b) => a.id - b.id).slice(0, limit);
  }

  async nodes(): Promise<NodeView[]> {
    const replies = await Promise.all(this.layout.nodeShards.map((shard) => this.caller.ask(shard, "nodes.list", {})));
    const collator = new Intl.Collator("en", { numeric: true });
    const nodes = replies.flatMap((reply) => reply.nodes).sort((a, b) => collator.compare(a.name, b.name));
    for (const node of nodes) node.measured = this.liveUses.ofNode(node.name);
    return nodes;
  }

  /** With the containers on it. */
  async node(name: NodeName): Promise<Result<"nodes.get">> {
    const found = await this.caller.ask(this.layout.nodeShard(name), "nodes.get", { name });
    found.node.measured = this.liveUses.ofNode(name);
    for (const container of found.containers) container.measured = this.liveUses.ofContainer(name, container.id);
    return found;
  }

  /** For a job that its shard no longer has. */
  async finishedJob(id: JobId): Promise<JobView> {
    if (!this.history.job(id)) await this.history.catchUp();
    const job = this.history.job(id);
    if (!job) throw new HeddleError("not-found", await this.absenceOf(id));
    return job;
  }

  private async absenceOf(id: JobId): Promise<string> {
    const { damage } = await this.caller.ask(this.layout.jobShard(id), "shard.damage", {});
    return damage.some(({ jobs }) => jobs.includes(id))
      ? `the record of job ${id} was unreadable and is set aside (see heddle cluster); submit the job again`
      : `there is no job ${id}; heddle jobs lists them`;
  }
}
