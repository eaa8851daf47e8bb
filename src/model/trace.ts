import type { Resources } from "./resources.ts";

export interface TraceGroup {
  count: number;
  /** How many may run at once. */
  throttle?: number;
  partition?: string;
  resources: Resources;
  /** For each task. A shorter list repeats. */
  durationsMs: number[];
}

export interface TraceJob {
  user: string;
  /** For placement rules. */
  userGroup?: string;
  queue?: string;
  /** For a job without a queue: names that a leaf may have, the best first. */
  queueHints?: string[];
  submitMs: number;
  priority?: number;
  gang?: boolean;
  timeLimitMs?: number;
  groups: TraceGroup[];
}

export interface TraceNode {
  name: string;
  capacity: Resources;
  rack?: string;
  partition?: string;
}

/** Recorded or invented work, whatever its source. */
export interface Trace {
  jobs: TraceJob[];
  /** Records that cannot be used, by reason. */
  skipped: Map<string, number>;
  /** The cluster that the source describes, if it does. */
  nodes?: TraceNode[];
}

export function countReason(reasons: Map<string, number>, reason: string, count = 1): void {
  reasons.set(reason, (reasons.get(reason) ?? 0) + count);
}

export function uniformNodes(count: number, capacity: Resources): TraceNode[] {
  return Array.from({ length: count }, (_, at) => ({ name: `node-${at + 1}`, capacity }));
}
