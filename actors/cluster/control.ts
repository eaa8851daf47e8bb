/**
 * The control shard: the cluster actor (configuration, reservations, tokens) and the queue actors. They share a shard
 * because the limits on admission span the whole tree of queues.
 *
 * Which jobs are in a queue is not stored here. Each job shard reports all of its jobs whenever its link to this shard
 * starts. Until all have reported, the counts are too low, so nothing is admitted, and the calls that depend on the
 * counts wait at the `SyncBarrier`.
 */
import type { ControlCalls } from "../../src/protocol/control.ts";
import { kindOf, type Peer } from "../../src/protocol/layout.ts";
import type { Handlers, Message } from "../../src/protocol/messages.ts";
import type { ReservationCalls } from "../../src/protocol/reservations.ts";
import type { AccessCalls, TokenCalls } from "../../src/protocol/tokens.ts";
import type { Effects, ShardActors } from "../../src/runtime/actor.ts";
import { Queues } from "../queue/queues.ts";
import { administers, queueCounts } from "../queue/views.ts";
import { SyncBarrier } from "../shared/sync-barrier.ts";
import { Cluster } from "./cluster.ts";
import { Reservations } from "./reservations.ts";
import { Tokens } from "./tokens.ts";

export class Control implements ShardActors {
  readonly cluster: Cluster;
  readonly queues: Queues;
  private readonly reports: SyncBarrier;
  private readonly reservations: Reservations;

  readonly calls: Handlers<keyof ControlCalls | keyof AccessCalls | keyof TokenCalls | keyof ReservationCalls>;

  private readonly ownCalls: Handlers<keyof ControlCalls | keyof AccessCalls> = {
    "queues.administers": ({ queue, by }, reply) => reply(administers(this.queues.tree, queue, by)),
    "queues.list": (_, reply) =>
      this.reports.whenComplete(() =>
        reply({ queues: [...queueCounts(this.queues.tree), ...this.reservations.queueCounts(this.queues.jobs())] }),
      ),
    "queues.why": ({ job }, reply) => this.reports.whenComplete(() => reply({ reasons: this.queues.reasons(job) })),
    "queues.config": ({ withSource }, reply) =>
      reply({ config: this.cluster.config, source: withSource ? this.cluster.source : undefined }),
    "queues.apply": ({ config, source, dryRun }, reply) =>
      this.reports.whenComplete(() => {
        const refused = this.queues.reconfigure(config, dryRun);
        if (!refused && !dryRun) {
          this.cluster.configure(config, source);
          this.publish();
        }
        reply(refused ?? { queues: config.queues.length });
      }),
  };

  constructor(effects: Effects, saved: ReadonlyMap<string, unknown>) {
    this.reports = new SyncBarrier(effects.layout.jobShards);
    this.cluster = new Cluster(effects, saved);
    this.queues = new Queues(effects, this.cluster.config, saved);
    this.reservations = new Reservations(effects, saved, () => this.cluster.config);
    this.calls = { ...this.ownCalls, ...this.reservations.calls, ...new Tokens(effects, saved).calls };
  }

  linked(peer: Peer): void {
    this.reports.linked(peer);
    if (kindOf(peer) === "jobs") this.queues.forgetApplicants(peer);
    if (peer === "scheduler") this.publish();
    if (kindOf(peer) === "nodes") this.cluster.tellNodes(peer);
    if (peer === "scheduler") this.reservations.schedulerLinked();
  }

  reported(peer: Peer, messages: Message[]): void {
    if (kindOf(peer) === "jobs") this.queues.forgetJobs(peer);
    for (const message of messages) this.received(peer, message);
    this.reports.reported(peer);
  }

  received(_: Peer, message: Message): void {
    if (message.kind === "apply") this.queues.apply(message);
    else if (message.kind === "leave") this.queues.leave(message);
    else if (message.kind === "started") this.queues.started(message.job);
    else if (message.kind === "total") this.reservations.resized(message.total, message.open);
  }

  settle(): boolean {
    if (this.reports.isComplete) this.queues.admit();
    this.reservations.settle();
    if (this.queues.takeChange()) this.publish();
    return false;
  }

  /** The scheduler is sent the auto-created queues as if the queue file listed them. */
  private publish(): void {
    this.cluster.publish(this.queues.tree.specs());
  }
}
