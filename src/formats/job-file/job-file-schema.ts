import { z } from "zod";
import { MOST_TASKS } from "../../model/indices.ts";
import { LIMIT_NAMES } from "../../model/process-limits.ts";
import { fields, withoutNul } from "../text/schema.ts";
import { inputFileSchema } from "./input-file-schema.ts";

export const MOST_RETRIES = 1000;

const label = withoutNul.min(1).max(256);
const path = withoutNul.min(1).max(4096);
const argument = z.union([withoutNul, z.number(), z.boolean()]);
const duration = z.union([z.string(), z.number()]);
const names = z.array(label).max(1000);
const acl = fields({ users: names.optional(), groups: names.optional() });

export const commandSchema = z
  .union([withoutNul.min(1), z.array(argument).min(1)])
  .describe("A list is run as it is, with no shell. A single string is run by /bin/sh.");
export const environmentSchema = z.record(
  z.string().regex(/^[^=\0]+$/, 'a variable\'s name cannot be empty or hold "="'),
  argument,
);
export const writtenResourcesSchema = z.union([z.string(), z.record(z.string(), z.union([z.string(), z.number()]))]);
export const prioritySchema = z.int32().describe("A larger one goes first, up to the queue's ceiling. Default 0.");

export const placementFields = {
  partition: withoutNul.max(256).optional().describe("The label of the nodes to run on. Default: the queue's."),
  constraints: z
    .union([z.string(), z.array(z.string()).max(100)])
    .optional()
    .describe('Rules for the nodes, as in gpu.model=A100, host!=n1, apart or "prefer rack=r1".'),
  containerTags: names.optional().describe("What the rules near, apart, at-most and at-least know these tasks by."),
  opportunistic: z.boolean().optional().describe("Run on spare room only, and give way to all other work."),
};

/** On the job, these are the defaults of its groups. */
const sharedFields = {
  ...placementFields,
  env: environmentSchema.optional(),
  files: z.array(inputFileSchema).max(1000).optional().describe("Put into $HEDDLE_WORK_DIR before a task starts."),
  retries: z.int().min(0).max(MOST_RETRIES).optional().describe("How often a failed task runs again. Default 0."),
  retryDelay: duration.optional().describe("Before the first retry; it doubles with each. Default 1s."),
  timeLimit: duration.optional().describe("For each run of a task, as in 90s, 2h or 1:30:00."),
  warning: z
    .string()
    .optional()
    .describe(
      "The signal before the time limit, and how long before, as in USR1@60s. shell:USR1@60s goes only to a script's shell, children:USR1@60s to all but it.",
    ),
  output: path.optional().describe("A file for the output. %j is the job, %a the task, %g the group, %N the node."),
  error: path.optional().describe("A file for standard error. Default: with the output."),
  appendOutput: z.boolean().optional().describe("Keep what those files hold already."),
  input: path.optional().describe("A file to read as standard input."),
};

const ownFields = {
  count: z.int().min(1).max(MOST_TASKS).optional().describe("How many tasks. Default 1."),
  array: z
    .union([z.string().max(100_000), z.int()])
    .optional()
    .describe("In place of count: the tasks' indices, as in 1-9:2,20%2. After % comes how many may run at once."),
  resources: writtenResourcesSchema
    .optional()
    .describe("For each task, as in memory=4Gi,vcores=2. Default memory=1Gi,vcores=1."),
  script: withoutNul.min(1).optional().describe("A script's text. The command then holds only its arguments."),
  command: commandSchema.optional(),
  service: z.boolean().optional().describe("Start a task again whenever it ends, until the job is cancelled."),
};
export const GROUP_ONLY_FIELDS = Object.keys(ownFields) as (keyof typeof ownFields)[];

const groupSchema = fields({ ...ownFields, ...sharedFields });
export type GroupFile = z.infer<typeof groupSchema>;

const submitterSchema = fields({
  directory: path.optional().describe("Where the tasks run if the job names no directory, on nodes that have it."),
  umask: z
    .string()
    .regex(/^0?[0-7]{3}$/, 'write three octal digits, as in "027"')
    .optional(),
  limits: z
    .partialRecord(z.enum(LIMIT_NAMES), z.union([z.int().min(0), z.literal("unlimited")]))
    .optional()
    .describe("Soft resource limits, with the names and units of prlimit(1)."),
});

const dependency = z.union([z.string(), z.int()]);

/** A job as users write it, in a file or in a request. */
export const jobFileSchema = fields({
  $schema: z.string().optional().describe("For editors."),
  name: label.optional(),
  queue: label.optional().describe("A queue's path, or a leaf's name if that is unique."),
  directory: withoutNul.optional().describe("Where the tasks run. A task fails on a node that lacks it."),
  ...ownFields,
  ...sharedFields,
  groups: z
    .record(z.string().regex(/^[A-Za-z][\w-]{0,63}$/, "a group's name is a word"), groupSchema)
    .optional()
    .describe("Named task groups, each with its own command, count and resources."),
  gang: z.boolean().optional().describe("All tasks start together or not at all, and stop together."),
  priority: prioritySchema.optional(),
  after: z
    .union([dependency, z.array(dependency).max(10_000)])
    .optional()
    .describe("Jobs that must end first: ID or success:ID, failure:ID, any:ID."),
  hold: z.boolean().optional().describe("Start nothing until heddle release."),
  requeue: z.boolean().optional().describe("If false, a task that is preempted, drained or lost fails. Default true."),
  startDeadline: duration.optional().describe("Fail if nothing has started this long after the submission."),
  lifetime: duration.optional().describe("Fail if the job has not ended this long after the submission."),
  nodeLoss: duration.optional().describe("How long a node may be silent before its tasks run elsewhere."),
  reservation: label.optional(),
  tags: names.max(100).optional().describe("For finding the job again."),
  acls: fields({ view: acl.optional(), modify: acl.optional() })
    .optional()
    .describe("Who else may read its output, and who may cancel or change it. The user * is anyone."),
  inheritEnv: names.optional().describe("The only variables that the heddle command passes on. Default: all."),
  inheritLimits: z.array(z.enum(LIMIT_NAMES)).optional().describe("The same for resource limits."),
  submitter: submitterSchema.optional().describe("What the tasks inherit. The heddle command fills it in."),
  pipeStdin: z.boolean().optional().describe("The first task reads what a client sends it, as under heddle run."),
  slurm: z.boolean().optional().describe("Set the SLURM_* variables."),
  master: fields({
    attempts: z.int().min(1).max(MOST_RETRIES).optional().describe("How often it may be started. Default 2."),
    failuresCountFor: duration.optional().describe("Older failed attempts are not counted."),
    keepContainers: z.boolean().optional().describe("Its containers outlive a failed attempt."),
    expiry: duration.optional().describe("How long it may be silent. Default 10m."),
    launchExpiry: duration.optional().describe("How long a container may stay unlaunched. Default 10m."),
  })
    .optional()
    .describe("The command is a master, which asks for containers itself. With no command, an outside program is."),
}).meta({ title: "A Heddle job" });
export type JobFile = z.infer<typeof jobFileSchema>;

export function jobFileJsonSchema(): object {
  return z.toJSONSchema(jobFileSchema, { io: "input", reused: "ref" });
}
