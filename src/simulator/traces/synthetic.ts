import { z } from "zod";
import { parseWith } from "../../formats/text/schema.ts";
import { parseDurationMs } from "../../formats/values/duration.ts";
import { parseResources } from "../../formats/values/resources.ts";
import { DEFAULT_TASK_RESOURCES } from "../../model/resources.ts";
import { type Trace, type TraceJob, uniformNodes } from "../../model/trace.ts";
import { Random } from "../clock/random.ts";

const scalar = z.union([z.string(), z.number()]);
const count = z.int().min(1).max(1_000_000);

const workloadSchema = z.strictObject({
  queue: z.string().optional(),
  jobs: count,
  users: count.default(1),
  start: scalar.default(0),
  every: scalar,
  tasks: z.union([count, z.tuple([count, count])]).default(1),
  duration: z.union([scalar, z.tuple([scalar, scalar])]),
  resources: z.string().default(""),
  gang: z.boolean().default(false),
  timeLimit: scalar.optional(),
});

const descriptionSchema = z.strictObject({
  seed: z.int().default(1),
  nodes: z.strictObject({ count, resources: z.string() }).optional(),
  workloads: z.array(workloadSchema).min(1),
});

/** Invents work from a description. The same description gives the same work. */
export function synthesize(written: unknown): Trace {
  const { seed, nodes, workloads } = parseWith(descriptionSchema, written);
  const random = new Random(seed);
  return {
    jobs: workloads.flatMap((workload, at) => jobsOf(workload, `team${at + 1}`, random)),
    skipped: new Map(),
    nodes: nodes && uniformNodes(nodes.count, parseResources(nodes.resources)),
  };
}

/** Arrivals are a Poisson process; sizes and durations are uniform between their bounds. */
function jobsOf(workload: z.infer<typeof workloadSchema>, team: string, random: Random): TraceJob[] {
  const draw = (bounds: number[]): number => random.between(Math.min(...bounds), Math.max(...bounds));
  const resources = { ...DEFAULT_TASK_RESOURCES, ...parseResources(workload.resources) };
  const durations = [workload.duration].flat().map(parseDurationMs);
  const limitMs = workload.timeLimit === undefined ? undefined : parseDurationMs(workload.timeLimit);
  const everyMs = parseDurationMs(workload.every);
  let submitMs = parseDurationMs(workload.start);
  return Array.from({ length: workload.jobs }, (_, at) => {
    if (at > 0) submitMs += Math.round(-Math.log(1 - random.next()) * everyMs);
    const durationMs = draw(durations);
    return {
      user: `${team}-user${random.between(1, workload.users)}`,
      queue: workload.queue,
      submitMs,
      gang: workload.gang,
      timeLimitMs: limitMs && Math.max(limitMs, durationMs),
      groups: [{ count: draw([workload.tasks].flat()), resources, durationsMs: [durationMs] }],
    };
  });
}
