import type { Constraint } from "../src/model/constraints.ts";
import { invariant } from "../src/model/errors.ts";
import { type QueueSettings, type QueueSpec, queueConfig, queueSpec, WHOLE } from "../src/model/queue-config.ts";
import { VCORES } from "../src/model/resource-vector.ts";
import type { Resources } from "../src/model/resources.ts";
import type { AskSpec, JobInfo } from "../src/protocol/scheduling-terms.ts";
import { Random } from "../src/simulator/clock/random.ts";
import { SchedulerRig } from "./scheduler-rig.ts";

const NODE = { memory: 131_072, vcores: 32 };
const USERS = 100;
const FULLNESS = 0.95;
const DECISIONS_A_TURN = 64;
const LABEL = "labelled";
/** With partitions, one in this many nodes and jobs has the label. */
const LABELLED = 5;

export interface Load {
  nodes: number;
  /** How many children each queue has, level by level. */
  fanOut: number[];
  jobs: number;
  sizes: Resources[];
  userLimits: boolean;
  partitions: boolean;
  /** Further jobs, of one request each, that no node has the free capacity for. With any, the cluster is quite full. */
  misfits: number;
  constraints?: Constraint[];
}

export const STANDARD_LOAD: Load = {
  nodes: 10_000,
  fanOut: [10, 10, 10],
  jobs: 10_000,
  sizes: [1, 1, 1, 2, 2, 4].flatMap((vcores) => [1024, 2048, 4096].map((each) => ({ memory: each * vcores, vcores }))),
  userLimits: true,
  partitions: false,
  misfits: 0,
};

interface LoadJob {
  standing: JobInfo;
  resources: Resources;
  partition: string | undefined;
  waiting: number;
}

function queuesBelow(path: string, [children = 0, ...deeper]: number[], settings: Partial<QueueSettings>): QueueSpec[] {
  const paths = Array.from({ length: children }, (_, at) => `${path}.q${at}`);
  return paths.flatMap((child) => [queueSpec(child, settings), ...queuesBelow(child, deeper, settings)]);
}

function leafOf(index: number, fanOut: number[]): string {
  let path = "root";
  for (let level = 0, rest = index; level < fanOut.length; level++) {
    const children = fanOut[level] ?? 1;
    path += `.q${rest % children}`;
    rest = Math.floor(rest / children);
  }
  return path;
}

/** A nearly full cluster. A decision is a random container's release, its job's new demand, and the grant for that. */
export class DecisionLoad {
  /** The longest that the scheduler took over one turn's messages and its pass. */
  longestTurnMs = 0;
  private readonly load: Load;
  private readonly random = new Random(1);
  private readonly rig: SchedulerRig;
  private readonly jobs: LoadJob[];
  /** The live containers' ids, and their jobs' at the same index. */
  private readonly ids: number[] = [];
  private readonly owners: number[] = [];
  private lastGrant = 0;

  constructor(load: Load) {
    this.load = load;
    const share = { capacity: { "*": { weight: 1 } }, maximum: WHOLE, maxMasterShare: 0.5 };
    const limits = load.userLimits ? { minimumUserLimitPercent: 25, userLimitFactor: 10 } : {};
    const queues = queuesBelow("root", load.fanOut, { ...limits, partitions: { [LABEL]: share } });
    this.rig = new SchedulerRig(queueConfig({ queues: [queueSpec("root"), ...queues] }));
    for (let node = 0; node < load.nodes; node++) {
      const offer = { incarnation: "", capacity: NODE, unclaimed: {}, open: true, partition: this.labelOf(node) };
      this.rig.tell({ kind: "node", name: `node-${node}`, offer });
    }
    this.jobs = Array.from({ length: load.jobs }, (_, at) => ({
      standing: this.standingOf(at),
      resources: this.random.pick(load.sizes),
      partition: this.labelOf(this.random.between(0, LABELLED - 1)),
      waiting: 0,
    }));
    this.fill();
    for (let at = 0; at < load.misfits; at++) this.addMisfit(load.jobs + at);
  }

  get containers(): number {
    return this.ids.length;
  }

  /** Returns how many were granted. */
  decide(decisions: number): number {
    const { ids, owners, random, rig } = this;
    let granted = 0;
    for (let turn = 0; turn < decisions / DECISIONS_A_TURN; turn++) {
      const started = performance.now();
      for (let release = 0; release < DECISIONS_A_TURN; release++) {
        const at = random.between(0, ids.length - 1);
        const job = owners[at] ?? 0;
        rig.tell({ kind: "release", id: ids[at] ?? 0 });
        ids[at] = ids.at(-1) ?? 0;
        owners[at] = owners.at(-1) ?? 0;
        ids.pop();
        owners.pop();
        this.askOneMore(job);
      }
      granted += this.takeGrants();
      this.longestTurnMs = Math.max(this.longestTurnMs, performance.now() - started);
    }
    invariant(granted >= 0.9 * decisions, `only ${granted} of ${decisions} releases were answered by grants`);
    return granted;
  }

  private labelOf(index: number): string | undefined {
    return this.load.partitions && index % LABELLED === 0 ? LABEL : undefined;
  }

  private standingOf(index: number): JobInfo {
    const user = `user-${this.random.between(0, USERS - 1)}`;
    return { id: index + 1, user, queue: leafOf(index, this.load.fanOut), submittedAt: index };
  }

  private fill(): void {
    const { state } = this.rig.scheduler;
    const fullness = this.load.misfits > 0 ? 0.999 : FULLNESS;
    const used = (): number => state.trees.reduce((sum, { root }) => sum + (root.used[VCORES] ?? 0), 0);
    for (let asked = 0; used() < fullness * this.load.nodes * NODE.vcores; asked += DECISIONS_A_TURN) {
      invariant(asked < 10 * this.load.nodes * NODE.vcores, "the cluster can be filled");
      for (let ask = 0; ask < DECISIONS_A_TURN; ask++) this.askOneMore(this.random.between(1, this.load.jobs));
      this.takeGrants();
    }
  }

  /** They come first in their queues. Each wants more than half of a node, in about a thousand sizes. */
  private addMisfit(index: number): void {
    const job = { ...this.standingOf(index), submittedAt: -1 };
    const resources = { memory: 1024 * this.random.between(1, 60), vcores: this.random.between(17, NODE.vcores) };
    this.rig.tell({ kind: "demand", job, asks: [{ id: 0, resources, count: 1 }], lastGrant: this.lastGrant });
  }

  private askOneMore(id: number): void {
    const job = this.jobs[id - 1] as LoadJob;
    const { resources, partition } = job;
    const ask: AskSpec = { id: 0, resources, count: ++job.waiting, partition, constraints: this.load.constraints };
    this.rig.tell({ kind: "demand", job: job.standing, asks: [ask], lastGrant: this.lastGrant });
  }

  private takeGrants(): number {
    this.rig.settle();
    const grants = this.rig.grants.splice(0);
    for (const { allocation } of grants) {
      this.lastGrant = allocation.id;
      const job = this.jobs[allocation.job - 1];
      // A misfit whose hold was met ends at once, and its like comes again.
      if (!job) {
        this.rig.tell({ kind: "withdrawal", job: allocation.job });
        this.addMisfit(allocation.job - 1);
        continue;
      }
      job.waiting--;
      this.ids.push(allocation.id);
      this.owners.push(allocation.job);
    }
    return grants.length;
  }
}
