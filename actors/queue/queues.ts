import { isRefusal, type Refusal, refusal } from "../../src/model/errors.ts";
import type { JobId } from "../../src/model/ids.ts";
import { type QueueConfig, queueSpec } from "../../src/model/queue-config.ts";
import type { Reason } from "../../src/model/reasons.ts";
import type { AdmissionRequest, Leave } from "../../src/protocol/control.ts";
import type { Peer } from "../../src/protocol/layout.ts";
import type { Effects } from "../../src/runtime/actor.ts";
import { budgetFor, Holdings } from "../shared/heap-budget.ts";
import { Activation } from "./activation.ts";
import { priorityIn, refuseAccess, refuseEntry, termsFor } from "./admission-checks.ts";
import { CreatedQueues } from "./created-queues.ts";
import { refuseJobMemory } from "./job-memory.ts";
import { place } from "./placement.ts";
import { Queue } from "./queue.ts";
import { QueuedJob } from "./queued-job.ts";
import { Tree } from "./tree.ts";

/** The queue actors of the tree. They save no jobs: the applications report who is in which. */
export class Queues {
  tree: Tree;
  private readonly effects: Effects;
  private readonly created: CreatedQueues;
  private activation: Activation;
  private readonly members = new Map<JobId, QueuedJob>();
  private readonly jobMemory = new Holdings();
  /** New jobs, and those that ask for a change. */
  private applicants = new Map<JobId, AdmissionRequest>();
  /** Those that are owed a verdict. */
  private touched = new Set<QueuedJob>();

  constructor(effects: Effects, config: QueueConfig, saved: ReadonlyMap<string, unknown>) {
    this.effects = effects;
    this.created = new CreatedQueues(effects, saved);
    this.tree = new Tree(config);
    this.activation = new Activation(config);
    this.created.attachTo(this.tree);
    this.created.adopt(this.tree);
  }

  /** A refused configuration changes nothing, and neither does a dry run. */
  reconfigure(config: QueueConfig, dryRun = false): Refusal | undefined {
    const tree = new Tree(config);
    this.created.attachTo(tree);
    for (const { id, queue } of this.members.values()) {
      if (tree.byPath.get(queue.path)?.isLeaf || !this.tree.byPath.has(queue.path)) continue;
      const fix = "keep it as a leaf (with state stopped, to drain it) until its jobs have ended or are moved";
      return refusal("conflict", `the queue ${queue.path} still has unfinished jobs, such as ${id}; ${fix}`);
    }
    if (dryRun) return undefined;
    for (const queue of tree.byPath.values()) queue.totals = this.tree.byPath.get(queue.path)?.totals ?? queue.totals;
    this.tree = tree;
    this.activation = new Activation(config);
    for (const member of this.members.values()) {
      member.isQueued = false;
      member.queue = this.queueAt(member.queue.path);
      this.addToQueue(member);
    }
    this.created.adopt(tree);
    return undefined;
  }

  apply(request: AdmissionRequest): void {
    const { job, stage, change } = request;
    const member = this.members.get(job);
    if (stage === "new") this.forget(job);
    else if (!member) this.enter(new QueuedJob(request, this.queueAt(request.queue ?? "")));
    // Of a job that is known, this shard has the later word on all else: a verdict may be on its way.
    else this.alter(member, { dormant: request.dormant === true });
    if (stage === "new" || change) this.applicants.set(job, request);
  }

  started(job: JobId): void {
    const member = this.members.get(job);
    if (!member || member.started) return;
    member.queue.count(member, -1);
    member.started = true;
    member.queue.count(member, 1);
  }

  leave({ job, state }: Leave): void {
    if (state && state !== "pending" && state !== "running") this.members.get(job)?.queue.tally(state);
    this.forget(job);
  }

  /** The shard has started anew. It may give an id that it had not saved to another job, which must not get this verdict. */
  forgetApplicants(shard: Peer): void {
    for (const job of this.applicants.keys())
      if (this.effects.layout.jobShard(job) === shard) this.applicants.delete(job);
  }

  forgetJobs(shard: Peer): void {
    for (const job of this.members.keys()) if (this.effects.layout.jobShard(job) === shard) this.forget(job);
  }

  /** Call it only while every shard's report is in. */
  admit(): void {
    for (const request of this.applicants.values()) {
      const { job, change } = request;
      const member = this.members.get(job);
      const outcome = member && change ? this.change(member, request, change) : this.accept(request);
      // Under a key of its own, so that it replaces no verdict that has yet to leave.
      if (outcome)
        this.effects.send(this.effects.layout.jobShard(job), member ? `change/${job}` : job, {
          kind: "verdict",
          job,
          outcome,
          serial: change?.serial,
        });
    }
    this.applicants = new Map();
    for (let member = this.activation.next(); member; member = this.activation.next())
      this.alter(member, { active: true });
    for (const member of this.touched) this.sendVerdict(member);
    this.touched = new Set();
    this.created.settle(this.tree);
  }

