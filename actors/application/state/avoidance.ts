import { formatDuration } from "../../../src/model/duration.ts";
import type { ContainerId, NodeName } from "../../../src/model/ids.ts";
import type { Reason } from "../../../src/model/reasons.ts";
import type { ContainerEnd } from "../../../src/protocol/container.ts";
import type { ContainerRecord } from "../../../src/protocol/jobs.ts";
import { type Containers, causeOf } from "./containers.ts";
import type { JobTimers } from "./job-timers.ts";
import type { Timeline } from "./timeline.ts";

const FAILURES_IN_A_ROW = 2;
/** Where its tasks have also gone well, they are more likely at fault than the node. */
const MORE_AFTER_A_SUCCESS = 8;
const AVOID_MS = 60_000;
const FAULTS_EXPLAINED = 3;

/**
 * Keeps a job off nodes for a while: those on which it keeps failing, and those that say that they cannot run it. The
 * scheduler uses them only if no other node could hold the task. It is only a hint, so a takeover forgets it.
 */
export class Avoidance {
  private readonly failing = new Set<NodeName>();
  private faults: Map<NodeName, { lastGrant: ContainerId; message: string }> | undefined;
  private readonly strikes = new Map<NodeName, number>();
  private readonly timers: JobTimers;
  private readonly timeline: Timeline;
  private readonly containers: Pick<Containers, "lastGrant">;

  constructor(timers: JobTimers, timeline: Timeline, containers: Pick<Containers, "lastGrant">) {
    this.timers = timers;
    this.timeline = timeline;
    this.containers = containers;
  }

  /** A running master keeps its own list of the nodes on which its tasks fail, and asks for the faulty ones only. */
  nodes(faultyOnly: boolean): NodeName[] | undefined {
    if (this.failing.size === 0 && !this.faults?.size) return undefined;
    return [...new Set([...(faultyOnly ? [] : this.failing), ...(this.faults?.keys() ?? [])])];
  }

  /** Notes a fault of the node, if the end names one. Returns true if the container was granted before that was known. */
  noteFault({ allocation: { id, node } }: ContainerRecord, end: ContainerEnd): boolean {
    if (!end.nodeFault) return false;
    const known = this.faults?.get(node);
    const message = `${node} cannot run its tasks: ${causeOf(end)}`;
    this.faults ??= new Map();
    this.faults.set(node, { lastGrant: known?.lastGrant ?? this.containers.lastGrant, message });
    this.timeline.addOnce("avoiding", `${message}; other nodes go first`);
    this.timers.at(`fault/${node}`, this.timers.now + AVOID_MS, () => this.faults?.delete(node));
    return !known || id <= known.lastGrant;
  }

  /** Why tasks that wait may not be getting a node. */
  waiting(): Reason[] {
    if (!this.faults?.size) return [];
    const remedy = "wait, or have the node repaired or its agent upgraded; the job tries it again by itself";
    const explained = [...this.faults.values()].slice(0, FAULTS_EXPLAINED);
    return explained.map(({ message }) => ({ code: "constraint", message, remedy }));
  }

  succeeded(node: NodeName): void {
    this.strikes.set(node, -MORE_AFTER_A_SUCCESS);
    if (this.failing.size > 0) this.failing.delete(node);
  }

  failed(node: NodeName): void {
    const strikes = (this.strikes.get(node) ?? 0) + 1;
    this.strikes.set(node, strikes);
    if (strikes < FAILURES_IN_A_ROW || this.failing.has(node)) return;
    this.failing.add(node);
    this.timeline.add("avoiding", `it keeps failing on ${node}; other nodes go first for ${formatDuration(AVOID_MS)}`);
    this.timers.at(`avoid/${node}`, this.timers.now + AVOID_MS, () => this.failing.delete(node));
  }
}
