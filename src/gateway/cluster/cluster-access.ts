import { hash, randomUUID } from "node:crypto";
import { HeddleError } from "../../model/errors.ts";
import type { ContainerId, JobId, NodeName } from "../../model/ids.ts";
import { isFinished, type JobSpec, mayAccess, type Principal } from "../../model/job.ts";
import { type ContainerView, type JobFilter, type JobView, matchesFilter, newestFirst } from "../../protocol/jobs.ts";
import type { Layout } from "../../protocol/layout.ts";
import type { Result } from "../../protocol/messages.ts";
import type { NodeView } from "../../protocol/nodes.ts";
import type { Caller } from "../../runtime/calls/caller.ts";
import type { Blobs } from "../../runtime/ports.ts";
import type { Audit } from "../auth/audit.ts";
import { allGroupsOf } from "../auth/groups.ts";
import type { Tokens } from "../auth/tokens.ts";
import type { DiskReserve } from "../files/disk-reserve.ts";
import type { HistoryIndex } from "../history/history-index.ts";
import { RisingIds } from "../jobs/rising-ids.ts";
import { PulseFeed } from "../metrics/pulse-feed.ts";
import { LiveUses } from "./live-use.ts";

/** A job must fit one record of the history journal. */
export const LARGEST_JOB_BYTES = 768 * 1024;
const DAY_MS = 86_400_000;
/** A key that a gateway or a client made up guards only their own repeats, which stop after two minutes. */
const BRIEF_KEY_MS = 180_000;

type Parts = Pick<ClusterAccess, "caller" | "layout" | "history" | "blobs" | "authentication" | "audit" | "disk">;

export function keyLifetimeMs(brief: boolean): number {
  return brief ? BRIEF_KEY_MS : DAY_MS;
}

/** Throws for a job that is too large. */
function fingerprintOf(spec: JobSpec): string {
  const text = JSON.stringify(spec);
  const bytes = Buffer.byteLength(text);
  if (bytes <= LARGEST_JOB_BYTES) return hash("sha256", text, "base64").slice(0, 12);
  throw new HeddleError(
    "invalid",
    `the job takes ${bytes} bytes with its environment; the limit is ${LARGEST_JOB_BYTES}`,
  );
}

/**
 * The cluster as a gateway reaches it. It asks the shards first and the history second: a job moves only that way, so
 * none can slip between the two looks.
 */
export class ClusterAccess {
  readonly caller: Caller;
  readonly layout: Layout;
  readonly history: HistoryIndex;
  readonly blobs: Blobs;
  readonly authentication: Tokens;
  readonly audit: Audit;
  readonly disk: DiskReserve;
  readonly ids: RisingIds;
  readonly liveUses = new LiveUses();
  readonly pulse: PulseFeed = new PulseFeed(this);

  constructor({ caller, layout, history, blobs, authentication, audit, disk }: Parts) {
    this.caller = caller;
    this.layout = layout;
    this.history = history;
    this.blobs = blobs;
    this.authentication = authentication;
    this.audit = audit;
    this.disk = disk;
    this.ids = new RisingIds(caller, layout.jobShards);
  }

  /**
   * Rejects unless `by` may change the job, or read its logs and environment. The result is who the actors should see:
   * the administrator of a queue is an administrator for its jobs.
   */
  async authorize(id: JobId, by: Principal, wish: "read" | "change"): Promise<Principal> {
    if (by.role === "administrator") return by;
    const job = await this.job(id);
    const acting = await this.actingAs(job, by, wish);
    if (acting) return acting;
    const { user, queue } = job;
    const who = `only they, or an administrator of the cluster or of ${queue}, may`;
    const what = wish === "read" ? "read its output and environment" : "change it";
    throw new HeddleError("forbidden", `job ${id} belongs to ${user}; ${who} ${what}`);
  }

  /** As `authorize`, for a job that is at hand. The result is undefined where that would reject. */
  async actingAs(
    job: Pick<JobView, "user" | "queue" | "acls">,
    by: Principal,
    wish: "read" | "change",
  ): Promise<Principal | undefined> {
    if (by.role === "reader") return undefined;
    if (mayAccess(by, job, wish === "read" ? "view" : "modify")) return by;
    const { allowed, byName } = await this.caller.ask("control", "queues.administers", {
      queue: job.queue,
      by: { ...by, groups: await allGroupsOf(by) },
    });
    // An ACL of * is YARN's default, and must not open everyone's secrets to everyone.
    return allowed && (byName || wish === "change") ? { ...by, role: "administrator" } : undefined;
  }

  /** The groups that the owner's token names count beside those of the system. */
  async submit(
    owner: Pick<Principal, "user" | "groups">,
    spec: JobSpec,
    idempotencyKey: string | undefined,
    brief = false,
  ): Promise<JobId> {
    this.disk.check();
    const key = idempotencyKey ?? randomUUID();
    const fingerprint = fingerprintOf(spec);
    const keepKeyMs = keyLifetimeMs(brief || idempotencyKey === undefined);
    const { user } = owner;
    const groups = await allGroupsOf(owner);
    const submission = {
      user,
      groups,
      spec: await this.withReservation(user, spec),
      key,
      fingerprint,
      keepKeyMs,
      masterKey: spec.master && randomUUID(),
    };
    const shard = this.layout.submissionShard(user, key);
    return this.ids.next(shard, (above) => this.caller.ask(shard, "job.submit", { ...submission, above }));
  }

  /** Rejects unless the user may draw on the reservation that the job names, if any. The job then goes to its queue. */
  async withReservation(user: string, spec: JobSpec): Promise<JobSpec> {
    if (spec.reservation === undefined) return spec;
    const asked = { name: spec.reservation, user, queue: spec.queue };
    const { id, queue, killAt } = await this.caller.ask("control", "reservation.use", asked);
    const lifetimeMs = killAt
      ? Math.min(spec.lifetimeMs ?? Infinity, Math.max(1, killAt - Date.now()))
      : spec.lifetimeMs;
    return { ...spec, queue, lifetimeMs, reservation: String(id) };
  }

  /** With `waitMs`, returns when the job finishes or that time has passed. */
  async job(id: JobId, waitMs = 0): Promise<JobView> {
    const { job } = await this.caller.ask(this.layout.jobShard(id), "job.get", { id, waitMs }, { waitMs });
    return job ?? this.finishedJob(id);
  }

  async cancel(id: JobId, asker: Principal): Promise<JobView> {
    const by = await this.authorize(id, asker, "change");
    const { job } = await this.caller.ask(this.layout.jobShard(id), "job.cancel", { id, by });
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

  private async finishedJob(id: JobId): Promise<JobView> {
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
