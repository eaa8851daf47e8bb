import { resourceName } from "../../formats/values/resources.ts";
import { HeddleError, messageOf } from "../../model/errors.ts";
import { DEFAULT_TASK_RESOURCES, type Resources } from "../../model/resources.ts";
import {
  countReason,
  type Trace,
  type TraceGroup,
  type TraceJob,
  type TraceNode,
  uniformNodes,
} from "../../model/trace.ts";

type Fields = Record<string, unknown>;

/** As in YARN's Scheduler Load Simulator. */
export const SLS_NODE: Resources = { memory: 10_240, vcores: 10 };
const LARGEST_COUNT = 10_000_000;
const TASK_FIELDS = /^container\.(host|start|end|duration|priority|type|execution|allocation|request)\b/;

/** Reads an SLS job file. All tasks of a job are asked for when it starts, and its master is left out. */
export function readSlsJobs(text: string): Trace {
  const trace: Trace = { jobs: [], skipped: new Map() };
  const hosts = new Set<string>();
  for (const fields of readObjects(text)) {
    if ("rack" in fields) throw new HeddleError("invalid", "it lists nodes, not jobs; give it with --node-file");
    if ("num.nodes" in fields) {
      trace.nodes = uniformNodes(countOf(fields, "num.nodes"), SLS_NODE);
      continue;
    }
    const tasks = objectsIn(fields["job.tasks"]);
    for (const task of tasks) if (typeof task["container.host"] === "string") hosts.add(task["container.host"]);
    const job = jobOf(fields, tasks);
    const copies = countOf(fields, "job.count");
    if (typeof job === "string") countReason(trace.skipped, job, copies);
    else for (let copy = 0; copy < copies; copy++) trace.jobs.push(job);
  }
  if (hosts.size > 0) trace.nodes ??= uniformNodes(hosts.size, SLS_NODE);
  return trace;
}

/** Reads an SLS node file. Labels are left out, since no job of an SLS file asks for one. */
export function readSlsNodes(text: string, defaults: Resources = SLS_NODE): TraceNode[] {
  const nodes = readObjects(text).flatMap(({ rack, nodes }) =>
    objectsIn(nodes).map(({ node, labels: _, ...amounts }) => ({
      name: `${rack}/${node}`,
      rack: String(rack),
      capacity: { ...defaults, ...resourcesOf(Object.entries(amounts)) },
    })),
  );
  if (nodes.length === 0) throw new HeddleError("invalid", 'it names no node; each rack needs a list of "nodes"');
  return [...new Map(nodes.map((node) => [node.name, node])).values()];
}

function jobOf(fields: Fields, tasks: Fields[]): TraceJob | string {
  const submitMs = numberOf(fields["job.start.ms"]);
  if (submitMs === undefined) return "no job.start.ms";
  if (tasks.length === 0) return "no job.tasks";
  const groups = new Map<string, TraceGroup>();
  for (const task of tasks) {
    const [start, end] = [numberOf(task["container.start.ms"]), numberOf(task["container.end.ms"])];
    const recorded = start !== undefined && end !== undefined ? end - start : undefined;
    const durationMs = numberOf(task["container.duration.ms"]) ?? numberOf(task["duration.ms"]) ?? recorded;
    if (durationMs === undefined || durationMs < 0) return "a task has no duration";
    const amounts = Object.entries(task).filter(([key]) => key.startsWith("container.") && !TASK_FIELDS.test(key));
    const resources = { ...DEFAULT_TASK_RESOURCES, ...resourcesOf(amounts) };
    const group = groups.get(JSON.stringify(resources)) ?? { count: 0, resources, durationsMs: [] };
    groups.set(JSON.stringify(resources), group);
    for (let copy = countOf(task, "count"); copy > 0; copy--) group.count = group.durationsMs.push(durationMs);
  }
  const queue = fields["job.queue.name"];
  return {
    user: String(fields["job.user"] ?? "default"),
    queue: queue === undefined ? undefined : String(queue),
    submitMs,
    groups: [...groups.values()],
  };
}

function resourcesOf(entries: [string, unknown][]): Resources {
  return Object.fromEntries(
    entries.map(([key, written]) => {
      const amount = numberOf(written);
      if (amount === undefined) throw new HeddleError("invalid", `${key} is ${JSON.stringify(written)}, not an amount`);
      return [resourceName(key.replace(/^container\./, "")), Math.ceil(amount)];
    }),
  );
}

function countOf(fields: Fields, key: string): number {
  const count = key in fields ? (numberOf(fields[key]) ?? 0) : 1;
  if (Number.isInteger(count) && count >= 1 && count <= LARGEST_COUNT) return count;
  throw new HeddleError(
    "invalid",
    `${key} is ${JSON.stringify(fields[key])}; give a whole number from 1 to ${LARGEST_COUNT}`,
  );
}

function numberOf(value: unknown): number | undefined {
  const number = typeof value === "string" && value.trim() !== "" ? Number(value) : value;
  return typeof number === "number" && Number.isFinite(number) && number >= 0 ? number : undefined;
}

function objectsIn(value: unknown): Fields[] {
  return Array.isArray(value) ? value.filter((item) => typeof item === "object" && item !== null) : [];
}

/** SLS files hold JSON objects one after another. A list of them reads the same. */
function readObjects(text: string): Fields[] {
  const objects: Fields[] = [];
  const refuse = (at: number, cause: string): never => {
    throw new HeddleError("invalid", `line ${text.slice(0, at).split("\n").length}: ${cause}`);
  };
  let depth = 0;
  let start = 0;
  for (const { 0: token, index } of text.matchAll(/"(?:[^"\\]|\\.)*"|[{}]/g)) {
    if (token === "{" && depth++ === 0) start = index;
    if (token !== "}" || --depth > 0) continue;
    try {
      objects.push(JSON.parse(text.slice(start, index + 1)));
    } catch (error) {
      refuse(start, `the object that starts here is not JSON (${messageOf(error).split("\n")[0]})`);
    }
  }
  if (depth > 0) refuse(start, "the object that starts here is never closed");
  return objects;
}
