import { countReason, type Trace, type TraceJob, type TraceNode } from "../../model/trace.ts";

const FIELDS = 18;
/** The statuses of one part of a job that was swapped out. An earlier line of the same number holds its whole run. */
const PARTIAL_RUN = new Set([2, 3, 4]);
const MIB_A_PROCESSOR = 1024;

/**
 * Reads a log in the Standard Workload Format. A job's processors are a gang of one-vcore tasks. Its requested time is
 * its limit, raised to the recorded run time where that is longer. Columns after the 18th, which some
 * sites add, are ignored.
 */
export function readSwf(text: string, taskMemoryMiB = MIB_A_PROCESSOR): Trace {
  const trace: Trace = { jobs: [], skipped: new Map() };
  const header = new Map<string, number>();
  const seen = new Set<number>();
  for (const line of text.split(/\r\n|\r|\n/).map((untrimmed) => untrimmed.trim())) {
    if (line.startsWith(";")) {
      const [, key, value = ""] = /^;\s*(\w+)\s*:\s*(\d{1,3}(?:,\d{3})+\b|\d+)/.exec(line) ?? [];
      if (key) header.set(key.toLowerCase(), Number(value.replaceAll(",", "")));
    } else if (line !== "") {
      const job = readRecord(line, taskMemoryMiB, seen);
      if (typeof job === "string") countReason(trace.skipped, job);
      else trace.jobs.push(job);
    }
  }
  trace.nodes = nodesOf(header.get("maxprocs") || header.get("maxnodes"), header.get("maxnodes"));
  return trace;
}

/** Returns the reason if the record cannot be used. */
function readRecord(line: string, taskMemoryMiB: number, seen: Set<number>): TraceJob | string {
  const fields = (line.split(";")[0] ?? "").trim().split(/\s+/, FIELDS).map(Number);
  if (fields.length !== FIELDS || !fields.every(Number.isFinite)) return `not a record of ${FIELDS} numbers`;
  const [id = -1, submit = -1, , run = -1, allocated = -1, , , requested = -1, limit = -1, , status = -1, user, group] =
    fields;
  const processors = allocated > 0 ? allocated : requested;
  if (submit < 0) return "no submit time";
  if (run < 0) return "no run time";
  if (processors < 1 || !Number.isInteger(processors)) return "no number of processors";
  if (PARTIAL_RUN.has(status) && seen.has(id)) return "a part of a job that is already listed";
  seen.add(id);
  const runMs = Math.round(run * 1000);
  return {
    user: `user${user}`,
    userGroup: `group${group}`,
    submitMs: Math.round(submit * 1000),
    gang: true,
    timeLimitMs: limit > 0 ? Math.max(Math.round(limit * 1000), runMs) : undefined,
    groups: [{ count: processors, resources: { memory: taskMemoryMiB, vcores: 1 }, durationsMs: [runMs] }],
  };
}

function nodesOf(processors: number | undefined, nodes: number | undefined): TraceNode[] | undefined {
  if (!processors) return undefined;
  const count = Math.min(nodes || processors, processors);
  return Array.from({ length: count }, (_, at) => {
    const vcores = Math.floor(processors / count) + (at < processors % count ? 1 : 0);
    return { name: `node-${at + 1}`, capacity: { memory: vcores * MIB_A_PROCESSOR, vcores } };
  });
}
