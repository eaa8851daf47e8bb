import { z } from "zod";
import { resourcesSchema, timeSchema } from "../api/fields.ts";
import { DEPENDENCY_CONDITIONS, JOB_STATES } from "../model/job.ts";
import { REASON_CODES } from "../model/reasons.ts";
import { type ContainerEnd, END_REASONS } from "./container.ts";
import { type ContainerView, type GroupView, JOB_EVENTS, type JobView, type TaskView } from "./job-views.ts";
import { FINAL_STATUSES } from "./masters.ts";

const tasksSchema = z.record(z.enum(JOB_STATES), z.int());
const useSchema = z.object({ cpuSeconds: z.number(), peakMemoryMiB: z.number() });

const masterSchema = z.object({
  managed: z.boolean(),
  attempt: z.int(),
  registered: z.boolean(),
  progress: z.number(),
  host: z.string().optional(),
  port: z.int().optional(),
  trackingUrl: z.string().optional(),
  finalStatus: z.enum(FINAL_STATUSES).optional(),
  diagnostics: z.string().optional(),
  attempts: z.array(
    z.object({
      attempt: z.int(),
      startedAt: timeSchema,
      container: z.int().optional(),
      node: z.string().optional(),
      endedAt: timeSchema.optional(),
      message: z.string().optional(),
    }),
  ),
});

const eventSchema = z.object({
  sequence: z.int(),
  at: timeSchema,
  kind: z.enum(JOB_EVENTS),
  message: z.string(),
  byJob: z.int().optional().describe("The job that got its room."),
});

const aclSchema = z.object({ users: z.array(z.string()), groups: z.array(z.string()) });
const commandSchema = z.array(z.string()).describe("Only for those who may read the job's output.");

/** Fails to compile where a type has a field that its schema lacks, which OpenAPI would declare to be forbidden. */
function covering<View>() {
  return <Schema extends z.ZodType<View>>(
    schema: Schema & (keyof View extends keyof z.output<Schema> ? unknown : never),
  ): z.ZodType<View> => schema;
}

const groupSchema = covering<GroupView>()(
  z.object({
    name: z.string(),
    resources: resourcesSchema,
    tasks: tasksSchema,
    failed: z.string().optional().describe("The indices of its failed tasks, as in 3,7-9."),
    failedIsPartial: z.literal(true).optional().describe("`failed` lists only some of them."),
    timeLimitMs: z.number().optional(),
    command: commandSchema.optional(),
  }),
);

export const jobSchema = covering<JobView>()(
  z.object({
    id: z.int(),
    name: z.string(),
    user: z.string(),
    queue: z.string(),
    state: z.enum(JOB_STATES),
    tasks: tasksSchema,
    preemptions: z.int(),
    submittedAt: timeSchema,
    ...z
      .object({
        startedAt: timeSchema,
        endedAt: timeSchema,
        exitCode: z.int(),
        message: z.string(),
        priority: z.int(),
        partition: z.string(),
        tags: z.array(z.string()),
        gang: z.boolean(),
        held: z.boolean(),
        retries: z.int(),
        after: z.array(z.object({ job: z.int(), on: z.enum(DEPENDENCY_CONDITIONS) })),
        deadline: timeSchema,
        used: resourcesSchema,
        resourceSeconds: resourcesSchema,
        measured: useSchema,
        asks: z.array(z.object({ name: z.string(), resources: resourcesSchema, count: z.int() })),
        asked: resourcesSchema,
        waiting: z.array(z.object({ code: z.enum(REASON_CODES), message: z.string(), remedy: z.string() })),
        master: masterSchema,
        groups: z.array(groupSchema),
        acls: z.object({ view: aclSchema, modify: aclSchema }).partial(),
        reservation: z.string(),
        yarn: z.object({ applicationType: z.string(), label: z.string().optional() }),
        restarts: z.int(),
        timeLimitMs: z.number(),
        nodes: z.array(z.string()).describe("Where its tasks run now or, once it has finished, where they ran."),
        node: z.string().describe("The only one of `nodes`."),
        command: commandSchema,
        directory: z.string(),
        events: z.array(eventSchema),
      })
      .partial().shape,
  }),
);

export const containerSchema = covering<ContainerView>()(
  z.object({
    id: z.int(),
    job: z.int(),
    group: z.string(),
    task: z.int(),
    node: z.string(),
    resources: resourcesSchema,
    grantedAt: timeSchema,
    ...z
      .object({
        user: z.string(),
        queue: z.string(),
        earlierQueues: z.array(z.object({ queue: z.string(), until: timeSchema })),
        attempt: z.int(),
        restarts: z.int(),
        version: z.int(),
        master: z.literal(true),
        ask: z.object({ key: z.string(), rank: z.int().optional() }),
        partition: z.string(),
        opportunistic: z.literal(true),
        unlaunched: z.literal(true),
        earlier: z.array(z.object({ resources: resourcesSchema, until: timeSchema })),
        startedAt: timeSchema,
        end: covering<ContainerEnd>()(
          z.object({
            reason: z.enum(END_REASONS),
            at: timeSchema,
            exitCode: z.int().optional(),
            message: z.string().optional(),
            logBytes: z.record(z.enum(["stdout", "stderr"]), z.int()).optional(),
            use: useSchema.optional(),
            memoryLimitMiB: z.number().optional(),
            nodeFault: z.literal(true).optional(),
          }),
        ),
      })
      .partial().shape,
  }),
);

export const taskSchema = covering<TaskView>()(
  z.object({
    id: z.int().describe("Its job's."),
    name: z.string(),
    user: z.string(),
    queue: z.string(),
    group: z.string(),
    task: z.int(),
    state: z.enum(JOB_STATES),
    restarts: z.int(),
    submittedAt: timeSchema,
    ...z
      .object({
        priority: z.int(),
        resources: resourcesSchema,
        timeLimitMs: z.number(),
        command: commandSchema,
        directory: z.string(),
        container: z.int(),
        node: z.string(),
        attempt: z.int(),
        startedAt: timeSchema,
        endedAt: timeSchema,
        exitCode: z.int(),
        message: z.string(),
      })
      .partial().shape,
  }),
);