  /** Whether queues have been created or removed since the last call. */
  takeChange(): boolean {
    const { changed } = this.created;
    this.created.changed = false;
    return changed;
  }

  /** Every unfinished job. */
  jobs(): Iterable<QueuedJob> {
    return this.members.values();
  }

  reasons(job: JobId): Reason[] {
    const member = this.members.get(job);
    return member ? this.activation.reasons(member) : [];
  }

  private accept(job: AdmissionRequest): Refusal | undefined {
    const { tree } = this;
    const leaf = place(tree, job);
    if (isRefusal(leaf)) return leaf;
    const priority = refuseEntry(tree, leaf, job) ?? priorityIn(tree.config, leaf, job, job.priority);
    if (isRefusal(priority)) return priority;
    const tooLarge = refuseJobMemory(tree.config, budgetFor("jobs", this.effects), this.jobMemory, job);
    if (tooLarge) return tooLarge;
    this.created.add(tree, leaf);
    const member = new QueuedJob(job, leaf);
    member.grant(termsFor(tree.config, leaf, job, priority));
    leaf.tally("submitted");
    this.enter(member);
    return undefined;
  }

  private change(
    member: QueuedJob,
    job: AdmissionRequest,
    { serial, queue, priority: asked, by }: NonNullable<AdmissionRequest["change"]>,
  ): Refusal | undefined {
    const { tree } = this;
    const leaf = queue === undefined ? member.queue : tree.resolve(queue, true);
    if (isRefusal(leaf)) return leaf;
    const isMove = leaf !== member.queue;
    const refused =
      isMove &&
      ((by && by.role !== "administrator" && refuseAccess(tree.config, leaf, by)) ||
        refuseEntry(tree, leaf, job, member.queue));
    if (refused) return refused;
    const priority = priorityIn(tree.config, leaf, job, asked ?? member.priority);
    if (isRefusal(priority)) return priority;
    this.created.add(tree, leaf);
    this.removeFromQueue(member);
    member.queue = leaf;
    // What has not started waits for its turn in the new queue, like any other job there.
    if (isMove && !member.started) member.active = false;
    member.grant(termsFor(tree.config, leaf, job, priority));
    member.changeSerial = serial;
    this.addToQueue(member);
    this.touched.add(member);
    return undefined;
  }

  private enter(member: QueuedJob): void {
    this.members.set(member.id, member);
    this.jobMemory.add(member.user, member.bytes);
    this.addToQueue(member);
  }

  private forget(job: JobId): void {
    const member = this.members.get(job);
    this.applicants.delete(job);
    if (!member) return;
    this.removeFromQueue(member);
    this.members.delete(job);
    this.jobMemory.add(member.user, -member.bytes);
    this.touched.delete(member);
  }

  private alter(member: QueuedJob, change: Partial<Pick<QueuedJob, "active" | "dormant">>): void {
    this.removeFromQueue(member);
    this.addToQueue(Object.assign(member, change));
    this.touched.add(member);
  }

  private addToQueue(member: QueuedJob): void {
    if (!member.active) {
      this.touched.add(member);
      member.active = !member.dormant && !this.activation.enqueue(member);
    }
    member.queue.count(member, 1);
    this.created.observe(member.queue);
  }

  private removeFromQueue(member: QueuedJob): void {
    if (member.active) this.activation.released(member);
    else this.activation.dequeue(member);
    member.queue.count(member, -1);
    this.created.observe(member.queue);
  }

  /** The queue of a job that was accepted. If it is gone, the job waits outside the tree, from where it can be moved. */
  private queueAt(path: string): Queue {
    const leaf = this.tree.byPath.get(path) ?? this.tree.plan(path);
    if (!leaf || isRefusal(leaf)) return new Queue(queueSpec(path), undefined);
    this.created.add(this.tree, leaf);
    return leaf;
  }

  private sendVerdict(member: QueuedJob): void {
    const { id: job, queue, active, terms, changeSerial } = member;
    const [waiting] = this.activation.reasons(member);
    const outcome = { queue: queue.path, active, terms, ...(waiting && { waiting }) };
    this.effects.send(this.effects.layout.jobShard(job), job, { kind: "verdict", job, outcome, serial: changeSerial });
  }
}
