import { formatDuration } from "../../model/duration.ts";
import type { Outcome } from "../../simulator/replay/replay.ts";
import type { QueueFigures } from "../../simulator/replay/tally.ts";
import { table } from "../printing/table.ts";

export interface NamedOutcome {
  name: string;
  outcome: Outcome;
}

function time(seconds: number): string {
  return seconds < 60 ? `${Number(seconds.toFixed(1))}s` : formatDuration(Math.round(seconds) * 1000, 2);
}

const COLUMNS: [title: string, cell: (queue: QueueFigures) => string][] = [
  ["JOBS", (queue) => String(queue.completed)],
  ["MEAN WAIT", (queue) => time(queue.meanWaitSeconds)],
  ["P50", (queue) => time(queue.p50WaitSeconds)],
  ["P95", (queue) => time(queue.p95WaitSeconds)],
  ["TASK WAIT", (queue) => time(queue.meanTaskWaitSeconds)],
  ["SLOWDOWN", (queue) => queue.meanSlowdown.toFixed(2)],
  ["UTILISATION", (queue) => `${(100 * queue.utilization).toFixed(1)}%`],
  ["PREEMPTIONS", (queue) => String(queue.preemptions)],
  ["WORK LOST", (queue) => time(queue.workLostVcoreSeconds)],
  ["BELOW GUARANTEE", (queue) => time(queue.secondsBelowGuarantee)],
];

/** A row for each queue. With two runs, each cell holds both figures. */
export function comparisonRows(runs: NamedOutcome[]): string[][] {
  const paths = [...new Set(runs.flatMap(({ outcome }) => outcome.queues.map(({ path }) => path)))].sort();
  const rows = paths.map((path) => {
    const figures = runs.map(({ outcome }) => outcome.queues.find((queue) => queue.path === path));
    return [path, ...COLUMNS.map(([, cell]) => figures.map((queue) => (queue ? cell(queue) : "-")).join(" → "))];
  });
  return [["QUEUE", ...COLUMNS.map(([title]) => title)], ...rows];
}

export function summaryOf({ jobs, completed, nodes, makespanSeconds, meanWaitSeconds, utilization }: Outcome): string {
  const figures = `mean wait ${time(meanWaitSeconds)}, utilisation ${(100 * utilization).toFixed(1)}%`;
  return `${completed} of ${jobs} jobs completed on ${nodes} nodes in ${time(makespanSeconds)}; ${figures}`;
}

export function describeRuns(runs: NamedOutcome[]): string {
  const summaries = runs.flatMap(({ name, outcome }) => [
    (runs.length > 1 ? `${name}: ` : "") + summaryOf(outcome),
    ...Object.entries(outcome.skippedReasons).map(([reason, count]) => `  skipped ${count}: ${reason}`),
  ]);
  return `${summaries.join("\n")}\n\n${table(comparisonRows(runs))}`;
}
