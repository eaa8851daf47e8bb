import { DEFAULT_PARTITION, type QueueConfig } from "../../model/queue-config.ts";
import type { AskSpec, NodeOffer } from "../../protocol/scheduling-terms.ts";
import type { Environment } from "../common/environment.ts";
import type { Job } from "../jobs/job.ts";
import type { Nodes } from "../nodes/nodes.ts";

/** A name in an ask that no node has offered and the queue file does not have. */
export interface UnknownName {
  kind: "partition" | "resource";
  name: string;
}

/** The part of a job's demand that is set aside. */
export interface SetAsideDemand {
  /** All of the job's asks, in their order. Only the counts of those set aside are up to date. */
  all: readonly AskSpec[];
  aside: readonly AskSpec[];
  unknown: readonly UnknownName[];
}

function keyOf({ kind, name }: UnknownName): string {
  return `${kind}/${name}`;
}

function labelsIn({ partitions, queues }: QueueConfig): Set<string> {
  const ofQueues = queues.flatMap((queue) => [
    ...Object.keys(queue.partitions),
    queue.defaultLabel ?? DEFAULT_PARTITION,
  ]);
  return new Set([...Object.keys(partitions), ...ofQueues]);
}

/**
 * Asks that name an unknown partition or resource. A partition costs a whole tree of queue accounts, and a resource an
 * entry in every vector, so only nodes and the queue file may bring new ones. An ask that names another is kept here as
 * it was written, where no scheduling pass sees it, until a node with that name joins or the queue file changes.
 */
export class UnknownNames {
  readonly byJob = new Map<Job, SetAsideDemand>();
  /** The labels that the queue file names. A job may ask for them before any node has them. */
  declaredLabels: ReadonlySet<string>;
  private readonly jobsByName = new Map<string, Set<Job>>();
  private readonly environment: Environment;
  private readonly nodes: Pick<Nodes, "findPartition">;

  constructor(environment: Environment, nodes: Pick<Nodes, "findPartition">) {
    this.environment = environment;
    this.nodes = nodes;
    this.declaredLabels = labelsIn(environment.config);
  }

  configure(): void {
    this.declaredLabels = labelsIn(this.environment.config);
  }

  in({ partition = DEFAULT_PARTITION, resources }: AskSpec): UnknownName[] {
    const unknown = this.environment.dimensions
      .unknownIn(resources)
      .map((name): UnknownName => ({ kind: "resource", name }));
    const isKnown = this.declaredLabels.has(partition) || this.nodes.findPartition(partition) !== undefined;
    return isKnown ? unknown : [{ kind: "partition", name: partition }, ...unknown];
  }

  /** How many different names are waited for. */
  get names(): number {
    return this.jobsByName.size;
  }

  has(job: Job): boolean {
    return this.byJob.size > 0 && this.byJob.has(job);
  }

  setAside(job: Job, demand: SetAsideDemand): void {
    this.byJob.set(job, demand);
    for (const key of demand.unknown.map(keyOf)) {
      this.jobsByName.set(key, (this.jobsByName.get(key) ?? new Set<Job>()).add(job));
    }
  }

  forget(job: Job): void {
    if (!this.has(job)) return;
    for (const key of this.byJob.get(job)?.unknown.map(keyOf) ?? []) {
      const jobs = this.jobsByName.get(key);
      jobs?.delete(job);
      if (jobs?.size === 0) this.jobsByName.delete(key);
    }
    this.byJob.delete(job);
  }

  /** The jobs that wait for the node's partition or for one of its resources. */
  waitingFor({ partition = DEFAULT_PARTITION, capacity }: NodeOffer): Job[] {
    const resources = Object.keys(capacity).map((name) => keyOf({ kind: "resource", name }));
    const keys = [keyOf({ kind: "partition", name: partition }), ...resources];
    return [...new Set(keys.flatMap((key) => [...(this.jobsByName.get(key) ?? [])]))];
  }
}
